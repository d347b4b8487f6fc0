"""TAU's XML profiles: `tauprofile.xml`, which holds all ranks, and a `snapshot.NODE.CONTEXT.THREAD` for each thread.

Both are a series of `<profile_xml>` blocks. Each snapshot of a thread includes those before it, so the last one counts.
"""

import re
from collections import ChainMap, defaultdict
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from tracetruth.formats.profiles.profile_parts import GZIP_MAGIC, inflate, xml_safe
from tracetruth.formats.profiles.tau.timers import Thread, Timers
from tracetruth.support.errors import InputError
from tracetruth.support.limits import RANKS
from tracetruth.support.text import decode, first_text

_FILE_NAME = re.compile(r"tauprofile\.xml(\.gz)?|snapshot\.-?\d+\.\d+\.\d+")
_DECLARATION = re.compile(r"\A\s*<\?xml[^>]*>")
_ALL_THREADS = "*"


def xml_files(path: Path) -> list[Path]:
    """Those in a folder, or in the folder `tau` that Score-P makes there; or the one that `path` is."""
    if not path.is_dir():
        return [path] if _FILE_NAME.fullmatch(path.name) or "<profile_xml>" in first_text(path, 256) else []
    files = sorted(file for file in (*path.iterdir(), *path.glob("tau/*")) if _FILE_NAME.fullmatch(file.name))
    return [file for file in files if file.name.startswith("tauprofile")][:1] or files


def read_xml_profiles(files: list[Path], source: str) -> Timers:
    RANKS.check(len(files), source)
    timers = Timers()
    for file in files:
        raw = file.read_bytes()
        text = xml_safe(decode(inflate(raw, str(file)) if raw.startswith(GZIP_MAGIC) else raw))
        try:
            _read_blocks(ElementTree.fromstring(f"<all>{_DECLARATION.sub('', text)}</all>"), timers)
        except (ElementTree.ParseError, ValueError, LookupError) as error:
            raise InputError(f"{file} is cut off or damaged: {error}. Copy or write it again.") from error
    timers.check_metrics(source)
    return timers


def _read_blocks(root: Element, timers: Timers) -> None:
    threads: dict[str, Thread] = {}
    metadata: defaultdict[str, dict[str, str]] = defaultdict(dict)
    for element in root.iter("thread"):
        node, context, number = (int(element.attrib[key]) for key in ("node", "context", "thread"))
        threads[element.attrib["id"]] = node, context, number
        pairs = ((each.findtext("name", ""), each.findtext("value", "")) for each in element.iter("attribute"))
        metadata[element.attrib["id"]].update(pairs)
    for key, thread in threads.items():
        timers.add_metadata(thread, metadata[key])

    defined: defaultdict[str, dict[tuple[str, str], Element]] = defaultdict(dict)
    for block in root.iter("definitions"):
        defined[block.attrib["thread"]] |= {(each.tag, each.get("id", "")): each for each in block}
    timers.user_events |= {each.findtext("name", "") for each in root.iter("userevent")}
    for key, profile in {each.attrib["thread"]: each for each in root.iter("profile")}.items():
        for table in profile.iter("interval_data"):
            _read_table(table, threads[key], ChainMap(defined[key], defined[_ALL_THREADS]), timers)


def _read_table(table: Element, thread: Thread, defined: ChainMap[tuple[str, str], Element], timers: Timers) -> None:
    """Each row: the timer, its calls, its callees' calls, then exclusive and inclusive for each metric."""
    metrics = [defined["metric", each].findtext("name", "").strip() for each in table.attrib["metrics"].split()]
    calls = timers.calls.setdefault(thread, {})
    columns = [timers.values.setdefault(metric, {}).setdefault(thread, {}) for metric in metrics]
    # TAU prints with the program's locale, which may have a decimal comma.
    for row in filter(None, map(str.split, (table.text or "").replace(",", ".").splitlines())):
        event = defined["event", row[0]]
        name = event.findtext("name", "").strip()
        timers.groups.setdefault(name, {group.strip() for group in event.findtext("group", "").split("|")})
        for values, cell in zip([calls, *columns], [row[1], *row[3::2]], strict=True):
            values[name] = values.get(name, 0.0) + float(cell)
