"""TAU's text profiles: `profile.NODE.CONTEXT.THREAD`, in a `MULTI__METRIC` folder each if there are several metrics."""

import html
import re
from pathlib import Path

from tracetruth.formats.profiles.tau.timers import UNIT_KEY, Thread, Timers
from tracetruth.support.errors import InputError
from tracetruth.support.limits import RANKS
from tracetruth.support.text import first_text, read_text

_FILE_NAME = re.compile(r"profile\.(-?\d{1,9})\.(\d{1,9})\.(\d{1,9})")
_HEADER = re.compile(r"\s*(\d{1,18})\s+templated_functions(?:_MULTI_(.+)|\w*)")
_GROUPS = 'GROUP="'
# Not an XML parser, because TAU does not always escape what it writes.
_ATTRIBUTE = re.compile(r"<name>([^<]*)</name>\s*<value>(.*)</value>", re.DOTALL)


def profile_files(path: Path) -> list[Path]:
    """The text profiles in a folder and its `MULTI__` folders, or the one that `path` is."""
    if not path.is_dir():
        return [path] if _HEADER.match(first_text(path, 256)) or _FILE_NAME.fullmatch(path.name) else []
    files = (*path.glob("profile.*"), *path.glob("MULTI__*/profile.*"))
    return sorted(file for file in files if _FILE_NAME.fullmatch(file.name))


def read_text_profiles(files: list[Path], source: str) -> Timers:
    RANKS.check(len({file.name for file in files}), source)
    timers = Timers()
    for file in files:
        _read_file(file, timers)
    timers.check_metrics(source)
    return timers


def _read_file(file: Path, timers: Timers) -> None:
    lines = [(number, line) for number, line in enumerate(read_text(file).split("\n"), 1) if line.strip()]
    header = _HEADER.match(lines[0][1]) if lines else None
    if header is None:
        raise InputError(f'{file} is not a TAU profile: it should begin like "3 templated_functions_MULTI_TIME".')
    metadata, body = _split_off_metadata(lines[1:])
    count, metric = int(header[1]), (header[2] or "").strip() or metadata.get("Metric Name", "TIME")
    if len(body) <= count or "aggregates" not in body[count][1]:
        raise InputError(f'{file} is cut off or damaged: its {count} timers are not followed by "0 aggregates".')
    thread = _thread(file)
    values = timers.values.setdefault(metric, {}).setdefault(thread, {})
    calls: dict[str, float] = {}
    for number, line in body[:count]:
        name, visits, exclusive, groups = _timer(line, f"{file}, line {number}")
        values[name] = values.get(name, 0.0) + exclusive
        calls[name] = calls.get(name, 0.0) + visits
        if name not in timers.groups:
            timers.groups[name] = {group.strip() for group in groups.split("|")}
    timers.calls[thread] = timers.calls.get(thread, {}) | calls
    timers.user_events |= {line.rpartition('"')[0] for _, line in body[count:] if line.startswith('"')}
    metadata.pop("Metric Name", None)
    if unit := metadata.pop(UNIT_KEY, ""):
        timers.units[metric] = unit
    timers.add_metadata(thread, metadata)


def _thread(file: Path) -> Thread:
    match = _FILE_NAME.fullmatch(file.name)
    return (int(match[1]), int(match[2]), int(match[3])) if match else (0, 0, 0)


def _split_off_metadata(lines: list[tuple[int, str]]) -> tuple[dict[str, str], list[tuple[int, str]]]:
    end = 1
    if lines and "<metadata>" in lines[0][1]:
        # A value may hold a line break.
        end = next((index for index, (_, line) in enumerate(lines, 1) if "</metadata>" in line), 1)
    attributes = map(_ATTRIBUTE.match, "\n".join(line for _, line in lines[:end]).split("<attribute>"))
    return {html.unescape(match[1]): html.unescape(match[2]) for match in attributes if match}, lines[end:]


def _timer(line: str, place: str) -> tuple[str, float, float, str]:
    """The name, calls, exclusive value and groups."""
    fields, _, groups = line.rpartition(_GROUPS) if _GROUPS in line else (line, "", "")
    name, _, numbers = fields.strip().removeprefix('"').rpartition('"')
    try:
        # TAU prints with the program's locale, which may have a decimal comma.
        calls, _, exclusive, _ = map(float, numbers.replace(",", ".").split()[:4])
    except ValueError:
        expected = 'It should read "name" calls subroutines exclusive inclusive'
        raise InputError(f"{place}: {line.strip()[:80]!r} is not a timer. {expected}.") from None
    return name, calls, exclusive, groups.strip().rstrip('"')
