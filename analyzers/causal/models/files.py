"""Fitted models as JSON."""

from pathlib import Path
from typing import Annotated, Any

import numpy as np
import pandas as pd
from pydantic import AfterValidator

from tracetruth.analyzers.causal.fitting.power_sums import PowerSum
from tracetruth.analyzers.causal.fitting.regression import Curve
from tracetruth.analyzers.causal.fitting.variables import Variable
from tracetruth.analyzers.causal.models.model import CausalModel, Mechanism
from tracetruth.analyzers.causal.table import graph_in_columns
from tracetruth.formats.graphs import graph_document, parse_graph
from tracetruth.support.errors import InputError
from tracetruth.support.output import json_text, write_text
from tracetruth.support.text import Settings, check_format, read_json, validate

MODEL_FORMAT = 1

Numbers = Annotated[Any, AfterValidator(lambda values: np.array(values, dtype=float))]


class _Curve(Settings):
    terms: tuple[int, ...]
    weights: Numbers
    planes: Numbers = None
    sharpness: float | None = None

    def loaded(self) -> Curve:
        return Curve(PowerSum(self.planes, self.sharpness) if self.sharpness else None, self.terms, self.weights)


class _Mechanism(Settings):
    output: Variable
    inputs: tuple[Variable, ...]
    curve: _Curve
    log_scatter: _Curve | None
    noise: Numbers
    passes_noise_on: bool
    input_precision: Numbers
    widest_distance: float

    def loaded(self) -> Mechanism:
        scatter = self.log_scatter.loaded() if self.log_scatter else None
        fields: dict[str, Any] = {**dict(self), "curve": self.curve.loaded(), "log_scatter": scatter}
        return Mechanism(**fields)


class _Parts(Settings):
    mechanisms: list[_Mechanism]
    samples: list[dict[str, list[float] | list[str]]]


def save_model(model: CausalModel, path: str | Path, *, force: bool = False) -> None:
    """Write the graph, the mechanisms, and up to about a thousand measured values of each variable without causes."""
    parts = {
        "mechanisms": [_as_json(mechanism) for mechanism in model.mechanisms.values()],
        "samples": [sample.to_dict("list") for sample in model.samples],
    }
    write_text(Path(path), json_text({**graph_document(model.graph), "format": MODEL_FORMAT, **parts}), force=force)


def load_model(path: str | Path) -> CausalModel:
    """Open a file that `save_model` or `tracetruth causal --save` wrote."""
    document = read_json(Path(path))
    if not isinstance(document, dict) or "mechanisms" not in document:
        raise InputError(f"{path} holds no causal model. Make one with: tracetruth causal TABLE --save MODEL.json")
    check_format(document, MODEL_FORMAT, str(path))
    graph = parse_graph(document, str(path))
    try:
        parts = validate(_Parts, {key: document.get(key) for key in _Parts.model_fields}, str(path))
        mechanisms = {entry.output.name: entry.loaded() for entry in parts.mechanisms}
        samples = tuple(pd.DataFrame(sample) for sample in parts.samples)
        model = CausalModel(graph_in_columns(graph, graph.variables), mechanisms, samples)
        runs, _ = model.simulate(2, {}, graph.variables)
        missing = set(graph.variables) - set(runs)
    except (ValueError, LookupError, TypeError, AssertionError) as error:
        raise InputError(f"{path} is damaged ({error}). Save the model again.") from error
    if missing:
        raise InputError(f"{path} is damaged: it has no mechanism or sample for {min(missing)}. Save the model again.")
    return model


def _as_json(value: Any) -> Any:
    if isinstance(value, Curve):
        laws = _as_json(value.laws) if value.laws else {}
        return {"terms": value.terms, "weights": value.weights.tolist(), **laws}
    if isinstance(value, Mechanism | Variable | PowerSum):
        return {key: _as_json(item) for key, item in vars(value).items()}
    if isinstance(value, tuple):
        return [_as_json(item) for item in value]
    return value.tolist() if isinstance(value, np.ndarray) else value
