"""`KEY=VALUE`, as users type it in options. The values stay text; `wanted` says in an error what was expected."""

import re

from tracetruth.support.errors import InputError

# A separator counts only before a name with its own `=`, so a value may hold a decimal comma.
_SEPARATOR = re.compile(r"[,;](?=[^,;=]+=)")


def assignment(text: str, wanted: str, *, at_last: bool = False) -> tuple[str, str]:
    """The two sides of `ranks = 256`. With `at_last` it is the key that may hold a `=`, as `operator=` does."""
    key, _, value = (side.strip() for side in (text.rpartition if at_last else text.partition)("="))
    if not key or not value:
        raise InputError(f"Expected {wanted}, not {text!r}.")
    return key, value


def assignments(text: str, wanted: str) -> dict[str, str]:
    """Those in `p=4096,n=1e6`, where semicolons or spaces will do for the comma."""
    parts = _SEPARATOR.split(re.sub(r"\s*=\s*", "=", text))
    pairs = (pair for part in parts for pair in (part.split() if part.count("=") > 1 else [part]))
    return dict(assignment(pair, wanted) for pair in pairs)
