"""Warnings about the data, kept for the top of a page."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from tracetruth.support.errors import TracetruthWarning


@contextmanager
def noted_warnings(*, shown: bool) -> Iterator[list[str]]:
    """Yield a list that gains the text of each of our warnings, once. They reach the user as well if `shown`."""
    notes: list[str] = []
    show = warnings.showwarning

    def note(message: Warning | str, category: type[Warning], *place: Any, **options: Any) -> None:
        is_ours = issubclass(category, TracetruthWarning)
        is_new = is_ours and str(message) not in notes
        if is_new:
            notes.append(str(message))
        if not is_ours or (shown and is_new):
            show(message, category, *place, **options)

    with warnings.catch_warnings():
        warnings.simplefilter("always", TracetruthWarning)
        warnings.showwarning = note
        yield notes
