"""Content hashes, so that a changed exam is never taken for a changed detector."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from tracetruth.data.trace import Trace
from tracetruth.ground_truth.case import Case
from tracetruth.support.hashing import content_hash

# Processors differ in the last bit of exp and log, which can move a time stamp by a nanosecond. That is the same case.
DIGITS = 6
_SCORED = {"kind", "region", "resource", "ranks", "threads", "iterations", "between", "impact_s", "impact_alone_s"}
# Fields that no generated case sets. List a new one here, or it changes the hashes in every user's baseline.
_UNUSED_FIELDS = {"is_stream", "is_summed"}


def fingerprint(case: Case) -> str:
    """A hash of what the detector sees and of what it is scored against."""
    # Only a truth that has a background has it in its hash, so that the hashes of the others stay.
    lists = {name: {"__all__": _SCORED} for name in ("causes", "background")[: 1 + bool(case.truth.background)]}
    truth = case.truth.model_dump(include={**lists, "complete": True, "edges": True})
    return content_hash(_digest([case.data, truth]))


def _digest(value: Any) -> Any:
    if isinstance(value, Trace):
        # As a file holds them, so that better mending of a flawed trace does not change the exam.
        return _digest([value.definitions, value.events if value.unmended is None else value.unmended])
    if isinstance(value, pd.DataFrame):
        return _digest({name: column.to_numpy() for name, column in value.items()})
    if isinstance(value, np.ndarray):
        if value.dtype.kind not in "biuf":
            return _digest(value.tolist())
        # Weighted by position, so that the order of the values counts too.
        weighted = np.nan_to_num(value.ravel().astype(np.float64)) * (1 + np.arange(value.size) % 251)
        return [value.shape, _digest(float(weighted.sum()))]
    if dataclasses.is_dataclass(value):
        names = (field.name for field in dataclasses.fields(value))
        return [_digest(getattr(value, name)) for name in names if name not in _UNUSED_FIELDS]
    if isinstance(value, Mapping):
        return {str(key): _digest(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_digest(item) for item in value]
    return f"{value:.{DIGITS}g}" if isinstance(value, float) else value
