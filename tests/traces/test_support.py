import numpy as np
import pytest
from pydantic import Field

from tracetruth.support.assignments import assignment, assignments
from tracetruth.support.errors import InputError
from tracetruth.support.runs import best_run, best_runs, runs
from tracetruth.support.text import Settings, first_text, validate


def test_an_assignment_splits_at_its_first_or_last_sign():
    assert assignment(" note = a=b ", "KEY=VALUE") == ("note", "a=b")
    assert assignment("operator==2", "REGION=FACTOR", at_last=True) == ("operator=", "2")


@pytest.mark.parametrize("text", ["", "ranks", "ranks=", " =4"])
def test_an_assignment_needs_both_sides(text):
    with pytest.raises(InputError, match="Expected KEY=VALUE, not"):
        assignment(text, "KEY=VALUE")


@pytest.mark.parametrize("text", ["p=4,n=1e6", "p = 4 ; n = 1e6", " p=4 n=1e6 ", "p = 4  n = 1e6"])
def test_assignments_take_any_usual_separator(text):
    assert assignments(text, "") == {"p": "4", "n": "1e6"}


def test_names_and_values_may_hold_spaces_and_values_commas():
    expected = {"cache size": "1,5", "type": "long int", "2d": "yes"}
    assert assignments("cache size=1,5, type=long int,2d=yes", "") == expected


def test_runs_break_at_gaps():
    positions = np.array([1, 2, 4, 9])
    assert [run.tolist() for run in runs(positions)] == [[1, 2], [4], [9]]
    assert [run.tolist() for run in runs(positions, 2)] == [[1, 2, 4], [9]]
    assert runs(positions[:0]) == []


def test_the_best_run_spans_a_dip_that_pays_and_no_ends_that_add_nothing():
    assert best_run(np.array([1, -1, 0, 3, -1, 2, 0, -5, 1])) == (3, 5, 4)
    found = best_runs(np.array([[-3, -1, -2], [1, 1, -1]]))
    assert [each.tolist() for each in found] == [[1, 0], [1, 1], [-1, 2]]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("size", range(20, 30))
def test_the_start_of_a_file_is_read_right_wherever_the_cut_falls(tmp_path, encoding, size):
    (tmp_path / "a.csv").write_text("µs,time,€" * 9, encoding=encoding)
    assert first_text(tmp_path / "a.csv", size=size).startswith("µs,ti")


def test_a_list_whose_only_item_is_wrong_is_not_called_too_short():
    class Sweep(Settings):
        sizes: tuple[int, ...] = Field(min_length=1)

    with pytest.raises(InputError, match=r"sizes\[0\]: .* not 'many'\.$"):
        validate(Sweep, {"sizes": ["many"]}, "sweep.toml")
    with pytest.raises(InputError, match="at least 1 item"):
        validate(Sweep, {"sizes": []}, "sweep.toml")
