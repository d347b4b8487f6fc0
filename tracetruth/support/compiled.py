"""Numba for the sequential hot loops, without losing their type annotations."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(function: Function) -> Function:
    """Compile `function` on its first call, and keep the machine code on disk for later runs."""
    return cast(Function, cached_if_possible(numba.njit, function))


def cached_if_possible(decorator: Callable[..., Any], function: Callable[..., Any], *arguments: Any) -> Any:
    """Apply one of numba's decorators. In a read-only install with no home folder, each run compiles anew."""
    try:
        return decorator(*arguments, cache=True)(function)
    except RuntimeError:
        return decorator(*arguments)(function)
