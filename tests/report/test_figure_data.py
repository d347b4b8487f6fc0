import base64
import zlib

import numpy as np
import pytest
import pywt
from report_helpers import stalled_run
from trace_helpers import Sketch

import tracetruth
from tracetruth.data.definitions import Location, Paradigm, Region
from tracetruth.data.profile import Profile
from tracetruth.model.run import Run
from tracetruth.report import colours
from tracetruth.report.figures.profile import breakdown_view, tree_view
from tracetruth.report.figures.series import haar_details, pooled
from tracetruth.report.figures.tasks import task_view
from tracetruth.report.figures.timeline import iteration_span_ns, timeline_view
from tracetruth.report.pages import timeline_data

MS = 1_000_000


def row_of(view, location):
    own = view.segments.take(view.segments.location == location)
    states = [view.states[state] for state in own.state]
    return [(begin / MS, state.name, state.wait) for begin, state in zip(own.begin_ns, states, strict=True)]


def unpacked(column):
    planes = np.frombuffer(zlib.decompress(base64.b64decode(column["bytes"])), np.uint8)
    values = planes.reshape(4, -1).T.copy().view("<i4").ravel()
    return values.cumsum() if column["rising"] else values


def test_a_receive_waits_until_the_send_begins_and_the_path_runs_through_the_sender():
    run = Sketch(ranks=2)
    run[0].region("solve", 5, 35).send(1, 35, 36)
    run[1].region("solve", 5, 15).recv(0, 15, 37)
    view = timeline_view(Run(run.trace()))
    assert row_of(view, 0) == [(0, "solve", ""), (30, "MPI_Send", ""), (31, "", "")]
    assert row_of(view, 1) == [(0, "solve", ""), (10, "MPI_Recv", "late sender"), (30, "MPI_Recv", ""), (32, "", "")]
    assert (view.path.location.tolist(), view.path.end_ns.tolist()) == ([0, 1], [30 * MS, 32 * MS])


def test_iterations_begin_where_the_sketch_has_them():
    run = Run(stalled_run())
    assert (timeline_view(run).iteration_ns // MS).tolist() == [0, 11, 22, 33, 44, 95, 106, 117]
    assert iteration_span_ns(run.iterations, 4, 4, np.arange(2)) == (44 * MS, 95 * MS)


def test_a_chain_of_two_tasks_beside_four_short_ones():
    # Two 20 ms tasks in a chain and four of 10 ms take 60 ms on two threads, if the chain starts last.
    run = Run(tracetruth.simulate("chain-late-start").data)
    view = task_view(run)
    assert view.begin_s[view.critical] == pytest.approx([0, 0.02])
    assert (view.chain_s, view.work_s, view.wall_s) == pytest.approx((0.04, 0.08, 0.06))
    assert sorted(view.lane.tolist()) == [0, 0, 1, 2, 3, 4]
    assert view.edges == [tuple(np.flatnonzero(view.critical))]
    assert "waiting for another thread" in {state.wait for state in timeline_view(run).states}


def test_a_timeline_that_fits_is_packed_without_loss():
    view = timeline_view(Run(stalled_run()))
    data, left_out = timeline_data.timeline_data(view)
    assert (data["tickNs"], left_out) == (1, [])
    assert unpacked(data["columns"]["begin"]).tolist() == view.segments.begin_ns.tolist()
    assert unpacked(data["columns"]["flight"]).tolist() == [MS] * 8


def test_a_timeline_that_does_not_fit_keeps_the_stall_and_says_what_it_lost(monkeypatch):
    monkeypatch.setattr(timeline_data, "MOST_SEGMENTS", 12)
    monkeypatch.setattr(timeline_data, "MOST_MESSAGES", 3)
    view = timeline_view(Run(stalled_run()))
    data, left_out = timeline_data.timeline_data(view)
    states = unpacked(data["columns"]["state"])
    assert len(states) <= 12
    assert "late sender" in {view.states[state].wait for state in states}
    assert "rounded" in left_out[0]
    assert "3 of 8 messages" in left_out[1]


def test_haar_details_are_those_of_pywavelets_where_its_windows_fall():
    series = np.random.default_rng(1).random(16)
    scales, details = haar_details(series)
    assert scales == [2, 4, 8, 16]
    for scale, row, theirs in zip(scales, details, pywt.wavedec(series, "haar")[:0:-1], strict=True):
        assert row[scale // 2 :: scale] == pytest.approx(-theirs)


def test_one_slow_rank_among_a_thousand_survives_pooling():
    values = np.ones((1000, 2))
    values[999] = 5
    assert pooled(values, 100, 0)[:, 0].tolist() == [1] * 99 + [5]


def small_profile():
    paths = (("main",), ("main", "small"), ("main", "large"), ("main", "large", "MPI_Wait"))
    time_s = np.array([[1.0, 1], [0.5, 0.5], [2, 6], [4, 0]])
    regions = {"MPI_Wait": Region("MPI_Wait", Paradigm.MPI)}
    return Profile(paths, (Location(0), Location(1)), {"time": time_s}, regions, {"time": "s"})


def test_a_pruned_tree_still_counts_what_it_leaves_out():
    tree = tree_view(small_profile(), ["time"], 3)
    assert ([path[-1] for path in tree.paths], tree.left_out) == (["main", "large", "MPI_Wait"], 1)
    assert tree.metrics["time"].inclusive.tolist() == [7.5, 6, 2]
    assert tree.metrics["time"].largest.tolist() == [7.5, 6, 4]


def test_a_breakdown_puts_the_named_region_first_and_keeps_the_colours():
    usual, focused = (breakdown_view(small_profile(), "time", first) for first in (None, "small"))
    assert list(focused) == ["small", "large", "main", colours.MPI]
    assert sum(values for _, values in focused.values()).tolist() == [7.5, 7.5]
    assert usual["small"][0] == focused["small"][0]


def test_a_small_region_that_is_wanted_takes_the_last_colour():
    assert list(colours.region_colours(list("abcdefgh"), ["h"])) == list("abcdeh")
