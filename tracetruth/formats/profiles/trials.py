"""The profiles in a folder, selected by their metadata."""

import operator
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from math import isnan
from pathlib import Path

from tracetruth.data.profile import Profile
from tracetruth.data.trial import as_number, matches, metadata_value, trial_metadata
from tracetruth.formats.registry import FORMATS
from tracetruth.support.errors import InputError, unknown_name

_CONDITION = re.compile(r"(.+?)\s*(<=|>=|!=|==|=|<|>)\s*(.*)", re.DOTALL)
_ORDERS: dict[str, Callable[[float, float], bool]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
# As in Extra-P's folder names: `lulesh.p64.size0.5.r1`.
_PARAMETER = re.compile(r"[._]([A-Za-z]+)=?(\d+(?:\.\d+(?![A-Za-z]))?)(?=[._/]|$)")


def read_trials(folder: str | Path, *, where: Mapping[str, object] | Sequence[str] | str = ()) -> list[Profile]:
    """The profiles in and below a folder that meet every condition, by number of threads and then by name.

    A condition reads `ranks>=16` or `CPU Type=*Xeon*`; a mapping asks for equal values. Each profile's metadata gains
    `trial`, its path from the folder, and the parameters in that path, such as `p` for `lulesh.p64.r1`.
    """
    folder = Path(folder)
    if not folder.exists():
        raise InputError(f"{folder} does not exist.")
    where = [where] if isinstance(where, str) else where
    texts = [f"{key}={value}" for key, value in where.items()] if isinstance(where, Mapping) else where
    conditions = [_parsed(text) for text in texts]
    keys: set[str] = set()
    trials = []
    for path, read in _profile_paths(folder):
        trial = _named(read(path), path.relative_to(folder).as_posix() if path != folder else path.name)
        keys.update(trial_metadata(trial))
        if all(_holds(metadata_value(trial, key), sign, wanted) for key, sign, wanted in conditions):
            trials.append(trial)
    if not keys:
        raise InputError(f"There is no CUBE, TAU or CSV profile in {folder}.")
    for key, _, _ in conditions:
        if key.lower() not in map(str.lower, keys):
            raise unknown_name("metadata named", key, keys)
    return sorted(trials, key=lambda trial: (len(trial.locations), trial.metadata["trial"]))


def holds_trials(path: Path) -> bool:
    """Whether this is a folder of several runs' profiles, and not one run's folder or one case's."""
    if not path.is_dir() or any(path.glob("*.otf2")) or (path / "truth.json").is_file():
        return False
    return len(list(islice(_profile_paths(path), 2))) > 1


def _profile_paths(folder: Path) -> Iterator[tuple[Path, Callable[[Path], Profile]]]:
    """Each profile in and below a folder, with its reader. A TAU folder is one profile."""
    entries = sorted(FORMATS.values(), key=lambda entry: -entry.priority)
    readers = [(entry, entry.read) for entry in entries if entry.holds is Profile and entry.read]
    tau = FORMATS["tau"]
    pending, seen = [folder], set()
    while pending:
        path = pending.pop()
        if not path.is_dir():
            yield from [(path, read) for entry, read in readers if entry.recognises(path)][:1]
        elif path.resolve() not in seen:
            seen.add(path.resolve())
            inside = [child for child in sorted(path.iterdir(), reverse=True) if not child.name.startswith(".")]
            if tau.read and tau.recognises(path):
                yield path, tau.read
                inside = [child for child in inside if not child.name.startswith(("profile.", "MULTI__"))]
            pending += inside


def _named(profile: Profile, name: str) -> Profile:
    return replace(profile, metadata={**dict(_PARAMETER.findall(name)), **profile.metadata, "trial": name})


def _parsed(text: str) -> tuple[str, str, str]:
    match = _CONDITION.fullmatch(text.strip())
    if match is None or (match[2] in _ORDERS and isnan(as_number(match[3]))):
        raise InputError(f"{text!r} is not a condition. Write one such as 'ranks>=16' or 'CPU Type=*Xeon*'.")
    return match[1], match[2], match[3].strip("\"'")


def _holds(value: str | None, sign: str, wanted: str) -> bool:
    if sign in _ORDERS:
        return _ORDERS[sign](as_number(value or ""), as_number(wanted))
    is_equal = value is not None and (as_number(value) == as_number(wanted) or matches(value.strip(), wanted))
    return is_equal != (sign == "!=")
