"""Numba for the sequential hot loops, without losing their type annotations."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(function: Function) -> Function:
    """Compile `function` on its first call, and keep the machine code on disk for later runs."""
    return cast(Function, numba.njit(cache=True)(function))
