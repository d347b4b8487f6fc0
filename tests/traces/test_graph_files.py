import pytest

from tracetruth.formats.graphs import read_graph
from tracetruth.support.errors import InputError


@pytest.mark.parametrize("arrow", [">", "<->", "o->"])
def test_a_line_with_an_unknown_arrow_is_refused_not_skipped(tmp_path, arrow):
    (tmp_path / "g").write_text(f"a -> b\nn {arrow} seconds\n")
    with pytest.raises(InputError, match=f"line 2: '{arrow}' is not an arrow"):
        read_graph(tmp_path / "g")


def test_a_quoted_name_may_hold_any_sign(tmp_path):
    (tmp_path / "g").write_text('"n > 5" -> seconds\n')
    assert read_graph(tmp_path / "g").variables == ("n > 5", "seconds")


def test_arrows_as_word_processors_change_them(tmp_path):
    (tmp_path / "g").write_text("My graph\na => c\nb \u2013> c\nd ← c\n", encoding="utf-8")
    assert list(map(str, read_graph(tmp_path / "g").edges)) == ["a -> c", "b -> c", "c -> d"]
