"""How well `replay --ranks` predicts: a small simulated run, grown, beside simulating the large run itself.

    python benchmarks/growing.py [PROGRAM...] [--recorded 16] [--ranks 1024] [--seed 1]

The small run lies on one node, so the fitted machine has never seen the network. The second prediction is told it.
"""

import argparse

import tracetruth

PROGRAMS = "halo", "cg", "wavefront", "transpose", "particles", "adaptive-mesh", "master-worker"
OTHERS = "other_programs:summa", "other_programs:multigrid"


def simulated(program, ranks, seed):
    return tracetruth.simulate("halo-healthy", seed=seed, settings={"program": {"name": program, "ranks": ranks}}).data


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("programs", nargs="*", default=(*PROGRAMS, *OTHERS))
    parser.add_argument("--recorded", type=int, default=16)
    parser.add_argument("--ranks", type=int, default=1024)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    print("| Program | Pattern | Simulated | Not grown | Grown | Grown, on the true machine |\n" + "|---" * 6 + "|")
    for program in options.programs:
        small = simulated(program, options.recorded, options.seed)
        try:
            grown = tracetruth.replay(small, ranks=options.ranks)
        except tracetruth.InputError as error:
            print(f"| {program} | {error} | | | | |", flush=True)
            continue
        told_s = tracetruth.replay(small, ranks=options.ranks, machine="cluster").runtime_s
        true_s = simulated(program, options.ranks, options.seed).runtime_s
        errors = " | ".join(f"{each / true_s - 1:+.1%}" for each in (small.runtime_s, grown.runtime_s, told_s))
        print(f"| {program} | {grown.pattern} | {true_s:.2f} s | {errors} |", flush=True)


if __name__ == "__main__":
    main()
