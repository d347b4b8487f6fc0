import io
import json
import threading
import time
import tracemalloc

import numpy as np
import pytest
from dynamics_helpers import erratic, profile_of, ramp, steady, summary

from tracetruth.analyzers.dynamics.online import watch_dynamics
from tracetruth.formats.series.stream import lines_of, read_batches
from tracetruth.formats.series.writing import series_text
from tracetruth.support.errors import InputError, TracetruthWarning


def batches(time_s, window):
    return (profile_of(time_s[:, :, at : at + window], at) for at in range(0, time_s.shape[2], window))


def test_each_cause_is_reported_once_and_soon():
    time_s = steady(3, 2, 320, sigma=0.01)
    time_s[0, 1, 40] += 0.5
    time_s[1, 0, 90:110] *= erratic(20, 2, 9)
    time_s[2, 1, 207:] *= 3
    reports = [report for report in watch_dynamics(batches(time_s, 16)) if not report.is_update]
    assert summary(report.finding for report in reports) == [
        ("delay", "a", (1,), (40, 40)),
        ("variability", "b", (0,), (90, 109)),
        ("degradation", "c", (1,), (207, 223)),
    ]
    assert [report.at_iteration for report in reports] == [47, 127, 223]


def test_a_rise_too_slow_for_any_window_is_found():
    reports = list(watch_dynamics(batches(steady(1, 1, 4096, sigma=0.01) * (1 + ramp(4096, 1024, 4095)), 64)))
    assert [report.is_update for report in reports] == [False] + [True] * (len(reports) - 1)
    assert reports[0].at_iteration < 2048
    assert reports[-1].finding.iterations == pytest.approx((1024, 4095), abs=64)
    assert reports[-1].finding.impact_s == pytest.approx(0.01 * 3072 / 2, rel=0.05)


def test_memory_does_not_grow_with_the_run():
    def peak_bytes(count):
        tracemalloc.start()
        assert not list(watch_dynamics(profile_of(steady(1, 64, 128), 128 * at) for at in range(count)))
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak

    assert peak_bytes(40) < 1.2 * peak_bytes(8)


def test_a_batch_is_given_before_the_rest_is_read():
    read = []
    lines = (read.append(line) or line for line in ["# a run", "step;time", *(f"{at};0,5" for at in range(100))])
    first = next(read_batches(lines, 10))
    assert (first.iterations, first.values["time"].sum(), len(read)) == (tuple(range(10)), 5, 13)


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ([], "is empty"),
        (["a,b", "1,2"], "has no column `iteration`"),
        (["step,time", *(f"{at},1" for at in range(6)), "0,1"], "line 8: iteration 0 comes after"),
        (["step,time", *(f"{at},1" for at in range(6)), "6,-1"], "line 8: the time"),
    ],
)
def test_a_bad_stream_is_refused_with_its_line(lines, message):
    with pytest.raises(InputError, match=message):
        list(read_batches(lines, 2))


@pytest.mark.parametrize("window", [1, 8])
def test_a_clock_gives_the_time_of_every_iteration_but_the_first(window):
    with pytest.warns(TracetruthWarning, match="counts up"):
        parts = list(read_batches(["step,time", *(f"{at},{0.5 * at}" for at in range(20))], window))
    assert [at for part in parts for at in part.iterations] == list(range(1, 20))
    assert all((part.values["time"] == 0.5).all() for part in parts)


def test_a_growing_file_is_followed_through_a_half_written_line(tmp_path):
    path = tmp_path / "run.csv"
    path.write_text("step,time\n0,1.")

    def finish():
        time.sleep(0.1)
        with path.open("a") as file:
            file.write("5\n1,2")

    writer = threading.Thread(target=finish)
    with path.open("rb") as file:
        writer.start()
        assert list(lines_of(file, "run.csv", idle_s=1.0)) == ["step,time", "0,1.5", "1,2"]
    writer.join()


def test_the_command_reads_a_pipe(cli, monkeypatch):
    text = "".join(series_text(profile_of(steady(1, 2, 64) * (1 + 2 * (np.arange(64) >= 20)))))
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(text.encode())))
    first, last = map(json.loads, cli("dynamics", "-", "--json").out.splitlines())
    assert (first["format"], first["at_iteration"], first["findings"][0]["iterations"]) == (1, 31, [20, 31])
    assert last["update"]
    assert last["findings"][0]["impact_s"] == pytest.approx(44 * 0.02)
