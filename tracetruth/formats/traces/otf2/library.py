"""The OTF2 C library that the `otf2` package bundles, called without that package's slow Python layers."""

import ctypes
from collections.abc import Callable
from functools import cache
from typing import Any

from _otf2.Config import lib_path
from llvmlite.binding import add_symbol
from numba import types

CREATOR = "tracetruth"
"""Without a version, so that the same trace is the same bytes in every release."""
PROGRAM_DESCRIPTION = "The whole program"
HELD_DESCRIPTION = "Simulated without length, and written as lasting until the last rank enters"
DEPENDS = "task depends on"
"""The name of the attributes, each followed by a number, that hold a task's predecessors: thread << 32 | generation."""
MOST_ATTRIBUTES = 1024
NS_PER_S = 10**9
UNDEFINED = -1
END_OF_FILE = b"\x02\x01"

# Our own handle, so that the argument types set here and by the `otf2` package cannot clash.
_LIBRARY = ctypes.CDLL(lib_path())
_C_TYPES: dict[str, Any] = {
    "b": ctypes.c_uint8,
    "i": ctypes.c_int32,
    "q": ctypes.c_int64,
    "p": ctypes.c_void_p,
    "s": ctypes.c_char_p,
}
_NUMBA_TYPES = {"b": types.uint8, "i": types.int32, "q": types.int64, "p": types.intp}


class LibraryError(Exception):
    """The library refused or failed, for the reason given."""


def provides(name: str) -> bool:
    return hasattr(_LIBRARY, name)


def address_of(name: str) -> int:
    return ctypes.cast(_LIBRARY[name], ctypes.c_void_p).value or 0


def c_signature(arguments: str, result: str = "i") -> Any:
    """A letter for each argument: `b`, `i` and `q` are integers of 1, 4 and 8 bytes, `p` a pointer, `s` a string."""
    return ctypes.CFUNCTYPE(_C_TYPES[result], *(_C_TYPES[letter] for letter in arguments))


def numba_types(arguments: str) -> list[Any]:
    return [_NUMBA_TYPES[letter] for letter in arguments]


@cache
def function(name: str, arguments: str, result: str = "i") -> Any:
    return c_signature(arguments, result)(address_of(name))


def call(name: str, arguments: str, *values: object) -> None:
    """Call `OTF2_name`, which returns an error code."""
    check(function(f"OTF2_{name}", arguments)(*values))


def handle(name: str, arguments: str, *values: object) -> int:
    """Call `OTF2_name`, which returns a pointer."""
    pointer: int | None = function(f"OTF2_{name}", arguments, "p")(*values)
    if pointer is None:
        raise LibraryError(_reported[-1] if _reported else f"OTF2_{name} failed")
    return pointer


def check(code: int) -> None:
    if code:
        raise LibraryError(describe(code))


def describe(code: int) -> str:
    return str(function("OTF2_Error_GetDescription", "i", "s")(code).decode())


def external(name: str, arguments: str) -> Any:
    """`OTF2_name` for compiled code. It is linked by name, so code that calls it can be cached."""
    add_symbol(f"OTF2_{name}", address_of(f"OTF2_{name}"))
    return types.ExternalFunction(f"OTF2_{name}", types.int32(*numba_types(arguments)))


_reported: list[str] = []
_listeners: list[Any] = []


def report_errors_to(listener: Callable[[str], None]) -> None:
    """For the rest of this process, pass on what the library would print. Some errors reach no return value."""

    def on_error(data: int, file: int, line: int, name: int, code: int) -> int:
        if code > 0:
            _reported.append(describe(code))
            listener(_reported[-1])
        return code

    _listeners.append(c_signature("ppqpi")(on_error))
    function("OTF2_Error_RegisterCallback", "pp", "p")(_listeners[-1], None)
