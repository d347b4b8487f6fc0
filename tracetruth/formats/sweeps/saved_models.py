"""Models as JSON, with their measurements, so that they predict the same when they are opened again."""

import json
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from tracetruth.data.formula import Factor, Formula, Term
from tracetruth.data.measurements import Measurements, SeriesName
from tracetruth.data.models import Alternatives, Model, Models, Piece, Quality, Switch
from tracetruth.formats.sweeps.common import fields, file_to_read, find_file
from tracetruth.formats.sweeps.extrap_json import from_document, to_document
from tracetruth.support.errors import InputError
from tracetruth.support.output import write_text
from tracetruth.support.text import check_format, read_json

MODELS_FORMAT = 1

_KIND = "tracetruth scaling models"
_START = re.compile(rf'\s*\{{.*"kind"\s*:\s*"{_KIND}"', re.S)
# JSON has no infinity, which is the log evidence of an impossible formula.
_IMPOSSIBLE = -1e300


def recognises(path: Path) -> bool:
    return find_file(path, _START.match) is not None


def save_models(models: Models, path: str | Path, *, force: bool = False) -> None:
    """Write one JSON file, which `load_models`, `tracetruth model` and `tracetruth analyze` open."""
    document = {
        "format": MODELS_FORMAT,
        "kind": _KIND,
        "measure": models.measure,
        "summed_over_ranks": models.measurements.is_summed,
        "warnings": models.warnings,
        "models": [_model_entry(model) for model in models],
        "experiment": to_document(models.measurements),
    }
    write_text(Path(path), json.dumps(document, allow_nan=False, separators=(",", ":")) + "\n", force=force)


def write(models: Models, folder: Path) -> None:
    save_models(models, folder / "models.json")


def _model_entry(model: Model) -> dict[str, Any]:
    pieces = [
        {
            "constant": piece.formula.constant,
            "terms": piece.formula.terms,
            "fitted": np.flatnonzero(piece.fitted).tolist(),
            **{
                name: np.nan_to_num(array, neginf=_IMPOSSIBLE).tolist()
                for name, array in piece.alternatives._asdict().items()
            },
        }
        for piece in model.pieces
    ]
    return {
        "callpath": model.callpath,
        "metric": model.metric,
        "formula": model.text(),
        "switches": [switch._asdict() for switch in model.switches],
        "quality": model.quality._asdict(),
        "warnings": model.warnings,
        "pieces": pieces,
    }


def load_models(path: str | Path) -> Models:
    """Open a file that `save_models` or `tracetruth model --save` wrote."""
    path = file_to_read(Path(path), _START.match)
    document = fields(read_json(path), str(path))
    check_format(document, MODELS_FORMAT, str(path))
    measurements = from_document(fields(document, str(path), "experiment")["experiment"], str(path))
    measurements = replace(measurements, is_summed=bool(document.get("summed_over_ranks")))
    try:
        models = {
            SeriesName(entry["callpath"], entry["metric"]): _model(entry, measurements) for entry in document["models"]
        }
        in_order = tuple(models[name] for name in measurements.series)
        if len({piece.alternatives.exponents.shape for model in in_order for piece in model.pieces}) > 1:
            raise ValueError("the models differ in shape")
        return Models(measurements, in_order, document["measure"], tuple(document["warnings"]))
    except (KeyError, TypeError, ValueError, IndexError, OverflowError) as error:
        raise InputError(f"{path} is damaged ({type(error).__name__}: {error}). Fit the models again.") from error


def _model(entry: dict[str, Any], measurements: Measurements) -> Model:
    switches = tuple(
        Switch(
            measurements.parameter(str(one["parameter"])),
            (float(one["between"][0]), float(one["between"][1])),
            float(one["jump"]),
            float(one["confidence"]),
        )
        for one in entry["switches"]
    )
    pieces = tuple(_piece(piece, measurements) for piece in entry["pieces"])
    if len(pieces) != len(switches) + 1:
        raise ValueError("a model needs one more piece than switches")
    return Model(
        entry["callpath"], entry["metric"], pieces, switches, Quality(**entry["quality"]), tuple(entry["warnings"])
    )


def _piece(entry: dict[str, Any], measurements: Measurements) -> Piece:
    terms = tuple(
        Term(float(coefficient), tuple(Factor(float(power), float(log)) for power, log in factors))
        for coefficient, factors in entry["terms"]
    )
    fitted = np.zeros(len(measurements.points), bool)
    fitted[entry["fitted"]] = True
    alternatives = Alternatives(*(np.array(entry[name], dtype=float) for name in Alternatives._fields))
    formulas, size = alternatives.coefficients.shape
    width = len(measurements.parameters)
    shapes = [(formulas, size, width, 2), (formulas, size), (formulas, size, size), *[(formulas, 2)] * 3]
    if (
        [array.shape for array in alternatives] != shapes
        or not fitted.any()
        or any(len(term.factors) != width for term in terms)
    ):
        raise ValueError("a piece has the wrong shape")
    return Piece(Formula(measurements.parameters, float(entry["constant"]), terms), fitted, alternatives)
