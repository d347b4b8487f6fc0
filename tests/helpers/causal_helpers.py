"""Small tables with known causes."""

from pathlib import Path

import numpy as np
import pandas as pd

from tracetruth.support.randomness import Stream

MEASURED = Path(__file__).parents[1] / "causal" / "quicksort.csv"
"""Real timings of a quicksort."""
STORED_MODEL = MEASURED.with_name("model-format-1.json")
"""Fitted to those timings, in the first format."""
ROWS = 400


def normal(key):
    return Stream(key).normals(ROWS)


def noise(key):
    return np.exp(0.03 * normal(key))


def chain_table():
    """n -> work -> seconds <- kind, and a label that does nothing."""
    n, kind = 10 ** Stream("n").uniforms(ROWS, 2, 4), Stream("kind").integers(ROWS, 0, 2)
    work = n**2 * np.exp(0.2 * normal("work"))
    seconds = work * np.array([1, 3, 1])[kind] * noise("seconds")
    label = Stream("label").integers(ROWS, 1, 5)
    return pd.DataFrame({"n": n, "kind": np.array([*"abc"])[kind], "label": label, "work": work, "seconds": seconds})


KNOBS = ["n", "kind", "label"]
CHAIN = {"n -> work", "work -> seconds", "kind -> seconds"}
