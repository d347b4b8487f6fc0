"""Output is whole or absent, and text is read as people save it."""

import pytest

from tracetruth.support.errors import InputError
from tracetruth.support.output import new_file, new_folder, write_text
from tracetruth.support.text import read_json, read_text, read_toml
from tracetruth.support.wording import duration, ranges


@pytest.mark.parametrize("failure", [KeyboardInterrupt, OSError])
@pytest.mark.parametrize("open_output", [new_file, new_folder])
def test_an_interrupted_write_leaves_nothing(tmp_path, open_output, failure):
    with pytest.raises(failure), open_output(tmp_path / "out") as draft:
        (draft / "part" if draft.is_dir() else draft).write_text("half")
        raise failure
    assert not list(tmp_path.iterdir())


def test_a_file_is_replaced_only_by_force(tmp_path):
    write_text(tmp_path / "a", "old")
    with pytest.raises(InputError, match="--force"):
        write_text(tmp_path / "a", "new")
    assert (tmp_path / "a").read_text() == "old"
    write_text(tmp_path / "a", "new", force=True)
    assert (tmp_path / "a").read_text() == "new"


def test_force_leaves_a_folders_other_files_alone(tmp_path):
    (tmp_path / "notes").write_text("mine")
    (tmp_path / "result").write_text("old")
    with new_folder(tmp_path, force=True) as draft:
        (draft / "result").write_text("new")
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"notes": "mine", "result": "new"}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_text_reads_the_same_in_any_usual_encoding(tmp_path, encoding):
    (tmp_path / "file").write_bytes("größe\r\n2\r\n".encode(encoding))
    assert read_text(tmp_path / "file") == "größe\n2\n"


def test_toml_may_be_pasted_from_a_page_and_valid_toml_is_left_alone(tmp_path):
    (tmp_path / "pasted").write_text("```toml\nname\u00a0= \u201chalo\u201d\n```\n", encoding="utf-8")
    (tmp_path / "valid").write_text('name = "a\u00a0\u201cb\u201d"', encoding="utf-8")
    assert read_toml(tmp_path / "pasted") == {"name": "halo"}
    assert read_toml(tmp_path / "valid") == {"name": "a\u00a0\u201cb\u201d"}


def test_numbers_read_well():
    assert ranges([7, 0, 2, 1, 3]) == "0-3, 7"
    assert [duration(seconds) for seconds in (0.0412, 1.5, 250e-6, 0)] == ["41.2 ms", "1.5 s", "250 us", "0 s"]


@pytest.mark.parametrize(
    ("read", "text"),
    [
        (read_toml, "a" + ".a" * 100_000 + " = 1"),
        (read_toml, "[a" + ' . "b.c"' * 2000 + "]"),
        (read_toml, "[a" + ".a" * 70 + "]\nb" + ".b" * 70 + " = 1"),
        (read_toml, "a = " + "{a = " * 150 + "1" + "}" * 150),
        (read_toml, "a = " + "[" * 5000 + "]" * 5000),
        (read_json, "[" * 500 + "]" * 500),
        (read_json, '{"a":' * 100_000),
    ],
    ids=range(7),
)
def test_deep_nesting_is_refused(tmp_path, read, text):
    (tmp_path / "file").write_text(text)
    with pytest.raises(InputError, match="more than 100 deep"):
        read(tmp_path / "file")
