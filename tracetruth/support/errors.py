"""The error that means "the input is wrong", and help in wording it."""

from collections.abc import Iterable
from difflib import get_close_matches

from tracetruth.support.wording import listed

MOST_CHOICES_SHOWN = 20


class InputError(ValueError):
    """Bad input or usage. The message names the file, the place, the cause and the fix; commands exit with 2."""


class TracetruthWarning(UserWarning):
    """Something that the user should know about a result. Commands print it to standard error."""


def unknown_name(what: str, name: str, choices: Iterable[str]) -> InputError:
    """An error for a name that is not among the choices, with its near matches."""
    known = sorted(set(choices))
    by_lower_case = {choice.lower(): choice for choice in known}
    near = [by_lower_case[match] for match in get_close_matches(name.lower(), by_lower_case)]
    message = f"There is no {what} {name!r}."
    if near:
        message += f" Did you mean {' or '.join(map(repr, near))}?"
    if known:
        message += f" The choices are: {listed(known, MOST_CHOICES_SHOWN)}."
    return InputError(message)


def known_name(what: str, name: str, choices: Iterable[str]) -> str:
    """The choice that a user named, in any letter case, or an error that lists them. The exact spelling wins."""
    known = list(choices)
    matches = [choice for choice in known if choice.lower() == name.strip().lower()]
    if not matches:
        raise unknown_name(what, name, known)
    return name if name in matches else matches[0]
