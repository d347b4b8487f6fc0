"""Whether the account of lost time adds up, and whether the first finding costs what `replay --remove 1` saves.

    python benchmarks/lost_time.py [FOLDER...]

It takes every shipped scenario that gives a trace, and every OTF2 archive in the folders.
"""

import sys
import warnings
from pathlib import Path

import tracetruth
from tracetruth.scenarios.scenario import shipped_scenarios


def traces(folders):
    for folder in folders:
        yield from ((path.parent.name, tracetruth.read(path)) for path in sorted(Path(folder).rglob("traces.otf2")))
    for name in shipped_scenarios():
        if isinstance(data := tracetruth.simulate(name).data, tracetruth.Trace):
            yield name, data


def main(folders):
    warnings.simplefilter("ignore")
    sums, prices = {}, {}
    for name, trace in traces(folders):
        diagnosis = tracetruth.diagnose(trace)
        # Skewed clocks are corrected first, which changes the runtime.
        sums[name] = abs(sum(part.seconds for part in diagnosis.lost_time.parts) / diagnosis.run.trace.runtime_s - 1)
        if diagnosis.findings:
            cost_s, saved_s = diagnosis.findings[0].impact_s, tracetruth.replay(trace, remove=1).saved_s
            prices[name] = abs(saved_s - cost_s) / max(cost_s, saved_s, 1e-9)
        if sums[name] > 0.01 or prices.get(name, 0) > 0.1:
            print(f"{name}: the sum is off by {sums[name]:.1%}, the price by {prices.get(name, 0):.1%}", flush=True)
    for what, errors in (("The parts against the runtime", sums), ("The first finding against its removal", prices)):
        worst = max(errors, key=errors.get)
        print(f"{what}: {len(errors)} traces, at worst {errors[worst]:.2%} ({worst})")


if __name__ == "__main__":
    main(sys.argv[1:])
