"""Whether the CI gate is steady under load, and catches a small loss of sensitivity.

python benchmarks/gate.py [RUNS]

It also serves as the weakened detector, `gate:less_sensitive`.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import tracetruth

# The scorer asks for causes from 2% of the runtime.
LEAST_SHARE = 0.025


def less_sensitive(data):
    """Our own diagnosis, without the findings that only just matter."""
    least_s = LEAST_SHARE * data.runtime_s if isinstance(data, tracetruth.Trace) else None
    return [finding for finding in tracetruth.analyze(data) if least_s is None or finding.impact_s >= least_s]


def command(folder, *arguments):
    return subprocess.run([sys.executable, "-m", "tracetruth", *arguments], cwd=folder, capture_output=True, text=True)


def main(runs):
    weaker = f"{Path(__file__).resolve()}:less_sensitive"
    with tempfile.TemporaryDirectory() as folder:
        gate = ["bench", "ci", "--out", "out", "--force", "--cache", "cases", "--baseline", "baseline.json"]
        command(folder, *gate, "--update-baseline").check_returncode()
        with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as load:
            try:
                codes = [command(folder, *gate).returncode for _ in range(runs)]
            finally:
                load.kill()
        print(f"Unchanged, on all cores beside a busy loop: {codes.count(0)} of {runs} runs pass.", flush=True)
        failed = command(folder, *gate, "--detector", weaker)
        print(
            f"Less sensitive: exit {failed.returncode}.\n{failed.stdout[failed.stdout.index('The gate') :]}", flush=True
        )
        print(command(folder, "search", "ci", "-d", weaker, "--reference", "tracetruth", "--out", "small.toml").stdout)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 20)
