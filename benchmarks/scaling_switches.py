"""Switches found and false alarms, on series whose design, noise and shape are all drawn.

python benchmarks/scaling_switches.py [--seed 10000] [--designs 120]

A design has 6 to 12 points, 1, 3 or 5 repetitions, and normal noise of 1% to 10%. A switch has three points or more on
each side. It counts as found if `analyze` reports it between the right two points.
"""

import argparse
from collections import defaultdict

import numpy as np
from scaling_synthetic import row, table

from tracetruth.analyzers.scaling.findings import scaling_findings
from tracetruth.data.measurements import Measurements, SeriesName
from tracetruth.simulator.sweeps.formulas import random_series
from tracetruth.support.randomness import Stream

EACH = 4
TEXTBOOK = (np.ones_like, np.log2, np.sqrt, lambda p: p, lambda p: p * np.log2(p), np.square, lambda p: 1 / p)


def textbook(stream, p):
    """A term that makes up 30% to 99% of the largest value, over a constant."""
    term, share = stream.choice(TEXTBOOK)(p), stream.uniform(0.3, 0.99)
    return 1 - share + share * term / term.max()


def drawn(shape):
    def draw(stream, p):
        series = random_series(stream, ["p"], [(value,) for value in p], int(bool(shape)), shape or "jump")
        return series({"p": p}), np.searchsorted(p, series.starts).tolist()

    return draw


def step(stream, p):
    cut = stream.integer(3, len(p) - 3)
    return textbook(stream, p) * np.where(p >= p[cut], stream.uniform(1.3, 3) ** stream.choice([1, -1]), 1), [cut]


def steeper(stream, p):
    """The new regime starts with a step of up to 2, and grows faster."""
    cut = stream.integer(3, len(p) - 3)
    change = stream.uniform(1.2, 2) * (p / p[cut]) ** stream.choice([0.5, 1])
    return textbook(stream, p) * np.where(p >= p[cut], change, 1), [cut]


def two_terms(stream, p):
    return textbook(stream, p) + textbook(stream, p), []


def saturating(stream, p):
    return 0.1 + p / (p + stream.choice(p[1:-1].tolist())), []


def uneven(stream, p):
    """Each point is off by 2% in all its repetitions, as placement and caches make it."""
    return textbook(stream, p) * (1 + 0.02 * stream.normals(len(p))), []


def one_odd_point(stream, p):
    return textbook(stream, p) * np.where(p == stream.choice(p.tolist()), stream.uniform(1.3, 2), 1), []


SHAPES = {
    "jump to another formula": drawn("jump"),
    "unrelated formulas": drawn("unrelated"),
    "kink": drawn("kink"),
    "step in one formula": step,
    "step, then steeper": steeper,
    "none: Extra-P's terms": drawn(None),
    "none: textbook terms": lambda stream, p: (textbook(stream, p), []),
    "none: two terms": two_terms,
    "none: saturating": saturating,
    "none: uneven points": uneven,
    "none: one odd point": one_odd_point,
}


def design(seed, number):
    """Measurements of each shape, and for each series its shape and the points on the sides of its switches."""
    stream = Stream(seed, "switches", number)
    count, repetitions, noise = (
        stream.integer(6, 12),
        stream.choice([1, 3, 5, 5]),
        stream.choice([0.01, 0.02, 0.05, 0.1]),
    )
    p = stream.choice([2.0 ** np.arange(1, count + 1), 2.0 ** np.arange(4, count + 4), 8.0 * np.arange(1, count + 1)])
    planted = [(shape, *draw(stream, p)) for shape, draw in SHAPES.items() for _ in range(EACH)]
    exact = np.array([values for _, values, _ in planted])[..., None]
    values = exact * (1 + noise * stream.normals(exact.size * repetitions).reshape(len(planted), count, repetitions))
    names = tuple(SeriesName(f"f{index}", "time") for index in range(len(planted)))
    truth = [(shape, [(p[cut - 1], p[cut]) for cut in cuts]) for shape, _, cuts in planted]
    return Measurements(("p",), p[:, None], names, values), truth, (count, repetitions, noise)


def outcomes(seed, designs):
    """For each series: its shape and design, whether it has a switch, one was reported, and the true one was."""
    for number in range(designs):
        measurements, truth, settings = design(seed, number)
        found = defaultdict(list)
        for finding in scaling_findings(measurements):
            if finding.kind == "algorithm_switch":
                found[finding.region].append(tuple(finding.between))
        for (name, _), (shape, sides) in zip(measurements.series, truth, strict=True):
            yield shape, *settings, bool(sides), bool(found[name]), bool(sides) and sides[0] in found[name]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=10000)
    parser.add_argument("--designs", type=int, default=120)
    arguments = parser.parse_args()
    results = list(outcomes(arguments.seed, arguments.designs))
    table("Series", "With a switch", "Reported", "In the right place", "Without", "False alarms")
    groups = {"all": results, "noise up to 5%": [one for one in results if one[3] <= 0.05]}
    for place, label in enumerate(("{}", "{} points", "{} repetitions", "{:.0%} noise")):
        values = SHAPES if place == 0 else sorted({result[place] for result in results})
        groups |= {label.format(value): [one for one in results if one[place] == value] for value in values}
    for name, group in groups.items():
        planted, controls = (np.array([one[-2:] for one in group if one[-3] == has]) for has in (True, False))
        found = [len(planted), *planted.mean(axis=0)] if len(planted) else [""] * 3
        row(name, *found, *([len(controls), controls[:, 0].mean()] if len(controls) else [""] * 2))
