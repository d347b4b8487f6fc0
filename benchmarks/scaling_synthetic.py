"""Scaling models on planted formulas, beside Extra-P on the same data.

python benchmarks/scaling_synthetic.py [terms switches sparse speed cube] [--seed 10000] [--series 300] [--alone]
"""

import argparse
import gc
import time
import timeit
from dataclasses import replace
from functools import partial

import numpy as np
from scaling_extrap import extrap_models

from tracetruth.analyzers.scaling.modeler import fit_models
from tracetruth.analyzers.scaling.prediction import predict
from tracetruth.data.measurements import SeriesName
from tracetruth.simulator.sweeps.design import full_design, sparse_design
from tracetruth.simulator.sweeps.formulas import Planted, measure, random_series
from tracetruth.support.randomness import Stream

NOISES = (0, 0.01, 0.05, 0.1, 0.2)
P, N = [4, 8, 16, 32, 64], [10, 20, 30, 40, 50]
TEN = [2**power for power in range(1, 11)]
FURTHER = 4


def experiment(options, points, noise, count, switches=0, shape="jump", repetitions=5, overhead=False):
    """Fresh formulas for each setting; a sparse design gets the same ones as the full one."""
    names = ("p", "n", "k")[: len(points[0])]
    key = (options.seed, len(names), str(noise), switches, shape)
    planted = {
        f"f{index}": random_series(Stream(*key, index), names, points, switches, shape) for index in range(count)
    }
    if overhead:
        planted = {name: _with_overhead(series, points[-1], Stream(*key, name)) for name, series in planted.items()}
    data = measure(planted, names, points, seed=Stream(*key).integer(0, 10**9), noise=noise, repetitions=repetitions)
    return list(planted.values()), data


def _with_overhead(series, largest, stream):
    """With a constant of 1% to 100% of the largest value, which hides the term at the small points."""
    formula = series.formulas[0]
    value = float(formula(dict(zip(formula.parameters, largest, strict=True))))
    return Planted((replace(formula, constant=value * 10 ** stream.uniform(-2, 0)),))


def accuracy(options, planted, data, peer=True):
    """Ours and Extra-P's share of exact leads and their errors at four times the largest point; our coverage."""
    point = data.points.max(axis=0) * FURTHER
    at = dict(zip(data.parameters, point, strict=True))
    leads = np.array([list(series.formulas[-1].lead.values()) for series in planted])
    truth = np.array([series(at) for series in planted])

    def judged(found, values):
        return np.isclose(found, leads).all(axis=(1, 2)).mean(), np.abs(np.ravel(values) / truth - 1)

    models = fit_models(data)
    value, low, high = np.transpose(predict(models, at=at))
    ours = judged([list(model.lead.values()) for model in models], value)
    theirs = np.nan, np.array([np.nan])
    if peer and not options.alone:
        found = extrap_models(data, [point])["models"]
        theirs = judged([model["lead"] for model in found], [model["values"] for model in found])
    return ours, theirs, np.mean((low <= truth) & (truth <= high))


def table(*headings):
    print("\n| " + " | ".join(headings) + " |\n" + "|---" * len(headings) + "|")


def row(*cells):
    print(
        "| " + " | ".join(f"{cell:.1%}" if isinstance(cell, float) else str(cell) for cell in cells) + " |", flush=True
    )


def terms(options):
    table("Parameters", "Noise", "Exact", "Extra-P", "Median error", "Extra-P", "Mean error", "Extra-P", "Covered")
    for levels, count in (([P], options.series), ([P, N], options.series // 2)):
        settings = [(f"{noise:.0%}", noise, {}) for noise in NOISES]
        settings += [("5%, large constant", 0.05, {"overhead": True}), ("5%, measured once", 0.05, {"repetitions": 1})]
        for name, noise, more in settings:
            ours, theirs, covered = accuracy(options, *experiment(options, full_design(levels), noise, count, **more))
            errors = [summary(side[1]) for summary in (np.median, np.mean) for side in (ours, theirs)]
            row(len(levels), name, ours[0], theirs[0], *(f"{error:.2%}" for error in errors), covered)


def switches(options):
    table("Planted", "Noise", "Reported", "In the right place", "Extra-P reported", "In the right place")
    settings = [(number, "jump", noise, TEN) for number in (0, 1) for noise in NOISES]
    settings += [(1, "unrelated", 0.05, TEN), (1, "kink", 0.05, TEN), (2, "jump", 0.05, [*TEN, 2048, 4096])]
    for number, shape, noise, levels in settings:
        planted, data = experiment(options, full_design([levels]), noise, options.series, number, shape)
        ours = [[switch.between for switch in model.switches] for model in fit_models(data)]
        cells = _switch_rates(planted, levels, ours)
        if not options.alone and noise == 0.05:
            # Extra-P names the two sides of its switch, or the one point where the pieces meet.
            found = [model["switch"] for model in extrap_models(data, modeler="segmented")["models"]]
            cells += _switch_rates(planted, levels, [[sides] if sides else [] for sides in found])
        row(f"{number} {shape}" if number else "none", f"{noise:.0%}", *[*cells, "", ""][:4])


def _switch_rates(planted, levels, found):
    def is_right(series, reported):
        true = [{levels[levels.index(start) - 1], start} for start in series.starts]
        return len(reported) == len(true) and all(
            set(ends) <= sides for ends, sides in zip(reported, true, strict=True)
        )

    placed = np.mean(list(map(is_right, planted, found))) if planted[0].starts else ""
    return [np.mean([bool(reported) for reported in found]), placed]


def sparse(options):
    """Cost is core time, ranks by seconds. A model is accurate if it predicts the next point within 5%."""
    table("Parameters", "Design", "Runs", "Cost saved", "Accurate", "Of the full design's", "Exact", "Extra-P exact")
    for levels in ([P, N], [P, N, [2, 4, 6, 8, 10]]):
        full = full_design(levels)
        designs = [("full", full, 5), *((f"lines + {extra}", sparse_design(levels, extra), 5) for extra in (1, 5))]
        designs.append(("lines + 5", sparse_design(levels, 5), 2))
        baseline = None
        for name, points, repetitions in designs:
            planted, data = experiment(options, points, 0.05, options.series // 2, repetitions=repetitions)
            at = dict(zip(data.parameters, [128, 60, 12], strict=False))
            values = np.array(predict(fit_models(data), at=at))[:, 0]
            accurate = np.mean(np.abs(values / [series(at) for series in planted] - 1) <= 0.05)
            cost = (data.values * data.points[:, :1]).sum(axis=(1, 2))
            baseline = baseline or (cost, accurate)
            ours, theirs, _ = accuracy(options, planted, data, peer=len(levels) == 2)
            saved = np.mean(1 - cost / baseline[0])
            peer = "" if np.isnan(theirs[0]) else theirs[0]
            row(
                len(levels),
                name,
                f"{len(points)} x {repetitions}",
                saved,
                accurate,
                accurate / baseline[1],
                ours[0],
                peer,
            )


def speed(options):
    table("1,000 call paths", "Models/s", "Extra-P", "Ratio")
    for name, repetitions in (("5 points, 5 repetitions", 5), ("5 points, measured once", 1)):
        _, data = experiment(options, full_design([P]), 0.05, 1000, repetitions=repetitions)
        ours_s = np.median(timeit.repeat(partial(fit_models, data), "gc.enable()", time.process_time, 5, 1, {"gc": gc}))
        theirs_s = np.nan if options.alone else extrap_models(data, cached=False)["modelling_s"]
        row(name, f"{1000 / ours_s:,.0f}", f"{1000 / theirs_s:.0f}", f"{theirs_s / ours_s:.0f}")


def cube(options):
    """Whether Extra-P recovers the planted terms from the CUBE folders that we write."""
    table("Parameters", "Call paths", "Recovered by Extra-P from CUBE", "From JSON")
    for levels in ([P], [P, N]):
        planted, data = experiment(options, full_design(levels), 0, 40, repetitions=2)
        data = replace(data, series=tuple(SeriesName(f"main->{name.callpath}", "time") for name in data.series))
        leads = [list(series.formulas[0].lead.values()) for series in planted]
        results = [extrap_models(data, format=format, cached=False) for format in ("extrap-cube", "extrap-json")]
        found = [[model["lead"] for model in result["models"]] for result in results]
        row(len(levels), len(planted), *(np.isclose(own, leads).all(axis=(1, 2)).mean() for own in found))


if __name__ == "__main__":
    parts = {part.__name__: part for part in (terms, switches, sparse, speed, cube)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts), metavar="PART")
    parser.add_argument("--seed", type=int, default=10000)
    parser.add_argument("--series", type=int, default=300, help="per setting; half as many with several parameters")
    parser.add_argument("--alone", action="store_true", help="without Extra-P")
    arguments = parser.parse_args()
    for name in arguments.parts:
        parts[name](arguments)
