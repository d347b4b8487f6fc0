"""Extra-P's own experiment files, which we write for its GUI. They hold statistics in place of the repetitions,
so as input they are recognised only to say what to do instead.
"""

import json
import zipfile
from fractions import Fraction
from pathlib import Path
from typing import Any, NoReturn

import numpy as np

from tracetruth.data.formula import ONE, Factor, Formula
from tracetruth.data.models import Model, Models
from tracetruth.support.errors import InputError
from tracetruth.support.output import new_file

_MEMBER = "experiment.json"
_VERSION = "4.2.5"
_VERSION_3_MARK = b"EXTRAP_EXPERIMENT"
_STATISTICS: dict[str, Any] = {
    "median": np.median,
    "mean": np.mean,
    "minimum": np.min,
    "maximum": np.max,
    "std": np.std,
}


def _start(path: Path) -> bytes:
    if not path.is_file():
        return b""
    with path.open("rb") as file:
        return file.read(64)


def recognises(path: Path) -> bool:
    start = _start(path)
    return _VERSION_3_MARK in start or (start.startswith(b"PK") and _MEMBER.encode() in start)


def refuse(path: Path) -> NoReturn:
    what = "an Extra-P 4 experiment" if _start(path).startswith(b"PK") else "a binary Extra-P 3 experiment"
    raise InputError(
        f"{path} is {what}, which tracetruth does not read. "
        "Give the text, JSON, Talpas or CUBE measurements that it was made from."
    )


def write_experiment(models: Models, path: Path, name: str) -> None:
    """Replaces `path`. Of a model with switches it holds the last formula, which is the one that predicts."""
    measurements = models.measurements
    measured: dict[str, dict[str, list[Any]]] = {}
    for callpath, metric, point, values in measurements.records():
        entry = {key: float(statistic(values)) for key, statistic in _STATISTICS.items()}
        entry_list = measured.setdefault(callpath, {}).setdefault(metric, [])
        entry_list.append({"coordinate": point, **entry, "repetitions": len(values)})
    kind = "SingleParameter" if len(measurements.parameters) == 1 else "MultiParameter"
    fitted: dict[str, dict[str, Any]] = {}
    for model in models:
        fitted.setdefault(model.callpath, {})[model.metric] = {"hypothesis": _hypothesis(model, kind, models.measure)}
    modeler = {"$type": f"{kind}Modeler", "use_measure": models.measure.upper(), "use_median": False}
    document = {
        "Extra-P": _VERSION,
        "scaling": "strong" if measurements.is_summed else "weak",
        "parameters": measurements.parameters,
        "measurements": measured,
        "modelers": [{"name": name, "modeler": modeler, "models": fitted}],
    }
    with new_file(path, force=True) as draft, zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(_MEMBER, json.dumps(document))


def _hypothesis(model: Model, kind: str, measure: str) -> dict[str, Any]:
    quality = model.quality
    return {
        "$type": f"{kind}Hypothesis",
        "function": {"$type": f"{kind}Function", **_function(model.formula)},
        "RSS": quality.rss,
        "SMAPE": quality.smape,
        "AR2": 1 if quality.adjusted_r2 is None else quality.adjusted_r2,
        "_use_median": False,
        "_use_measure": measure.upper(),
        "_costs_are_calculated": True,
    }


def _function(formula: Formula) -> dict[str, Any]:
    terms: list[dict[str, Any]] = []
    for coefficient, factors in formula.terms:
        pairs = {str(index): _compound(factor, 1) for index, factor in enumerate(factors) if factor != ONE}
        product = {"coefficient": coefficient, "parameter_term_pairs": pairs}
        terms.append(product if len(factors) > 1 else _compound(factors[0], coefficient))
    return {"constant_coefficient": formula.constant, "compound_terms": terms}


def _compound(factor: Factor, coefficient: float) -> dict[str, Any]:
    exponents = {"polynomial": factor.power, "logarithm": factor.log}
    terms = [
        {"term_type": kind, "exponent": str(Fraction(exponent).limit_denominator(1000))}
        for kind, exponent in exponents.items()
        if exponent
    ]
    return {"coefficient": coefficient, "simple_terms": terms}
