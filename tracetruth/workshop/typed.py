"""Answers as people type them, and as spreadsheets then change them."""

import re
import unicodedata
from collections.abc import Collection, Iterable
from difflib import get_close_matches
from itertools import product

NOTHING = "nothing"

# Of two that match at the same place, the earlier wins.
_PROBLEMS = {
    "critical_path_suspension": r"suspen|(late|delayed|postponed) (start|chain|critical)|(starts?|started) (too )?late",
    "critical_path_imbalance": r"critical path (imbalance|is too long|too long)|long (task )?(chain|critical path)"
    r"|chain.* too long|imbalance (of|on|in) the critical path",
    "task_overhead": r"task (overhead|management|granularity)|(small|tiny|fine grained) tasks|tasks.* too small",
    "remote_memory": r"remote|numa|first touch|non ?local",
    "contention/lock": r"\block|mutex|critical section|omp critical",
    "contention/network": r"network|incast|congest|\blink",
    "contention/memory": r"memory (contention|bandwidth|bus)|contention\W+(\w+ ){0,2}memory",
    "contention": r"contention|queue?ing",
    "scalability_bug": r"scal(ability|ing) (bug|problem|issue)|does not scale|poor scal",
    "algorithm_switch": r"switch|regime",
    "serialization": r"serial|sequential|amdahl|single thread",
    "imbalance": r"imbalanc|not balanced|unbalanc|disbalanc|load balanc|uneven|more work|overload|static schedul",
    "degradation": r"degrad|ramp|trend|^step\b|\ba step\b|step (up|change|increase)|(gets?|getting) slower|slows? down",
    "variability": r"variab|erratic|burst|jitter|fluctuat",
    "delay": r"delay|stall(?!.*(remote|numa))|spike|hiccup|one off|outlier",
}
_IS_NOTHING = re.compile(
    r"((there|it|the run|everything|all)( is| are| looks|'s) )?"
    r"(nothing|none|healthy|ok|okay|fine|all (good|fine)|(just |only )?noise|no (problem|issue|cause)s?)\b"
)
_IS_NO = re.compile(r"no\b(?! (idea|clue|time))")
_DENIAL = re.compile(r"\b(no|(?<!does )not(?! balanced)) [\w ]+?(?=\bbut\b|[^\w ]|$)")
_REASON = re.compile(r"\b(because|since|so|which)\b.*")
_SPELLINGS = {name.replace("_", " "): name for name in (*_PROBLEMS, NOTHING) if "/" not in name}
_LEAST_LIKENESS = 0.8

_MONTHS = ("jan", "feb", "mar|mär|mrz", "apr", "may|mai", "jun", "jul", "aug", "sep", "oct|okt", "nov", "dec|dez")
_DAY_AND_MONTH = re.compile(r"(\d+)[-. ]+([^\W\d]{3,9})\.?|([^\W\d]{3,9})[-. ]+(\d+)")
_DATE = re.compile(r"20\d\d([-/.])(\d\d?)\1(\d\d?)( [\d:]+)?|(\d\d?)[/.](\d\d?)[/.](20)?\d\d( [\d:]+)?")
_RANGE = re.compile(r"(\d+)(?:\s*(?:-+|\.\.+|:|to|through|until)\s*(?:[a-z]+\s*)?(\d+))?")
_OPEN_END = re.compile(r"^(from|since|after|starting|>)|(\+|-|\bon|onwards?|end|last)$")
_DECIMAL = r"(?:\d+(?:[.,]\d+)?|[.,]\d+)(?:e-?\d+)?"
_SECONDS = {
    "s": 1.0,
    "ms": 1e-3,
    "msec": 1e-3,
    "us": 1e-6,
    "usec": 1e-6,
    "μs": 1e-6,
    "milli": 1e-3,
    "micro": 1e-6,
    "sec": 1.0,
}
_ARROW = re.compile(r"(<-+|-+>|=>|[→⟶➔⇒]|←|>|\bcauses\b)")
_GROWTH_WORDS = {"quadratic": 2.0, "square": 2.0, "cubic": 3.0, "cube": 3.0, "linear": 1.0}


def plain(text: str) -> str:
    """In lower case, with one sort of dash and of space."""
    text = unicodedata.normalize("NFKC", text.replace("²", "^2").replace("³", "^3")).casefold()
    return " ".join(re.sub("[\u2010-\u2015\u2212]", "-", text).split()).lstrip("'")


def is_blank(text: str) -> bool:
    return plain(text) in ("", "-", "--", "?", "n/a", "na", ".")


def problems_in(text: str) -> set[str]:
    """The kinds that an answer names, such as `imbalance`, `contention/lock` or NOTHING; several if it hedges."""
    words = re.sub(r"[_-]+", " ", plain(text))
    if _says_nothing(words):
        return {NOTHING}
    claim = _DENIAL.sub("", words)
    found = _problems(_REASON.sub("", claim)) or _problems(claim)
    if any(kind.startswith("contention/") for kind in found):
        found.discard("contention")
    return found or ({NOTHING} if _IS_NO.match(words) else set())


def _says_nothing(words: str) -> bool:
    """True of `fine` and `nothing, just jitter`, but not of `fine grained locking` or `nothing but a delay`."""
    if not _IS_NOTHING.match(words) or re.search(r"\b(or|but|except)\b", words):
        return False
    first_clause = re.split(r"[,;.(]| just | only ", words)[0]
    return _problem(_DENIAL.sub("", first_clause)) in (None, NOTHING)


def _problems(words: str) -> set[str]:
    return {kind for part in re.split(r"\bor\b|[/,;|]", words) if (kind := _problem(part.strip()))}


def _problem(words: str) -> str | None:
    """The one that is named first. What follows is an explanation, but for the resource of a contention."""
    starts = {kind: match.start() for kind, pattern in _PROBLEMS.items() if (match := re.search(pattern, words))}
    if starts:
        first = min(starts, key=starts.__getitem__)
        return next((kind for kind in starts if kind.startswith(f"{first}/")), first)
    near = (
        match for each in (words, *words.split()) for match in get_close_matches(each, _SPELLINGS, 1, _LEAST_LIKENESS)
    )
    return next((_SPELLINGS[match] for match in near), None)


def names_in(text: str, known: Iterable[str]) -> set[str]:
    """The known names in a text, in any letter case, with spaces for underscores, or slightly misspelt."""
    words = plain(text).replace("_", " ")
    spellings = {plain(name).replace("_", " "): name for name in known}
    found = set()
    for spelling in sorted(spellings, key=len, reverse=True):
        words, count = re.subn(rf"(?<!\w){re.escape(spelling)}(?!\w)", "", words)
        found |= {spellings[spelling]} if count else set()
    return found or {spellings[match] for match in get_close_matches(words, spellings, 1, _LEAST_LIKENESS)}


def members_in(text: str, count: int) -> set[int]:
    """The numbers in `Rank 3`, `3-5`, `0, 2 and 4`, `all`, `all but 3` or `from 12`, where there are `count` in all."""
    words = plain(text)
    words = _undated(re.sub(r"(?<=\S) ?\([^)]*[a-z%][^)]*\)|\.0+\b| of \d+", "", words).rstrip(". "))
    words = re.sub(r"between (\d+) and", r"\1 to", words)
    listed = set()
    for match in _RANGE.finditer(words):
        # A range far past the end is wrong, and need not be counted out.
        first, last = sorted(min(int(number[:9]), 2 * count + 1) for number in (match[1], match[2] or match[1]))
        listed |= set(range(first, last + 1))
    if re.search(r"\b(all|every\w*|each|always|whole|throughout)\b|^\*$", words):
        is_exception = re.search(r"\b(but|except)\b", words)
        if is_exception or not listed or listed == {count}:
            return set(range(count)) - (listed if is_exception else set())
    if len(listed) == 1 and _OPEN_END.search(words):
        return set(range(min(listed), count)) or listed
    return listed


def _undated(words: str) -> str:
    """A spreadsheet turns 3-5 into a date. Whichever it took for the month, the range has the same two ends."""
    if date := _DATE.fullmatch(words):
        return f"{date[2] or date[5]}-{date[3] or date[6]}"
    if date := _DAY_AND_MONTH.fullmatch(words):
        for month, spelling in enumerate(_MONTHS, 1):
            if re.match(spelling, date[2] or date[3]):
                return f"{date[1] or date[4]}-{month}"
    return words


def share_in(text: str, runtime_s: float) -> float | None:
    """The share of the runtime in `12%`, `about 12,5 %`, `80 ms`, `1/8` or `0.12`. Of `10-14%`, the middle."""
    if fraction := re.fullmatch(r"(\d{1,9}) ?/ ?([1-9]\d{0,8})", plain(text)):
        return int(fraction[1]) / int(fraction[2])
    pattern = rf"({_DECIMAL})(?:\s*%?\s*(?:-|to)\s*({_DECIMAL}))?\s*(%|per ?cent|milli|micro|[mu]?sec|[muμ]?s\b)?"
    matches = list(re.finditer(pattern, plain(text)))
    match = next((each for each in matches if each[3]), matches[0] if matches else None)
    if match is None:
        return None
    value = sum(float(number.replace(",", ".")) for number in (match[1], match[2] or match[1])) / 2
    if match[3] in _SECONDS:
        return value * _SECONDS[match[3]] / runtime_s
    # No cause that is asked for costs under 1%.
    return value / 100 if match[3] or value >= 1 else value


def times_in(text: str) -> list[float]:
    """The seconds that `412 ms` or `0,41 s` may mean. No unit, or `1,234`, gives readings a thousand times apart."""
    match = re.search(rf"((?:\d{{1,3}},(?=\d{{3}}\.))?{_DECIMAL})\s*(%|milli|micro|[mu]?sec|[muμ]?s\b)?", plain(text))
    if match is None or match[2] == "%":
        return []
    numbers = [match[1].replace(",", "" if "." in match[1] else ".")]
    if re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", match[1]):
        numbers.append(re.sub("[.,]", "", match[1]))
    return [float(number) * size for number in numbers for size in ([_SECONDS[match[2]]] if match[2] else [1, 1e-3])]


def letters_in(text: str, known: Iterable[str]) -> set[str]:
    """The choices in `B`, `fix b.`, `(B)` or `B or C`. Words after them, as in `B, a faster solver`, do not count."""
    match = re.match(
        r"\W*(?:(?:fix|option|offer)\W+)?([a-z](?:(?:\W+(?:or|and))?\W+[a-z](?! [a-z]{3}))*)\b", plain(text)
    )
    return set(re.findall(r"\b[A-Z]\b", match[1].upper())) & set(known) if match else set()


def values_in(text: str) -> list[float]:
    """The numbers in `between 800 and 1,600`, `800,1600` or `n = 1.6k`."""
    words = re.sub(r"(?<![\d.,])([1-9]\d?)[,.' ](\d{3})(?![\dk])", r"\1\2", _undated(plain(text)))
    found = re.findall(r"(\d+(?:\.\d+)?(?:e\+?\d+)?)(k\b)?", words)
    return [float(number) * (1000 if thousands else 1) for number, thousands in found]


def growth_in(text: str) -> tuple[float, bool] | None:
    """The power in `p^2`, `O(p log p)`, `p*sqrt(p)`, `1.5` or `quadratic`, and whether there is a logarithm."""
    words, logarithms = re.subn(r"log\w*?2?\s*(\(\s*[a-z]\s*\)|[a-z]\b)|logarithmic\w*", " ", plain(text))
    words, roots = re.subn(r"(sqrt|√)\s*\(?\s*[a-z]\b\)?|square root( of [a-z]\b)?", " ", words)
    for word, power in _GROWTH_WORDS.items():
        if re.search(rf"\b{word}(ally|ly|d)?\b", words):
            return power, bool(logarithms)
    exponent = rf"[({{]?\s*({_DECIMAL})(?:\s*/\s*([1-9]))?"
    words = re.sub(r"\b([np]) ?\* ?\1\b", r"\1^2", words)
    factors = re.findall(rf"(?<![a-z])[np](?![a-z])(?:\s*(?:\^|\*\*)?\s*{exponent})?", words)
    if not factors and (bare := re.fullmatch(exponent, words.strip())):
        factors = [(bare[1], bare[2])]
    powers = [float((above or "1").replace(",", ".")) / int(below or 1) for above, below in factors]
    return (max(powers, default=0.0) + roots / 2, bool(logarithms)) if powers or roots or logarithms else None


def arrows_in(text: str, known: Collection[str]) -> set[tuple[str, str]]:
    """The causes and effects in `a, b -> c; c <- d`, `a -> b -> c` or `a -> b, c -> d`."""
    arrows = set()
    for statement in re.split(r"[;\n]", text):
        parts = _ARROW.split(statement)
        sources = parts[0]
        for index in range(1, len(parts), 2):
            targets = following = parts[index + 1].strip()
            # Between two arrows, the first name ends one statement and any others begin the next.
            if index + 2 < len(parts) and len(names_in(targets, known)) > 1:
                targets, *others = re.split(r"[,\s]+", targets)
                following = " ".join(others)
            pairs = product(names_in(sources, known), names_in(targets, known))
            arrows |= {(b, a) if parts[index][0] in "<←" else (a, b) for a, b in pairs}
            sources = following
    return arrows
