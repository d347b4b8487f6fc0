"""Predicted interventions against the simulator's, which come from running the intervention.

python benchmarks/causal_interventions.py [--graphs 3] [--first-seed 10000]
"""

import argparse
import warnings

import numpy as np
import pandas as pd

from tracetruth.analyzers.causal.models.model import fit_model
from tracetruth.analyzers.causal.models.prediction import predict
from tracetruth.ground_truth.case import simulate
from tracetruth.ground_truth.scoring.graphs import true_graph
from tracetruth.support.errors import TracetruthWarning

MODES = ("process", "measurement", "exact-counts")
QUANTILES = (0.15, 0.85)


def interventions(scenario, seed, mode):
    """Each variable set to a low and a high measured value, and judged by each variable that it truly affects."""
    settings = {"experiment.noise_mode": mode}
    case = simulate(scenario, seed=seed, settings=settings)
    model, table, truth = fit_model(case.data), case.data.table, true_graph(case.truth)
    for name in dict.fromkeys(edge.cause for edge in truth.edges):
        effects = {edge.effect for edge in truth.edges if edge.cause == name}
        while further := {edge.effect for edge in truth.edges if edge.cause in effects} - effects:
            effects |= further
        ordered = sorted(table[name].tolist())
        for value in (ordered[int(quantile * len(ordered))] for quantile in QUANTILES):
            actual = simulate(scenario, seed=seed, settings={**settings, "experiment.set": {name: value}}).data.table
            for effect in sorted(effects):
                error = abs(predict(model, effect, set={name: value}).value / actual[effect].median() - 1)
                unchanged = abs(table[effect].median() / actual[effect].median() - 1)
                yield {"is_knob": name in truth.knobs, "error": error, "unchanged": unchanged}
        if not isinstance(ordered[-1], str):
            yield {"warned": bool(predict(model, min(effects), set={name: 2 * ordered[-1]}).warnings)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--graphs", type=int, default=3)
    parser.add_argument("--first-seed", type=int, default=10_000)
    options = parser.parse_args()
    warnings.simplefilter("ignore", TracetruthWarning)
    seeds = range(options.first_seed, options.first_seed + options.graphs)
    groups = {f"random graphs, {mode}": [("any-graph", seed, mode) for seed in seeds] for mode in MODES}
    groups |= {name: [(name, seeds[0], mode) for mode in MODES] for name in ("quicksort", "quicksort-memory")}
    groups["parallel-runs"] = [("parallel-runs", seeds[0], "process")]
    print(
        "| Tables | Predictions | Median error | 90th percentile | Median, no knob set | Ignoring it | Warned outside |"
    )
    print("|---" * 7 + "|")
    for title, cases in groups.items():
        results = pd.DataFrame([result for case in cases for result in interventions(*case)])
        inside, warned = results.dropna(subset="error"), results["warned"].dropna()
        errors = (
            *np.quantile(inside["error"], [0.5, 0.9]),
            inside["error"][~inside["is_knob"].astype(bool)].median(),
            inside["unchanged"].median(),
        )
        cells = " | ".join(f"{error:.1%}" for error in errors)
        print(f"| {title} | {len(inside)} | {cells} | {warned.sum()} of {len(warned)} |", flush=True)


if __name__ == "__main__":
    main()
