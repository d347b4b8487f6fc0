import json

import numpy as np
import pytest
from pycubexr import CubexParser

from tracetruth.assembly.clocks import corrected
from tracetruth.formats.registry import read, write
from tracetruth.model.time_profile import time_profile
from tracetruth.support.errors import TracetruthWarning


def score_p_profile(path, name):
    """Exclusive values by call path, as Score-P measured them in the same run."""
    values = {}
    with CubexParser(path) as cube:
        metric = cube.get_metric_values(cube.get_metric_by_name(name))

        def add(node, above):
            values[(*above, node.region.name)] = np.array(metric.cnode_values(node, convert_to_exclusive=True), float)
            for child in node.get_children():
                add(child, (*above, node.region.name))

        for root in cube.get_root_cnodes():
            add(root, ())
    return values


def test_visits_and_exclusive_times_agree_with_score_p(shared_data):
    cubes = [
        path for path in (shared_data / "recorded/scorep").glob("*/profile.cubex") if "omp" not in path.parent.name
    ]
    assert len(cubes) >= 10
    for cube in cubes:
        ours = time_profile(read(cube.parent / "traces.otf2"))
        visits, time_s = score_p_profile(cube, "visits"), score_p_profile(cube, "time")
        assert set(ours.callpaths) == set(visits)
        for row, path in enumerate(ours.callpaths):
            assert ours.values["visits"][row].tolist() == visits[path].tolist()
            if len(path) > 1:
                assert ours.values["time"][row] == pytest.approx(time_s[path], abs=1e-4)


def test_every_trace_loads_well_nested_and_reads_back(shared_data, tmp_path):
    anchors = sorted(shared_data.glob("[rp]*/**/*.otf2"))
    assert len(anchors) >= 80
    for number, anchor in enumerate(anchors):
        trace = read(anchor)
        assert len(trace.visits) and (trace.visits.exclusive_ns >= 0).all(), anchor
        if "scorep" in anchor.parts:
            assert trace.skipped == {}, anchor
            assert corrected(trace) is trace, anchor
        if "scorep" not in anchor.parts or number % 8 == 0:
            write(trace, tmp_path / str(number))
            assert read(tmp_path / str(number)) == trace, anchor


def test_tasks_agree_with_scalasca(shared_data):
    run = shared_data / "recorded/scorep/omp_tasks"
    theirs = json.loads((run / "scalasca.json").read_text())["time"]
    ours = time_profile(read(run))
    for name in ("short_task", "long_task"):
        (row,) = [row for row, path in enumerate(ours.callpaths) if path[-1] == name]
        (expected,) = [values for path, values in theirs.items() if path.endswith(name)]
        assert ours.values["time"][row] == pytest.approx(expected, abs=1e-6)


def test_a_gpu_stream_has_its_kernels_and_copies(shared_data):
    """otf2-print lists 40 kernels, 44 gets and 42 puts on the two streams."""
    trace = read(shared_data / "public/otf2/casita-2_cuda_simple")
    assert trace.is_stream.tolist() == [False, False, True] * 2
    on_streams = trace.frame("visits").query("thread == 2").region.value_counts()
    assert (on_streams["copy to device"], on_streams["copy from device"], on_streams.sum()) == (44, 42, 126)


@pytest.mark.parametrize("name", ["delay_chain", "delay_chain_wait"])
def test_eztrace_gets_the_messages_that_score_p_recorded_for_the_same_program(shared_data, name):
    def channels(trace):
        return sorted(zip(trace.messages.sender, trace.messages.receiver, trace.messages.tag, strict=True))

    with pytest.warns(TracetruthWarning, match=r"clocks differ by up to 4\d\.\d ms"):
        trace = corrected(read(shared_data / "recorded/eztrace" / name))
    assert channels(trace) == channels(read(shared_data / "recorded/scorep" / name))
    # Rank 0 stalls for 0.1 s, and the wait for it passes from each rank to the next.
    waited_ns = trace.messages.send_ns - trace.visits.enter_ns[trace.messages.receive_visit]
    long = trace.messages.take(waited_ns > 50_000_000)
    assert sorted(zip(long.sender, long.receiver, strict=True)) == [(rank, rank + 1) for rank in range(5)]


def test_eztrace_tasks_are_whole(shared_data):
    trace = read(shared_data / "recorded/eztrace/omp_tasks")
    tasks = trace.frame("tasks")
    assert len(tasks) == 5 * 13
    assert ((tasks.create_ns <= tasks.start_ns) & (tasks.start_ns < tasks.complete_ns)).all()
    assert (tasks.complete_ns - tasks.start_ns > 50_000_000).sum() == 5
    assert trace.teams.location.tolist() == [0, 1, 2, 3]
    assert set(trace.skipped) == {"thread start and end records"}
