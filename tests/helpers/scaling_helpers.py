"""Small experiments with known formulas."""

from tracetruth.data.formula import parse_formula
from tracetruth.data.measurements import Measurements
from tracetruth.simulator.sweeps.design import full_design
from tracetruth.simulator.sweeps.formulas import Planted, measure

P = [4, 8, 16, 32, 64]
N = [10, 20, 30, 40, 50]


def planted(formulas, *, noise=0.0, repetitions=5, seed=1, points=None, **levels):
    """`planted({"solve": "2 + 3 * p"}, p=P)`, or one formula for the call path `main`."""
    formulas = {"main": formulas} if isinstance(formulas, str) else formulas
    series = {name: Planted((parse_formula(text, list(levels)),)) for name, text in formulas.items()}
    points = points or full_design(levels.values())
    return measure(series, list(levels), points, seed=seed, noise=noise, repetitions=repetitions)


def typed(points, **values):
    """One parameter `p`, and for each call path a value or a list of repetitions per point."""
    records = [
        (callpath, "time", (point,), value if isinstance(value, list) else [value])
        for callpath, series in values.items()
        for point, value in zip(points, series, strict=True)
    ]
    return Measurements.from_records(["p"], records)
