"""Chrome and Paraver output, read back by their formats' own rules."""

import json
import re
from collections import defaultdict

import pytest
from simulator_helpers import WIRED, simulated

import tracetruth

HEADER = re.compile(r"#Paraver \(\d\d/\d\d/\d{4} at \d\d:\d\d\):(\d+)_ns:(\d+)\(([\d,]+)\):1:(\d+)\(([\d:,]+)\),(\d+)")


def late_sender(mpi):
    if mpi.rank == 0:
        yield from mpi.compute('say "hi"\nthere', 0.03)
        yield from mpi.send(1, 1000, tag=7)
    else:
        yield from mpi.recv(0, tag=7)


@pytest.fixture(scope="module", params=["by hand", "mpi11", "omp00", "omp06", "suspended tasks"])
def trace(request, recordings):
    if request.param == "suspended tasks":
        program = {"name": "fibonacci", "threads": 3, "levels": 3, "untied": True}
        scenario = tracetruth.Scenario({"program": program, "output": {"counters": True}})
        return tracetruth.simulate(scenario).data
    return (
        simulated(late_sender, 2, WIRED).trace
        if request.param == "by hand"
        else tracetruth.read(recordings / request.param)
    )


def written(trace, folder, format):
    tracetruth.write(trace, folder, format=format)
    return {path.suffix: path.read_text() for path in folder.iterdir()}


def chrome_events(trace, folder):
    return json.loads(written(trace, folder, "chrome")[".json"])["traceEvents"]


def test_chrome_slices_nest_and_keep_each_regions_own_time(trace, tmp_path):
    events = chrome_events(trace, tmp_path)
    stacks, own_ns = defaultdict(list), defaultdict(int)
    for event in (event for event in events if event["ph"] == "X"):
        start, length = round(event["ts"] * 1e3), round(event["dur"] * 1e3)
        stack = stacks[event["pid"], event["tid"]]
        while stack and stack[-1][0] <= start:
            stack.pop()
        if stack:
            assert start + length <= stack[-1][0]
            own_ns[stack[-1][1]] -= length
        own_ns[event["name"]] += length
        stack.append((start + length, event["name"]))
    # A visit of no length is drawn one nanosecond long.
    exact_ns = trace.frame("visits").groupby("region", observed=True).exclusive_ns.sum().to_dict()
    assert own_ns == pytest.approx(exact_ns, abs=len(trace.visits))
    assert (
        sum(event["ph"] == "s" for event in events)
        == sum(event["ph"] == "f" for event in events)
        == len(trace.messages)
    )


def chrome_slices(trace, folder):
    return [event for event in chrome_events(trace, folder) if event["ph"] == "X"]


def test_chrome_slices_nest_in_floating_point_too(trace, tmp_path):
    """Chromium's Performance panel drops a slice that overlaps the one before it by a single bit."""
    ends = defaultdict(list)
    for event in chrome_slices(trace, tmp_path):
        stack, end = ends[event["tid"]], event["ts"] + event["dur"]
        while stack and stack[-1] <= event["ts"]:
            stack.pop()
        assert not stack or end <= stack[-1]
        stack.append(end)


def test_main_stays_one_slice_while_its_thread_runs_tasks(tmp_path):
    trace = tracetruth.simulate("chain-late-start").data
    assert [event["name"] for event in chrome_slices(trace, tmp_path)].count("main") == 1


def test_a_chrome_arrow_runs_from_inside_the_send_to_inside_the_receive(tmp_path):
    events = chrome_events(simulated(late_sender, 2, WIRED).trace, tmp_path)
    start, finish = (event for event in events if event["ph"] in "sf")
    assert (start["pid"], start["ts"], start["args"]) == (1, 30_000, {"bytes": 1000, "tag": 7})
    assert (finish["pid"], finish["ts"], finish["bp"], finish["id"]) == (2, 30_007.999, "e", start["id"])


def test_paraver_records_fit_their_header_and_labels(trace, tmp_path):
    files = written(trace, tmp_path, "paraver")
    header, *lines = files[".prv"].splitlines()
    end_ns, nodes, cpus, tasks, layout, communicators = HEADER.fullmatch(header).groups()
    threads = [int(task.split(":")[0]) for task in layout.split(",")]
    assert (len(cpus.split(",")), len(threads)) == (int(nodes), int(tasks))
    assert all(line.startswith("c:1:") for line in lines[: int(communicators)])
    records = [list(map(int, line.split(":"))) for line in lines[int(communicators) :]]
    assert [record[5] for record in records] == sorted(record[5] for record in records)
    labels = {
        int(number): {int(line.split()[0]) for line in values.splitlines()}
        for number, values in re.findall(r"EVENT_TYPE\n\d (\d+) .*\n(?:VALUES\n((?:.+\n)+))?", files[".pcf"])
    }
    busy_until = defaultdict(int)
    for kind, cpu, _, task, thread, time_ns, *rest in records:
        assert len(rest) % 2 == 0 if kind == 2 else len(rest) == {1: 2, 3: 9}[kind]
        assert 1 <= cpu <= sum(threads) and 1 <= thread <= threads[task - 1] and time_ns <= int(end_ns)
        if kind == 1:
            assert busy_until[cpu] <= time_ns < rest[0]
            busy_until[cpu] = rest[0]
        elif kind == 2:
            assert all(value in (labels[each] or [value]) for each, value in zip(rest[::2], rest[1::2], strict=True))
    for size, rows in re.findall(r"LEVEL \w+ SIZE (\d+)\n((?:.+\n)+)", files[".row"]):
        assert len(rows.splitlines()) == int(size)


def test_paraver_shows_a_late_sender_as_waiting_for_a_message(tmp_path):
    files = written(simulated(late_sender, 2, WIRED).trace, tmp_path, "paraver")
    lines = files[".prv"].splitlines()
    assert lines[:2] == ["#Paraver (01/01/2000 at 00:00):30008000_ns:2(1,1):1:2(1:1,1:2),1", "c:1:1:2:1:2"]
    assert {"1:1:1:1:1:0:30000000:1", "1:2:1:2:1:0:30008000:3", "2:2:1:2:1:0:50000001:2"} <= set(lines)
    assert "3:1:1:1:1:30000000:30000000:2:1:2:1:0:30008000:1000:7" in lines
    assert 'say "hi" there\n' in files[".pcf"]


def polled(mpi):
    yield from mpi.split(0)
    for _ in range(3):
        with mpi.region("step"):
            yield from mpi.compute("solve", 0.001)
            requests = [mpi.irecv(1 - mpi.rank), mpi.isend(1 - mpi.rank, 64)]
            yield from mpi.test(requests[0])
            yield from mpi.waitany(requests)
            yield from mpi.waitall(requests)


def test_calls_of_no_length_stay_apart_in_perfetto(tmp_path):
    """Perfetto sorts equal times longest first, and an arrow takes the last slice that began."""
    events = [event for event in chrome_events(simulated(polled, 2, WIRED).trace, tmp_path) if event["ph"] != "M"]
    last, senders = {}, []
    for event in sorted(events, key=lambda event: (round(event["ts"] * 1e3), -event.get("dur", 0))):
        before = last.get(event["tid"], {"name": ""})
        if event["ph"] == "s":
            senders.append(before["name"])
        elif event["ph"] == "X":
            assert event["dur"] > 0
            assert not before["name"].startswith("MPI_") or before["ts"] + before["dur"] <= event["ts"]
            last[event["tid"]] = event
    assert senders == ["MPI_Isend"] * 6


def paraver_pairs(trace, folder):
    records = [line.split(":") for line in written(trace, folder, "paraver")[".prv"].splitlines() if line[0] == "2"]
    return [(each[1], *map(int, pair)) for each in records for pair in zip(each[6::2], each[7::2], strict=True)]


def test_paraver_gets_extraes_codes(tmp_path):
    codes = {pair[1:] for pair in paraver_pairs(simulated(polled, 2, WIRED).trace, tmp_path)}
    assert {(50000001, 59), (50000003, 23), (50000003, 39)} <= codes  # Waitany, Comm_split, Test


def test_paravers_stack_of_user_functions_ends_empty(trace, tmp_path):
    depth = defaultdict(int)
    for thread, event_type, value in paraver_pairs(trace, tmp_path):
        depth[thread] += (1 if value else -1) * (event_type == 60000019)
        assert depth[thread] >= 0
    assert not any(depth.values())


def test_a_paraver_trace_reads_back_whole(trace, tmp_path):
    tracetruth.write(trace, tmp_path, format="paraver")
    again = tracetruth.read(tmp_path)
    assert again.definitions.regions == trace.definitions.regions
    for table, columns in (
        ("visits", ["rank", "thread", "region", "enter_ns", "leave_ns", "exclusive_ns"]),
        ("messages", ["send_ns", "receive_ns", "nbytes", "tag"]),
        ("collectives", ["rank", "operation", "root"]),
    ):
        assert again.frame(table)[columns].equals(trace.frame(table)[columns])
    assert (len(again.tasks), len(again.teams), len(again.locks)) == (
        len(trace.tasks),
        len(trace.teams),
        len(trace.locks),
    )
    assert tracetruth.analyze(again) == tracetruth.analyze(trace)


def test_an_mpi_trace_reads_back_from_chrome_to_the_same_findings(recordings, tmp_path):
    trace = tracetruth.read(recordings / "mpi11")
    tracetruth.write(trace, tmp_path, format="chrome")
    found, expected = tracetruth.analyze(tracetruth.read(tmp_path)), tracetruth.analyze(trace)
    assert [(each.kind, each.region, each.ranks) for each in found] == [(e.kind, e.region, e.ranks) for e in expected]
    assert found[0].impact_s == pytest.approx(expected[0].impact_s, rel=0.01)
