"""What a table leaves open is settled from its values, or refused with the line."""

import pytest

from tracetruth import analyze, read
from tracetruth.formats.series import reading
from tracetruth.formats.tables import parse_table
from tracetruth.scaling import fit_models, rank_callpaths, read_measurements
from tracetruth.support.errors import InputError, TracetruthWarning


@pytest.fixture
def saved(tmp_path):
    def save(text):
        (tmp_path / "t.csv").write_text(text)
        return tmp_path / "t.csv"

    return save


def column(name, cells, separator):
    text = "".join(f"{row}{separator}{cell}\n" for row, cell in zip("abcdefgh", [name, *cells.split()], strict=False))
    return parse_table(text, "t.csv")[name].tolist()


@pytest.mark.parametrize(
    ("name", "cells", "separator", "expected"),
    [
        ("time", "250 500 1.000 2.000", ";", [250, 500, 1000, 2000]),
        ("time", "4.100 2.050 1.025 513", "\t", [4100, 2050, 1025, 513]),
        ("time", "250 500 1,000 2,000", "\t", [250, 500, 1000, 2000]),
        ("time", '500 "1,000" "2,000"', ",", [500, 1000, 2000]),
        ("ranks", "1.024 2.048", "\t", [1024, 2048]),
        ("ranks", "1.000 2.000", ",", [1, 2]),
        ("time", "1,234 2,345", ";", [1.234, 2.345]),
        ("time", "1.500 2 2.250", ",", [1.5, 2, 2.25]),
        ("time", "1.500 2500", ";", [1.5, 2500]),
        ("time", "1.234e3 2.345e3", ";", [1234, 2345]),
    ],
)
def test_a_number_with_three_last_digits_is_settled(name, cells, separator, expected):
    assert column(name, cells, separator) == expected


@pytest.mark.parametrize(
    ("cells", "separator"),
    [("1.000 2.000", ";"), ("1.000 500 250", ","), ("1,000 500 250", ";"), ("1.234 5 6", ";"), ("1.234 1,234", ";")],
)
def test_or_refused(cells, separator):
    with pytest.raises(InputError, match=r"line 2: '1.*thousands separator. Write 1\d{3} or 1\.\d{3}0"):
        column("time", cells, separator)


SWEEP = "region,ranks,time\n" + "".join(f"solve,{p},{2.5 * p}\nhalo,{p},{p / 8 + 1}\n" for p in (2, 4, 8, 16))
BY_REGION = "region,ranks,time\na,2,1\na,4,2\n{}\nb,2,5\nb,4,7\n{}\n"


@pytest.mark.parametrize(
    "text",
    [
        SWEEP + "Total,60,82.75\n",
        SWEEP + "TOTAL:,,82.8\n",
        SWEEP + ",Sum,82.75\n",
        SWEEP + ",,82.75\n",
        SWEEP + "Gesamt,60,82.75\n",
        SWEEP + "Average,7.5,10.34\nMax,16,40\n",
        SWEEP.replace("time\n", "time\nTotal,60,82.75\n"),
        (SWEEP + "Total,60,82.75\n").replace(",", ";").replace(".", ","),
        BY_REGION.format("a Total,,3", "b Total,,12\nGrand Total,,15"),
        BY_REGION.format("a,Total,3", "b,Total,12"),
    ],
)
def test_a_row_of_totals_is_no_call_path(saved, text):
    with pytest.warns(TracetruthWarning, match="summary of other rows"):
        measurements = read_measurements(saved(text))
    assert len(measurements.series) == 2 and measurements.points.max() <= 16


def test_a_total_that_is_no_sum_is_refused(saved):
    with pytest.raises(InputError, match="line 10: 'Total' is not the sum"):
        read_measurements(saved(SWEEP + "Total,60,70\n"))


def test_rows_that_only_look_like_sums_stay(saved):
    assert (
        read_measurements(saved("p,time\n" + "".join(f"{p},{2 * p}\n" for p in (1, 2, 3, 4, 5, 15)))).points.max() == 15
    )
    assert len(read_measurements(saved(SWEEP.replace("halo", "sum"))).series) == 2


def test_a_total_at_every_scale_is_modelled_and_not_counted_twice(saved):
    rows = "".join(f"solve,{p},{3 * p}\nhalo,{p},{p}\ntotal,{p},{4 * p}\n" for p in (2, 4, 8, 16, 32))
    shares = {cost.model.callpath: cost.share for cost in rank_callpaths(fit_models(saved("region,p,time\n" + rows)))}
    assert shares == pytest.approx({"total": 1, "solve": 0.75, "halo": 0.25}, rel=1e-3)


def log(*attempts, header="step,solve_s", row="{step},{value}"):
    """Each attempt takes as many seconds a step as its number, from 1."""
    rows = (row.format(step=step, value=value) for value, steps in enumerate(attempts, 1) for step in steps)
    return "\n".join([header, *rows, ""])


@pytest.mark.parametrize(
    ("attempts", "expected"),
    [([range(5), range(3, 7)], [1, 1, 1, 2, 2, 2, 2]), ([range(5), range(2, 4), range(2, 6)], [1, 1, 3, 3, 3, 3])],
)
def test_after_a_restart_the_later_rows_count(saved, attempts, expected):
    with pytest.warns(TracetruthWarning, match="restart"):
        assert read(saved(log(*attempts))).values["time"].ravel().tolist() == expected


@pytest.mark.filterwarnings("ignore:.*restart")
def test_also_where_a_large_file_is_read_in_parts(saved, monkeypatch):
    for name, value in {"LARGE_BYTES": 0, "_SAMPLE_BYTES": 40, "_CELLS_AT_A_TIME": 40}.items():
        monkeypatch.setattr(reading, name, value)
    profile = reading.read_large(saved(log(range(20), range(15, 30))))
    assert profile.values["time"].ravel().tolist() == [1] * 15 + [2] * 15


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (log(range(9), range(9)), "line 11: .* iterations 0-8"),
        (log(range(5), range(4, 9)), "line 7: .* iterations 4"),
        (log(sorted([*range(20), 7, 8, 9])), "iterations 7-9"),
        (log(range(9), range(3, 5)), "iterations 3-4"),
        (log(range(1, 9), header="step,solve", row="{step},{step}.5\n{step},{step}.5"), "logged twice"),
        (log(range(9), header="step,host,solve", row="{step},a,1\n{step},b,2"), "'host' tells them apart"),
        (log(range(9), header="step,solve_s,solve_ms", row="{step},1,1000"), "only in its unit"),
    ],
    ids=range(7),
)
def test_other_repeated_iterations_are_refused(saved, text, message):
    with pytest.raises(InputError, match=message):
        read(saved(text))


def test_several_calls_in_every_iteration_are_summed(saved):
    assert read(saved(log(range(3), row="{step},1\n{step},2.5"))).values["time"].ravel().tolist() == [3.5] * 3


@pytest.mark.parametrize(
    ("header", "region", "unit_s"),
    [
        ("min,max,avg", "iteration", 1),
        ("Min (ms),Max (ms),Mean (ms)", "iteration", 1e-3),
        ("time (min),time (max),time (avg)", "iteration", 1),
        ("t_min,t_max,stddev", "iteration", 1),
        ("solve_min_ms,solve_max_ms,solve_avg_ms", "solve", 1e-3),
        ("min_solve,max_solve,avg_solve", "solve", 1),
    ],
)
def test_statistics_of_one_time_are_one_region(saved, header, region, unit_s):
    rows = "".join(f"{step},1,{3 if step < 20 else 5},{2 if step < 20 else 3}\n" for step in range(40))
    (finding,) = analyze(saved(f"step,{header}\n{rows}"))
    assert (finding.region, finding.iterations) == (region, (20, 39))
    assert finding.impact_s == pytest.approx(40 * unit_s)


def test_statistics_beside_a_region_and_regions_named_like_them(saved):
    profile = read(saved("step,region,min,max,avg\n0,a,1,3,2\n1,a,1,4,2\n"))
    assert {name: values.ravel().tolist() for name, values in profile.values.items()} == {
        "time": [3, 4],
        "avg": [2, 2],
        "min": [1, 1],
    }
    assert read(saved("step,min,max\n0,2,1\n1,1,2\n")).regions == ("min", "max")


@pytest.mark.parametrize("text", [",\t", "\t,\n", ";,\n,;", ", ,\t,"])
def test_a_file_of_separators_is_bad_input(cli, saved, text):
    assert [cli(command, saved(text)).code for command in ("analyze", "model", "causal", "dynamics")] == [2] * 4


@pytest.mark.parametrize(
    ("text", "message"), [("", "is empty"), ("p,time,bytes\n2,1 ms,8\n4,2 ms,16\n", "line 2: '1 ms' .* has its unit")]
)
def test_a_sweep_without_usable_times_is_refused_with_the_cause(saved, caplog, text, message):
    with pytest.raises(InputError, match=message):
        read_measurements(saved(text))
    assert not caplog.records


def test_a_stray_spelling_splits_no_series(saved):
    lines = (
        f'{{"params": {{"p": {p}}}, "metric": "{"time" if p > 1 else "TIME"}", "value": 1}}\n' for p in range(1, 9)
    )
    with pytest.warns(TracetruthWarning, match="'TIME' is read as 'time'"):
        assert len(read_measurements(saved("".join(lines))).series) == 1
