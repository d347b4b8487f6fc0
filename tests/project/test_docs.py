"""The examples in the manual and in the docstrings run and print what they show, and the manual's links lead somewhere.

A page's blocks run in order, in one empty folder:

- A block that starts with `# file: NAME` is written to that file.
- In a `console` block each `$ tracetruth ...` is run, and the lines below it, if any, are its standard output.
- A `python` block is run. A `pycon` block, like a docstring, is a doctest.
- A `text` block straight after a `console` or `python` block is an excerpt of what that prints.

In output, spacing and the length of a rule do not count, and `...` stands for anything. A duration such as `252 ms`
may be off by 5%. One that is marked `~3 s` depends on the machine, and may be any.
"""

import doctest
import inspect
import io
import math
import re
import shlex
import sys
from pathlib import Path

import pytest

import tracetruth

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```(?:\s*^```text\n(?!# file:)(.*?)^```)?", re.M | re.S)
FILE = re.compile(r"# file: (\S+)\n")
COMMAND = re.compile(r"^\$ (tracetruth .*)\n((?:(?!\$ ).*\n)*)", re.M)
SECONDS_IN = {"ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1.0}
DURATION = rf"(?<![\w.,])\d+(?:\.\d+)? (?:{'|'.join(SECONDS_IN)})\b"


def shows(shown, printed):
    """Whether `printed` is the output that an example shows."""
    shown, printed = (" ".join(re.sub("─+", "─", text).split()) for text in (shown, printed))
    pattern, durations = "", []
    for part in re.split(rf"( ?\.\.\. ?|~?{DURATION})", shown):
        if part.strip() == "...":
            pattern += ".*?"
        elif re.fullmatch(f"~?{DURATION}", part):
            pattern += f"({DURATION})"
            durations.append(part)
        else:
            pattern += re.escape(part)
    match = re.fullmatch(pattern, printed)
    return bool(match) and all(map(is_about, durations, match.groups()))


def is_about(shown, printed):
    def seconds(duration):
        number, unit = duration.split()
        return float(number) * SECONDS_IN[unit]

    return shown.startswith("~") or math.isclose(seconds(shown), seconds(printed), rel_tol=0.05)


def check(shown, printed, example):
    assert not shown.strip() or shows(shown, printed), f"{example}\nshows:\n{shown}\nbut prints:\n{printed}"


class Checker(doctest.OutputChecker):
    def check_output(self, want, got, optionflags):
        return shows(want.replace("<BLANKLINE>", ""), got)


def run_doctest(text, names, source):
    test, report = doctest.DocTestParser().get_doctest(text, names, source, None, 0), []
    outcome = doctest.DocTestRunner(Checker(), verbose=False).run(test, out=report.append, clear_globs=False)
    assert not outcome.failed, "".join(report)
    names.update(test.globs)


def run_command(line, cli, monkeypatch):
    """The output of a `tracetruth` command, perhaps piped into others or into a file."""
    words = shlex.split(line, comments=True)
    target = words.pop() if words[-2:-1] == [">"] else None
    words, output = words[:-1] if target else words, ""
    while words[:1] == ["tracetruth"]:
        end = words.index("|") if "|" in words else len(words)
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(output.encode())))
        outcome = cli(*words[1:end])
        assert outcome.code == (1 if "exits 1" in line else 0), f"{line}\n{outcome.err}"
        words, output = words[end + 1 :], outcome.out
    if target:
        Path(target).write_text(output, encoding="utf-8")
    return output


@pytest.fixture
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    return tmp_path


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_print_what_they_show(page, cli, capsys, empty_folder, monkeypatch):
    for folder in ("examples", "scenarios"):
        (empty_folder / folder).symlink_to(ROOT / folder)
    names = {"__name__": "example"}
    for language, text, shown_after in BLOCK.findall(page.read_text(encoding="utf-8")):
        if file := FILE.match(text):
            Path(file[1]).write_text(text[file.end() :], encoding="utf-8")
        elif language == "pycon":
            run_doctest(text, names, page.name)
        elif language == "python":
            exec(compile(text, page.name, "exec"), names)
            check(f"... {shown_after} ...", capsys.readouterr().out, text)
        elif language == "console":
            printed = ""
            for line, shown in COMMAND.findall(text.replace("\\\n", " ")):
                printed += (output := run_command(line, cli, monkeypatch))
                check(shown, output, line)
            check(f"... {shown_after} ...", printed, text)


def public_examples(module=tracetruth, prefix=""):
    for name in module.__all__:
        value = getattr(module, name)
        if inspect.ismodule(value):
            yield from public_examples(value, f"{name}.")
        elif inspect.isfunction(value) or inspect.isclass(value):
            docstrings = doctest.DocTestFinder().find(value, prefix + name)
            yield from (pytest.param(module, one.docstring, id=one.name) for one in docstrings if one.examples)


@pytest.mark.parametrize(("module", "docstring"), list(public_examples()))
def test_the_docstrings_print_what_they_show(module, docstring, empty_folder):
    """An example may use `tracetruth`, and the public names beside its own, without importing them."""
    names = {name: getattr(module, name) for name in module.__all__}
    run_doctest(docstring, {"__name__": "example", "tracetruth": tracetruth, **names}, module.__name__)


@pytest.mark.parametrize(
    ("shown", "printed", "is_same"),
    [
        ("rank  3\n────\n252 ms", "rank 3\n──\n260 ms\n", True),
        ("rank 3, 252 ms", "rank 4, 252 ms", False),
        ("252 ms", "280 ms", False),
        ("990 ms", "1.01 s", True),
        ("took ~3 s", "took 412 ms", True),
        ("first\n...\nlast", "first\nlast", True),
        ("first\n...", "other\nfirst", False),
        ("first", "first\nmore", False),
    ],
)
def test_output_is_compared(shown, printed, is_same):
    assert shows(shown, printed) == is_same


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", BLOCK.sub("", page.read_text("utf-8"))):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w\- ]", "", each).lower().replace(" ", "-") for each in headings], anchor
