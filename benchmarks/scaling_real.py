"""Scaling models on real measurements: leave the largest point out and predict it, beside Extra-P and no change.

python benchmarks/scaling_real.py [../shared/data] [--alone]
"""

import argparse
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
from scaling_extrap import extrap_models
from scaling_synthetic import row, table

from tracetruth.analyzers.scaling.modeler import fit_models
from tracetruth.analyzers.scaling.prediction import predict
from tracetruth.data.measurements import Measurements
from tracetruth.formats.registry import read
from tracetruth.formats.sweeps.sources import read_measurements

# Extra-P is slow, and the long tail of a profile is microseconds.
COSTLIEST_REGIONS = 60


def real_sets(data):
    """By name, the measurements and the parameter whose largest value is left out."""
    scaling = data / "public" / "scaling"
    relearn = read_measurements(scaling / "relearn" / "relearn_data.txt")
    return {
        "LULESH, weak": (read_measurements(scaling / "lulesh-thicket" / "input.txt"), "p"),
        "MPI collectives": (read_measurements(scaling / "mpi-collectives" / "input.txt"), "p"),
        "RELeARN, ranks": (relearn, "p"),
        "RELeARN, size": (relearn, "n"),
        "Matrix product": (read_measurements(scaling / "extrap-cubeset" / "single_parameter").of_metric("time"), "x"),
    }


def tau_series(data):
    runs = {int(file.stem): read(file) for file in (data / "public/tau/packed/LoadImbalance").glob("*.ppk")}
    times = {
        ranks: dict(zip(run.region_names, run.by_region("time").mean(axis=1), strict=True))
        for ranks, run in runs.items()
    }
    common = [region for region in times[2] if all(run.get(region, 0) > 0 for run in times.values())]
    costliest = sorted(common, key=lambda region: -times[2][region])[:COSTLIEST_REGIONS]
    records = [(region, "time", (ranks,), [run[region]]) for region in costliest for ranks, run in times.items()]
    return Measurements.from_records(["p"], records)


def held_out(measurements, parameter, alone=True):
    """The measured values at the largest point; our value, low and high; Extra-P's; and the last value."""
    column = measurements.points[:, measurements.parameters.index(parameter)]
    is_last = column == column.max()
    known = replace(measurements, points=measurements.points[~is_last], values=measurements.values[:, ~is_last])
    means, points = np.nanmean(measurements.values, axis=2), measurements.points[is_last]
    models = fit_models(known)
    ours = np.transpose([predict(models, at=dict(zip(known.parameters, point, strict=True))) for point in points])
    tries = [np.full(ours[0].shape, np.nan)] if alone else _extrap_tries(known, points)
    theirs = min(tries, key=lambda values: 0 if alone else np.nanmedian(_errors(values, means[:, is_last])))
    is_measured = means[:, is_last] > 0
    columns = (means[:, is_last], *ours, theirs, means[:, column == column[~is_last].max()])
    return np.array([values[is_measured] for values in columns])


def _extrap_tries(known, points):
    """With its defaults, with falling terms, and summed over the ranks as for strong scaling. The best counts."""
    # With its default of five, Extra-P would give a constant for the four points that are left.
    options = {"min_measurement_points": min(5, *(len(set(values)) for values in known.points.T))}

    def values(data, **more):
        return np.array([model["values"] for model in extrap_models(data, points, options=options | more)["models"]])

    return [
        values(known),
        values(known, allow_negative_exponents=True),
        values(known.summed_over_ranks()) / points[:, 0],
    ]


def _errors(values, truth):
    return np.abs(values / np.where(truth > 0, truth, np.nan) - 1)


def report(name, results):
    truth, value, low, high, theirs, last = results
    errors = [np.median(_errors(values, truth)) for values in (value, theirs, last)]
    covered, width = np.mean((low <= truth) & (truth <= high)), np.median(high / np.maximum(low, 1e-300))
    negative = np.nan if np.isnan(theirs).all() else np.mean(theirs < 0)
    row(name, len(truth), *errors, negative, covered, f"{width:.2f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", type=Path, default=Path("../shared/data"))
    parser.add_argument("--alone", action="store_true", help="without Extra-P")
    arguments = parser.parse_args()
    warnings.filterwarnings("ignore", ".*user events")
    table("Set", "Values", "Median error", "Extra-P", "Last value", "Extra-P negative", "Covered", "High / low")
    results = {name: held_out(*chosen, arguments.alone) for name, chosen in real_sets(arguments.data).items()}
    for name, result in results.items():
        report(name, result)
    report("All of these", np.hstack(list(results.values())))
    report("TAU series, not used in tuning", held_out(tau_series(arguments.data), "p", arguments.alone))
