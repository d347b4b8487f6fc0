"""The whole `simulate` command, with two causes and their twins at 1,024 ranks, beside an earlier release's.

    python benchmarks/speed_cases.py OLD/bin/tracetruth [PROGRAM...]

Times are CPU seconds, with those of child processes. Both have their bytecode and machine code cached.
"""

import json
import os
import resource
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

# The region with an imbalance, and the one that degrades.
PROGRAMS = {
    "halo": ("solve", "assemble"),
    "cg": ("matvec", "precondition"),
    "wavefront": ("sweep", "source"),
    "transpose": ("fft_x", "fft_y"),
    "particles": ("push", "sort"),
    "adaptive-mesh": ("fluxes", "advance"),
    **{f"other_programs:{name}": ("first", "second") for name in ("stencil", "multigrid", "summa")},
}
SCENARIO = """
format = 1
program = {{ name = "{}", ranks = {} }}
cause = [
    {{ kind = "imbalance", region = "{}", ranks = [3, 50], factor = 1.4 }},
    {{ kind = "degradation", region = "{}", ranks = [7], iterations = [10, 30], factor = 3 }},
]
"""


def simulated(command, program, ranks):
    """The CPU time, and the runtime in the truth."""
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    with TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "case.toml").write_text(SCENARIO.format(program, ranks, *PROGRAMS[program]))
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        arguments = [command, "simulate", folder / "case.toml", "--out", folder / "out"]
        subprocess.run(arguments, cwd=Path(__file__).parent, env=environment, check=True, stdout=subprocess.DEVNULL)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        runtime_s = json.loads((folder / "out" / "truth.json").read_text())["runtime_s"]
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, runtime_s


def main(old, *programs):
    commands = Path(old).absolute(), Path(sys.executable).with_name("tracetruth")
    for command in commands:
        simulated(command, "halo", 64)
    print("| Program | Before | Now | Times as fast | Same runtime |\n|---|---|---|---|---|")
    for program in programs or PROGRAMS:
        (old_s, old_runtime_s), (new_s, runtime_s) = (simulated(command, program, 1024) for command in commands)
        same = "yes" if runtime_s == old_runtime_s else "**no**"
        print(f"| {program} | {old_s:.1f} s | {new_s:.1f} s | {old_s / new_s:.1f} | {same} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
