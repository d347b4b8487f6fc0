"""The manual's examples run, in order, in one empty folder per page, and its links lead somewhere."""

import io
import re
import shlex
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.M | re.S)
FILE = re.compile(r"# file: (\S+)\n")


def run_command(line, cli, monkeypatch):
    """A `tracetruth` command, perhaps piped into others or into a file."""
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


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_run(page, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    for folder in ("examples", "scenarios"):
        (tmp_path / folder).symlink_to(ROOT / folder)
    names = {"__name__": "example"}
    for language, text in BLOCK.findall(page.read_text(encoding="utf-8")):
        if file := FILE.match(text):
            Path(file[1]).write_text(text[file.end() :], encoding="utf-8")
        elif language == "python":
            exec(compile(text, page.name, "exec"), names)
        elif language == "console":
            for line in re.findall(r"^\$ (tracetruth .*)", text.replace("\\\n", " "), re.M):
                run_command(line, cli, monkeypatch)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", BLOCK.sub("", page.read_text("utf-8"))):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w\- ]", "", each).lower().replace(" ", "-") for each in headings], anchor
