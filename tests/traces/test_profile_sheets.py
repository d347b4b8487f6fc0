import pytest

from tracetruth.formats.registry import read
from tracetruth.support.errors import InputError, TracetruthWarning


def sheet(tmp_path, *rows, header="callpath,rank,time"):
    (tmp_path / "p.csv").write_text("\n".join([header, *rows]))
    return read(tmp_path / "p.csv", format="profile-csv")


def test_a_last_row_of_sums_is_no_region_but_a_timer_of_that_name_is(tmp_path):
    with pytest.warns(TracetruthWarning, match="line 4: left out"):
        assert sheet(tmp_path, "solve,0,1.5", "solve,1,2", "Total,1,3.5").region_names == ("solve",)
    assert sheet(tmp_path, "solve,0,1.5", "solve,1,2", "Total,1,0.1").region_names == ("solve", "Total")


def test_an_empty_cell_is_zero_and_a_failed_formula_is_refused(tmp_path):
    assert sheet(tmp_path, "solve,0,", "solve,1,2.5").metric("time").tolist() == [[0, 2.5]]
    with pytest.raises(InputError, match=r"line 2: the column 'time' has '#DIV/0!'"):
        sheet(tmp_path, "solve,0,#DIV/0!", "solve,1,2.5")


def test_a_sheet_without_values_is_refused(tmp_path):
    with pytest.raises(InputError, match="no column of values"):
        sheet(tmp_path, "solve,0", header="callpath,rank")
