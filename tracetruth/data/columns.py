"""Immutable tables whose columns are NumPy arrays."""

from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Ints = NDArray[np.signedinteger[Any]]
Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]

Row = np.int32
"""The type of a long column that refers to rows elsewhere. Widen it before multiplying."""
NONE = -1
"""In a column that refers to a row elsewhere: there is no such row."""
ROWS_AT_ONCE = 1 << 16
"""For work on long columns in parts. Their temporary arrays reuse memory, and fresh memory costs more than the work."""


@dataclass(frozen=True, eq=False)
class Columns:
    """A table in which each field is one read-only column."""

    def __post_init__(self) -> None:
        for column in self.columns().values():
            column.flags.writeable = False

    @classmethod
    def empty(cls) -> Self:
        return cls(*(np.empty(0, np.int64) for _ in fields(cls)))

    def columns(self) -> dict[str, NDArray[Any]]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def take(self, rows: Ints | Flags) -> Self:
        return type(self)(*(column[rows] for column in self.columns().values()))

    def to_frame(self) -> pd.DataFrame:
        return pd.DataFrame(self.columns())

    def __len__(self) -> int:
        return len(getattr(self, fields(self)[0].name))

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, type(self)):
            return False
        return all(map(np.array_equal, self.columns().values(), other.columns().values()))
