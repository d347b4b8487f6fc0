import pytest
from profiles_helpers import cells, make_profile, row

from tracetruth.data.profile_edits import with_callpaths
from tracetruth.formats.registry import read, write
from tracetruth.support.errors import InputError


def read_csv(folder, text):
    (folder / "typed.csv").write_bytes(text.encode())
    return read(folder / "typed.csv")


def test_a_round_trip_keeps_slashes_and_formulas_in_names(tmp_path):
    profile = make_profile({"a": [1, 2], "b": [0, 0.1]}, PAPI_TOT_INS={"b": 7})
    profile = with_callpaths(profile, [("=main",), ("=main", "operator/")])
    write(profile, tmp_path, format="profile-csv")
    assert "'=main" in (tmp_path / "profile.csv").read_text()
    again = read(tmp_path)
    assert (again.callpaths, cells(again), again.units) == (profile.callpaths, cells(profile), {"time": "s"})


def test_a_table_as_a_spreadsheet_saves_it(tmp_path):
    text = "\ufeffMy run;;;\r\n\r\nMetric; Call Path ;RANK;Value\r\n"
    text += "Time;main/solve;1;2,5\r\n\r\ntime; main / solve;0;1,25\r\n"
    assert row(read_csv(tmp_path, text), "main/solve") == [1.25, 2.5]


def test_a_column_for_each_metric(tmp_path):
    profile = read_csv(tmp_path, "region,thread,time,PAPI_TOT_INS\nsolve,0,1.5,10\nsolve,1,2.5,\n")
    assert (row(profile, "solve"), row(profile, "solve", "PAPI_TOT_INS")) == ([1.5, 2.5], [10, 0])


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("time,a,0,1\ntime,a,0,2", "line 3: .* already have a value"),
        ("time,a,-1,1", "line 2: a rank is a whole number"),
        ("time,a,0,", "line 2: .* needs a number"),
        ("time,,0,1", "line 2: the column 'callpath' is empty"),
        ("time,a,1e15,1", "TRACETRUTH_MAX_RANKS"),
    ],
)
def test_mistakes_are_named(tmp_path, rows, message):
    with pytest.raises(InputError, match=message):
        read_csv(tmp_path, f"metric,callpath,rank,value\n{rows}\n")
