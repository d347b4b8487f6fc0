import contextlib
import math
import warnings

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tracetruth.data.experiment import Experiment
from tracetruth.formats.registry import read, write
from tracetruth.formats.tables import column_names, find_column, read_cells, read_table, require_numbers, table_text
from tracetruth.support.errors import InputError, TracetruthWarning

PLAIN = "n,type,seconds\n1200,small,0.5\n30,wide,1234.25\n"
EXPECTED = {"n": [1200, 30], "type": ["small", "wide"], "seconds": [0.5, 1234.25]}


@pytest.fixture
def saved(tmp_path):
    def save(text, encoding="utf-8"):
        (tmp_path / "t.csv").write_bytes(text.encode(encoding))
        return tmp_path / "t.csv"

    return save


@pytest.mark.parametrize(
    "text",
    [
        PLAIN,
        "\ufeff" + PLAIN.replace("\n", "\r\n"),
        PLAIN.replace("\n", "\r"),
        PLAIN.replace(",", "\t"),
        PLAIN.replace(",", "   "),
        "# " + PLAIN.replace(",", " "),
        PLAIN.replace(",", " , "),
        PLAIN.replace("\n", ",\n") + ",,,\n  \n",
        "sep=;\n" + PLAIN.replace(",", ";"),
        "Sort times, March\n\n" + PLAIN,
        "Sort times,,\n,,\n" + PLAIN,
        "# one, two, three\n" + PLAIN,
        "```csv\n" + PLAIN + "```\n",
        "n,type,seconds\n1200,small,0.5\nn,type,seconds\n30,wide,1234.25",
        "n;type;seconds\n1.200;small;0,5\n30;wide;1.234,25\n",
        "n;type;seconds\n1\u00a0200;small;5E-1\n30;wide;1\u202f234,25\n",
        'n,type,seconds\n"1,200",small,50%\n30,wide,"1,234.25"\n',
        "| n | type | seconds |\n|---|---|---|\n| 1200 | small | 0.5 |\n| 30 | wide | 1234.25 |\n",
    ],
)
def test_the_same_table_however_it_was_saved(saved, text):
    assert read_table(saved(text)).to_dict("list") == EXPECTED
    assert column_names(saved(text)) == list(EXPECTED)


def test_utf_16_and_windows_text(saved):
    assert read_table(saved(PLAIN, "utf-16")).to_dict("list") == EXPECTED
    assert read_table(saved("a,b\n1,Größe\n", "cp1252"))["b"].tolist() == ["Größe"]


def test_the_index_is_the_line_number(saved):
    assert read_table(saved('Title\n\na,b\n1,"x\ny"\n\n2,z\n')).index.tolist() == [4, 7]


def test_export_details_as_wide_as_the_table_are_skipped(saved):
    assert read_table(saved("Exported,Monday\n\np,time\n1,2\n2,3\n")).columns.tolist() == ["p", "time"]


def test_missing_marks_count_among_numbers_only(saved):
    table = read_table(saved("a,b\n1,none\nn/a,NA\n#DIV/0!,all\n"))
    assert [math.isnan(value) for value in table["a"]] == [False, True, True]
    assert table["b"].tolist() == ["none", "NA", "all"]


def test_a_setting_may_mix_numbers_and_words(saved):
    assert set(read_table(saved("chunk,t\n" + "1,1\n2,1\n4,1\n8,1\nauto,1\n" * 3))["chunk"]) == {*"1248", "auto"}


@pytest.mark.parametrize("rows", [1, 2, 20])
def test_names_of_several_words_between_wide_gaps(saved, rows):
    text = (
        "\n# OSU MPI Latency Test v7.3\n# Datatype: MPI_CHAR.\n# Size       Avg Latency(us)\n" + "1     0.25\n" * rows
    )
    assert read_table(saved(text), expected=["size"]).columns.tolist() == ["Size", "Avg Latency(us)"]
    assert read_table(saved(text)).columns.tolist() == ["Size", "Avg Latency(us)"]


def test_one_column(saved):
    assert read_table(saved("time\n1,5\n2,25\n"))["time"].tolist() == [1.5, 2.25]
    assert read_cells(saved("Full name\nAda Lovelace\nAlan Turing\n")).shape == (2, 1)
    assert read_cells(saved("name\nLovelace, Ada\nTuring, Alan\n"), expected=["name"]).shape == (2, 1)


def test_columns_without_a_name_are_numbered(saved):
    assert read_table(saved("1,2\n3,4\n")).to_dict("list") == {"column 1": [1, 3], "column 2": [2, 4]}
    assert read_table(saved(",a\n0,5\n1,6\n")).columns.tolist() == ["column 1", "a"]


def test_a_row_of_units_is_set_aside(saved):
    with pytest.warns(TracetruthWarning, match="line 2"):
        table = read_table(saved("n,time\n-,[ms]\n1,2.5\n"))
    assert (table["time"].tolist(), table.attrs["units"]) == ([2.5], {"time": "ms"})


def test_text_can_stay_text(saved):
    path = saved("id,score,note\n007,1\n")
    assert read_cells(path).iloc[0].tolist() == ["007", "1", ""]
    assert read_table(path, text=["ID"]).iloc[0].tolist()[:2] == ["007", 1]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ('{\n  "a": 1,\n  "b": 2\n}', "is JSON"),
        ("a\tb\n1\t1,234\n", "line 2: '1,234'.*thousands"),
        ("a;b\n1;1,5\n2;2.5\n", "both a decimal point .line 3.*comma .line 2"),
        ("a,b\n1,1\n2,2\n3,3\n4,about 4\n", "line 5: 'about 4' is not a number"),
        ("a,b\n1,2\n3,4,5\n6,7\n8,9\n", "line 3: there are 3 values for 2 columns"),
        ("a,a\n1,2\n", "two columns named 'a'"),
        ('a,b\n1,"x\n2,y\n', "line 2: a quotation mark"),
        ("a,b\n" + "1,2\n" * 30 + "1", "line 32.*cut off"),
    ],
)
def test_a_fault_is_named(saved, text, message):
    with pytest.raises(InputError, match=message):
        read_table(saved(text))


def test_a_needed_number_that_is_missing_is_named(saved):
    with pytest.raises(InputError, match="line 3: the column 'b' needs a number"):
        require_numbers(read_table(saved("a,b\n1,2\n3,\n")), "b", "t.csv")


def test_columns_are_found_in_any_case_and_spacing():
    assert find_column(["Call Path", "Value"], "region", "call_path") == "Call Path"
    assert find_column(["N", "n"], "n") == "n"
    assert find_column(["a"], "b") is None


def test_formulas_are_written_as_text_and_read_back(saved):
    frame = pd.DataFrame({"=name": ["=1+1", "'=quoted", "-x", "it's"], "value": [-1.5, 0.1, 1e-30, math.nan]})
    assert table_text(frame) == "'=name,value\n'=1+1,-1.5\n''=quoted,0.1\n'-x,1e-30\nit's,\n"
    pd.testing.assert_frame_equal(read_table(saved(table_text(frame))).reset_index(drop=True), frame)


def test_an_experiment_keeps_its_knobs(tmp_path):
    write(Experiment(pd.DataFrame(EXPECTED), ("n", "type")), tmp_path / "out")
    experiment = read(tmp_path / "out")
    assert (experiment.table.to_dict("list"), experiment.knobs) == (EXPECTED, ("n", "type"))


@settings(max_examples=150)
@given(st.lists(st.sampled_from([*',;\t\n\n"#|. -%a1', "234", "sep=", "e9999", "s"]), max_size=25).map("".join))
def test_any_text_gives_a_table_or_a_message(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "fuzz.csv"
    path.write_text(text)
    assert isinstance(column_names(path), list)
    with contextlib.suppress(InputError), warnings.catch_warnings(action="ignore", category=TracetruthWarning):
        assert read_table(path).index.is_monotonic_increasing
