"""Causal discovery beside causal-learn, on random graphs, the paper's models and the Sachs data.

python benchmarks/causal_discovery.py [--graphs 30] [--first-seed 20000] [--sachs FOLDER] [--with-pc]
"""

import argparse
import time
from functools import partial
from pathlib import Path

import numpy as np

from tracetruth.analyzers.causal.graph.discovery import discover
from tracetruth.formats.experiment import read_experiment
from tracetruth.formats.graphs import read_graph
from tracetruth.ground_truth.case import simulate
from tracetruth.ground_truth.scoring.graphs import score_graph, true_graph
from tracetruth.harness.detectors.shipped.causal_learn import causal_learn_graph

MODES = ("process", "measurement", "exact-counts")


def report(title, cases, methods):
    """One row: each method's arrow F1, skeleton F1, structural Hamming distance and longest CPU time."""
    cells = []
    for method in methods.values():
        results = []
        for experiment, truth in cases:
            start = time.process_time()
            score = score_graph(method(experiment), truth)
            results.append(
                (score.arrow_f1, score.skeleton_f1, score.structural_hamming_distance, time.process_time() - start)
            )
        arrows, skeleton, distance, _ = np.mean(results, axis=0)
        cells.append(f"{arrows:.3f} / {skeleton:.2f} / {distance:.1f} / {np.max(results, axis=0)[-1]:.1f} s")
    print(f"| {title} ({len(cases)}) | {' | '.join(cells)} |", flush=True)


def cases_of(scenario, seeds, **settings):
    changes = {f"experiment.{key}": value for key, value in settings.items()}
    made = (simulate(scenario, seed=seed, settings=changes) for seed in seeds)
    return [(case.data, true_graph(case.truth)) for case in made]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--graphs", type=int, default=30)
    parser.add_argument("--first-seed", type=int, default=20_000)
    parser.add_argument("--sachs", type=Path, help="the folder real/sachs of cmu-phil/example-causal-datasets")
    parser.add_argument("--with-pc", action="store_true", help="also our PC on conditional mutual information")
    options = parser.parse_args()
    seeds = range(options.first_seed, options.first_seed + options.graphs)
    methods = {"tracetruth": discover}
    if options.with_pc:
        methods["tracetruth --method pc"] = partial(discover, method="pc", resamples=1)
    methods |= {
        f"causal-learn {name.upper()}": partial(causal_learn_graph, method=name) for name in ("pc", "ges", "boss")
    }
    causal_learn_graph(simulate("quicksort").data, "pc")  # So that no method's time includes the import.

    print(f"| Tables | {' | '.join(methods)} |\n|{'---|' * (len(methods) + 1)}")
    for mode in MODES:
        report(f"random graphs, {mode}", cases_of("any-graph", seeds, noise_mode=mode), methods)
    if options.sachs:
        table, graph = (next(options.sachs.rglob(name)) for name in ("*.continuous.txt", "*.truth.graph.txt"))
        report("Sachs", [(read_experiment(table), read_graph(graph))], methods)
    report("controls", cases_of("any-graph-control", seeds[:10]), methods)
    for scenario in ("quicksort", "quicksort-memory", "parallel-runs"):
        report(scenario, [case for mode in MODES for case in cases_of(scenario, seeds[:1], noise_mode=mode)], methods)
    large = [case for mode in MODES for case in cases_of("any-graph", seeds[:1], noise_mode=mode, variables=30)]
    report("30 variables", large, {"tracetruth": discover})


if __name__ == "__main__":
    main()
