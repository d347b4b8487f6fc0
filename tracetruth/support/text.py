"""Text files as people save them, and clear errors about what is in them."""

import json
import re
import tomllib
from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Callable, Mapping
from itertools import chain
from pathlib import Path
from typing import Any, Literal, TypeVar, get_args, get_origin

from bs4.dammit import UnicodeDammit
from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from tracetruth.support.errors import InputError, unknown_name

T = TypeVar("T")
Model = TypeVar("Model", bound=BaseModel)

# Far more than any of our files needs, and far less than would overflow the stack of code that walks a document.
MOST_LEVELS = 100
_DEEP_KEY = re.compile(rf"""(?:\.[ \t]*(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*){{{MOST_LEVELS}}}""")
_TYPOGRAPHY = str.maketrans("\u00a0\u202f\u201c\u201d\u201e", '  """')
# Pydantic speaks of Python's types, and users write lists and tables.
_CONTAINERS = {"tuple_type": "list", "list_type": "list", "dict_type": "table", "model_type": "table"}


def decode(raw: bytes) -> str:
    """UTF-8 with or without a BOM, UTF-16 with one, or else Windows-1252; every line ending becomes a newline."""
    if raw in (b"", BOM_UTF8, BOM_UTF16_LE, BOM_UTF16_BE):
        return ""  # The library logs a failure to decode for these.
    # Latin-1 takes the five bytes that Windows-1252 lacks, so that nothing is left to guessing.
    text = UnicodeDammit(raw, user_encodings=["utf-8", "windows-1252", "latin-1"]).unicode_markup or ""
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_text(path: Path) -> str:
    try:
        text = decode(path.read_bytes())
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    if "\0" in text:
        raise InputError(f"{path} is not a text file.")
    return text


def first_text(path: Path, size: int = 65536) -> str:
    """The start of a file, for recognising its format. Empty for a folder or a binary file."""
    if not path.is_file():
        return ""
    with path.open("rb") as file:
        raw = file.read(size + 2)
    # No character of any of the encodings is split by a cut at an even place before two ASCII bytes.
    text = decode(raw[: next((end for end in range(size - size % 2, 0, -2) if raw[end : end + 2].isascii()), size)])
    return "" if "\0" in text else text


def read_toml(path: Path) -> dict[str, Any]:
    return parse_toml(read_text(path), str(path))


def parse_toml(text: str, source: str) -> dict[str, Any]:
    # The parser's time and memory grow with the square of a key's parts.
    if _DEEP_KEY.search(text):
        raise _too_deep(source)
    return _parsed(tomllib.loads, "TOML", text, source)


def read_json(path: Path) -> Any:
    return parse_json(read_text(path), str(path))


def parse_json(text: str, source: str) -> Any:
    return _parsed(json.loads, "JSON", text, source)


def _parsed(parse: Callable[[str], T], language: str, text: str, source: str) -> T:
    try:
        document = _parse_pasted(parse, text)
    except RecursionError:
        raise _too_deep(source) from None
    except ValueError as error:
        raise InputError(f"{source} is not valid {language}: {error}.") from error
    level: list[Any] = [[document]]
    for _ in range(MOST_LEVELS + 1):
        inside = (one.values() if isinstance(one, dict) else one for one in level)
        if not (level := [one for one in chain.from_iterable(inside) if isinstance(one, (dict, list))]):
            return document
    raise _too_deep(source)


def _too_deep(source: str) -> InputError:
    return InputError(f"{source} has tables or lists nested more than {MOST_LEVELS} deep, which is the limit.")


def _parse_pasted(parse: Callable[[str], T], text: str) -> T:
    """Text that is not valid as it stands may have been copied from a page, with its fences, spaces and quotes."""
    try:
        return parse(text)
    except ValueError:
        return parse(re.sub(r"^```\w*[ ]*$", "", text.translate(_TYPOGRAPHY), flags=re.M))


def check_format(document: Mapping[str, Any], newest: int, source: str) -> None:
    """Refuse a file from a later version. One with no `format` was written by hand, and counts as format 1."""
    version = document.get("format", 1)
    if str(version).strip().removesuffix(".0") not in map(str, range(1, newest + 1)):
        raise InputError(
            f"{source} has format {version!r}, and this tracetruth reads up to format {newest}. "
            "Upgrade tracetruth, or correct the number."
        )


def plain_keys(table: Mapping[str, Any]) -> dict[str, Any]:
    """The table with its keys in lower case and without stray spaces."""
    return {str(key).strip().lower(): value for key, value in table.items()}


class Settings(BaseModel):
    """The base of tables that users write: immutable, in any letter case, and with a mistyped key refused."""

    model_config = ConfigDict(frozen=True, extra="forbid", str_strip_whitespace=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _tidy_keys(cls, table: Any) -> Any:
        if not isinstance(table, Mapping):
            return table
        table = plain_keys(table)
        known = {field.alias or name for name, field in cls.model_fields.items()}
        if cls.model_config.get("extra") == "forbid":
            for key in sorted(table.keys() - known):
                raise unknown_name("key", key, known)
        return with_fixed_words(cls, table)


def as_word(text: str) -> str:
    """`Speed-up` and `speed up` as `speed_up`."""
    return "_".join(text.lower().replace("-", " ").split())


def with_fixed_words(model: type[BaseModel], table: Mapping[str, Any]) -> dict[str, Any]:
    """The table, with each word that the model offers as a choice spelled as the model spells it."""
    table = dict(table)
    for key, field in model.model_fields.items():
        if isinstance(value := table.get(key), str):
            table[key] = _choices(field.annotation).get(as_word(value), value)
    return table


def _choices(annotation: Any) -> dict[str, str]:
    """The fixed words that a field allows."""
    if get_origin(annotation) is Literal:
        return {as_word(word): word for word in get_args(annotation) if isinstance(word, str)}
    return {key: word for part in get_args(annotation) if get_origin(part) for key, word in _choices(part).items()}


def validate(model: type[Model], document: Any, source: str) -> Model:
    """`document` as a `model`, or an error that names each wrong place."""
    try:
        return model.model_validate(document)
    except ValidationError as error:
        # A list whose items are wrong is also said to be too short.
        found = [problem for problem in error.errors() if problem["type"] != "too_short"] or error.errors()
        problems = dict.fromkeys(map(_describe, found[:5]))
        raise InputError(f"{source}: {' '.join(problems)}") from error


def _describe(problem: Mapping[str, Any]) -> str:
    # A part with brackets names one side of a union of types.
    parts = (f"[{part}]" if isinstance(part, int) else f".{part}" for part in problem["loc"] if "[" not in str(part))
    place = "".join(parts).lstrip(".")
    if problem["type"] == "missing":
        return f"{place} is missing."
    if problem["type"] == "value_error":
        message = problem["msg"].removeprefix("Value error, ").rstrip(".")
    else:
        container = _CONTAINERS.get(problem["type"])
        wanted = f"Input should be a {container}" if container else problem["msg"]
        message = f"{wanted}, not {problem['input']!r:.60}"
    return f"{place}: {message}." if place else f"{message}."
