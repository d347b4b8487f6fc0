"""What the readers and writers of measurements share."""

import math
import warnings
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from tracetruth.support.errors import InputError, TracetruthWarning
from tracetruth.support.text import first_text, plain_keys

# A folder with more files than this is not one that holds a single experiment and its notes.
_MOST_FILES = 10


def find_file(path: Path, is_ours: Callable[[str], object]) -> Path | None:
    """`path` if its text starts as ours does; for a folder, the only such file in it."""
    files = sorted(path.iterdir()) if path.is_dir() else [path]
    found = [file for file in files if is_ours(first_text(file))] if len(files) <= _MOST_FILES else []
    return found[0] if len(found) == 1 else None


def file_to_read(path: Path, is_ours: Callable[[str], object]) -> Path:
    return (find_file(path, is_ours) or path) if path.is_dir() else path


def number(value: Any, place: str) -> float:
    """A JSON value as a finite number. Shell scripts often put quotation marks around one."""
    try:
        if not isinstance(value, bool) and math.isfinite(converted := float(value)):
            return converted
    except (TypeError, ValueError, OverflowError):
        pass
    raise InputError(f"{place}: {value!r:.40} is not a number.")


def repetitions(value: Any, place: str) -> list[float]:
    """One measured value or a list of them, without those of failed runs: null and NaN."""
    values = value if isinstance(value, list) else [value]
    measured = [number(item, place) for item in values if item is not None and item == item]
    if len(measured) < len(values):
        warnings.warn(f"{place}: a missing value was left out.", TracetruthWarning, stacklevel=2)
    return measured


def fields(entry: Any, place: str, *needed: str) -> dict[str, Any]:
    """A JSON object with its keys in lower case."""
    if not isinstance(entry, Mapping):
        raise InputError(f"{place} should be an object in braces, and is {entry!r:.40}.")
    table = plain_keys(entry)
    for key in needed:
        if key not in table:
            raise InputError(f'{place} has no "{key}".')
    return table


def entries(value: Any, place: str) -> list[Any]:
    if not isinstance(value, list):
        raise InputError(f"{place} should be a list in square brackets, and is {value!r:.40}.")
    return value


def named_numbers(value: Any, place: str) -> dict[str, float]:
    if not isinstance(value, Mapping):
        raise InputError(f'{place} should look like {{"p": 64}}, and is {value!r:.40}.')
    return {name.strip(): number(item, place) for name, item in value.items()}


def plain(value: float) -> float:
    """64 for 64.0, as people write a parameter's value."""
    return int(value) if float(value).is_integer() and abs(value) < 2**53 else value
