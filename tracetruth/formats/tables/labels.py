"""Text in a column that is meant to be the same, though it was typed differently."""

import unicodedata
import warnings

import pandas as pd

from tracetruth.support.errors import TracetruthWarning

# Spellings that are both common are meant to differ, as with the options -o and -O.
_RARE = 0.25


def one_spelling(column: "pd.Series[str]") -> "pd.Series[str]":
    """`Sorted` among many `sorted` becomes `sorted`, with a warning."""
    commonest: dict[str, str] = {}
    usual = {word: commonest.setdefault(_key(word), word) for word in column.value_counts().index}
    odd = [word for word in usual if word != usual[word]]
    if not odd or column.isin(odd).sum() > _RARE * column.isin([usual[word] for word in odd]).sum():
        return column
    message = f"In the column {column.name!r}, {odd[0]!r} is read as {usual[odd[0]]!r}."
    warnings.warn(message, TracetruthWarning, stacklevel=2)
    return column.map(usual)


def _key(word: str) -> str:
    return unicodedata.normalize("NFKC", word).casefold().strip(" .")
