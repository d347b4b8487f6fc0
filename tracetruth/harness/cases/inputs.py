"""The sorts of data that detectors declare, and the formats that hold them."""

from tracetruth.formats.registry import FORMATS, writers_named

_INPUT_NAMES = {"Experiment": "table", "PhaseProfile": "series"}


def input_name(data_type: type | str) -> str:
    """The name under which detectors declare this type of data."""
    name = data_type if isinstance(data_type, str) else data_type.__name__
    return _INPUT_NAMES.get(name, name.lower())


def inputs_in(format: str) -> tuple[str, ...]:
    """The sorts that a format holds. A name such as `csv` stands for several formats."""
    return tuple(sorted({input_name(FORMATS[name].holds) for name in writers_named(format)}))
