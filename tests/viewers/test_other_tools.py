"""The files of Extrae, PyTorch, Caliper and HPCToolkit: small ones written by hand, and real ones."""

import csv
import gzip
import json
import shutil
from collections import Counter

import pytest
from caliperreader import CaliperReader

import tracetruth
from tracetruth import InputError
from tracetruth.formats.registry import read_preferring

LABELS = """EVENT_TYPE
9 50000001 MPI Point-to-point
VALUES
0 Outside MPI
2 MPI_Recv
3 MPI_Isend
4 MPI_Irecv
6 MPI_Waitall

EVENT_TYPE
0 70000001 Caller at level 1
0 70000002 Caller at level 2
VALUES
1 Unresolved
3 exch..nge [exchange_halos]
4 main
"""
# In microseconds. Rank 0 sends two messages late, and rank 1 takes the second first, as on another communicator.
RECORDS = """#Paraver (01/01/2020 at 10:00):90:1(2):1:2(1:1,1:1),0
2:1:1:1:1:0:40000001:1
2:2:1:2:1:0:40000001:1
2:2:1:2:1:10:50000001:2
2:1:1:1:1:50:50000001:3:70000001:3:70000002:4
3:1:1:1:1:50:51:2:1:2:1:61:70:8:0
2:1:1:1:1:51:50000001:0
2:1:1:1:1:52:50000001:3:70000001:3:70000002:4
3:1:1:1:1:52:53:2:1:2:1:10:60:16:0
2:1:1:1:1:53:50000001:0
2:1:1:1:1:54:50000001:6:70000001:4:70000002:1
2:2:1:2:1:60:50000001:0
2:2:1:2:1:61:50000001:4
2:2:1:2:1:62:50000001:0
2:2:1:2:1:63:50000001:6
2:2:1:2:1:70:50000001:0
2:1:1:1:1:71:50000001:0
2:1:1:1:1:90:40000001:0
2:2:1:2:1:90:40000001:0
"""


@pytest.fixture
def extrae(tmp_path):
    (tmp_path / "app.prv").write_text(RECORDS)
    (tmp_path / "app.pcf").write_text(LABELS)
    return tmp_path


@pytest.fixture
def public(shared_data):
    return shared_data / "public"


def seconds_by_path(trace):
    return trace.frame("visits").groupby("callpath", observed=True).exclusive_ns.sum().div(1e9).to_dict()


def test_work_goes_to_the_callers_of_the_next_mpi_call(extrae):
    seconds = seconds_by_path(tracetruth.read(extrae))
    assert seconds["application/main/exchange_halos"] == pytest.approx(51e-6)
    assert seconds["application/main"] == pytest.approx(1e-6)


def test_messages_keep_the_pairs_that_paraver_gives(extrae):
    trace = tracetruth.read(extrae / "app.prv")
    messages, name = trace.messages, trace.frame("visits").region
    assert (messages.nbytes.tolist(), messages.receive_ns.tolist()) == ([8, 16], [70_000, 60_000])
    assert name[messages.post_visit].tolist() == ["MPI_Irecv", "MPI_Recv"]
    assert name[messages.send_done_visit].tolist() == ["MPI_Waitall"] * 2


@pytest.mark.parametrize(
    ("records", "message"),
    [
        (RECORDS[:-30] + "\n2:2:1", "line 18"),
        (RECORDS.replace("2:2:1:2:1:10", "2:2:1:9:1:10"), "line 4"),
        ("hello", "header"),
        (RECORDS.splitlines()[0], "no regions"),
    ],
)
def test_a_damaged_paraver_trace_is_refused_with_the_place(extrae, records, message):
    (extrae / "app.prv").write_text(records)
    with pytest.raises(InputError, match=message):
        tracetruth.read(extrae)


def test_a_paraver_trace_needs_its_labels(extrae):
    (extrae / "app.pcf").unlink()
    with pytest.raises(InputError, match=r"app\.pcf is missing"):
        tracetruth.read(extrae)


def test_epoch_has_the_times_of_extraes_own_states_and_the_published_load_balance(public):
    """The reader uses no state record, so they are a second account of the same run."""
    path = public / "paraver" / "epoch" / "epoch_2proc.prv.gz"
    state_ns = Counter()
    with gzip.open(path, "rt") as file:
        for *_, begin, end, state in (line.split(":") for line in file if line.startswith("1:")):
            state_ns[int(state)] += int(end) - int(begin)
    visits = tracetruth.read(path).frame("visits")
    own_ns = visits.groupby("region", observed=True).exclusive_ns.sum()
    assert (own_ns["MPI_Sendrecv"], own_ns["MPI_Bcast"] + own_ns["MPI_Allreduce"]) == (state_ns[16], state_ns[13])
    work_ns = visits[~visits.region.str.match("MPI_|TRACE|trace")].groupby("rank").exclusive_ns.sum()
    assert work_ns.sum() == state_ns[1]
    with (path.parent / "precomputed.csv").open() as file:
        published = {row["Number of Processes"]: float(row["MPI Load Balance"]) for row in csv.DictReader(file)}
    assert work_ns.mean() / work_ns.max() == pytest.approx(published["2"], abs=0.001)


def test_extraes_threads_wait_for_the_master_to_close_a_parallel_region(tmp_path):
    records = [
        "1:0:60000001:3",
        "1:1:60000018:3",
        "2:2:60000018:3",
        "2:5:60000018:0",
        "1:9:60000018:0",
        "1:10:60000001:0",
    ]
    (tmp_path / "a.prv").write_text("#Paraver (1):10_ns:1(2):1:1(2:1),0\n" + "".join(f"2:1:1:1:{r}\n" for r in records))
    (tmp_path / "a.pcf").write_text("EVENT_TYPE\n0 60000018 Function\nVALUES\n3 blur\n")
    trace = tracetruth.read(tmp_path)
    waits = trace.frame("visits").query("region == '!$omp implicit barrier'")
    assert (waits.thread.tolist(), waits.exclusive_ns.tolist(), len(trace.teams)) == ([0, 1], [1, 5], 2)


def test_a_chrome_list_may_lack_its_end_and_be_out_of_order(tmp_path):
    events = [
        {"ph": "X", "name": "inner", "ts": 2, "dur": 3, "pid": "a", "tid": 1},
        {"ph": "B", "name": "outer", "ts": 1, "pid": "a", "tid": 1},
        {"ph": "E", "ts": 11, "pid": "a", "tid": 1},
    ]
    (tmp_path / "t.json").write_text(json.dumps(events)[:-1] + ",\n")
    assert seconds_by_path(tracetruth.read(tmp_path / "t.json")) == {"outer": 7e-6, "outer/inner": 3e-6}


def test_pytorchs_files_join_into_one_run_with_each_kernels_time(public):
    folder = public / "chrome" / "kineto-two-ranks"
    visits = tracetruth.read(folder).frame("visits")
    for rank in (0, 1):
        with gzip.open(folder / f"sampled_rank-{rank}.json.gz") as file:
            kernels = [event for event in json.load(file)["traceEvents"] if event.get("cat") == "kernel"]
        own = visits[(visits["rank"] == rank) & visits.region.isin({event["name"] for event in kernels})]
        assert (len(own), own.exclusive_ns.sum()) == (len(kernels), 1000 * sum(event["dur"] for event in kernels))


@pytest.mark.parametrize("folder", ["caliper/amg-crossroads", "scaling/lulesh-thicket"])
def test_a_reduced_caliper_profile_has_the_means_that_caliper_gives(public, folder):
    for path in (public / folder).glob("*.cali"):
        profile, reader = tracetruth.read(path), CaliperReader()
        reader.read(str(path))
        total_s = dict(zip(profile.callpaths, profile.inclusive("time")[:, 0], strict=True))
        main = next(record for record in reader.records if record.get("path") == ["main"])
        assert total_s["main",] == pytest.approx(float(main["avg#inclusive#sum#time.duration"]), rel=1e-5)


def test_a_caliper_time_series_is_summed_over_its_snapshots(public):
    profile = tracetruth.read(public / "caliper" / "timeseries")
    row = profile.callpaths.index(("main", "mainloop", "foo"))
    assert profile.values["time"][row, 0] == pytest.approx((3281358 + 3364016 + 3522373 + 3203448 + 4120824) / 1e9)
    assert profile.values["visits"][row, 0] == 100


def test_the_hosts_time_in_a_cuda_activity_profile_is_its_time(tmp_path):
    columns = {"columns": ["scale#sum#cupti.host.duration", "path"], "nodes": [{"label": "main"}]}
    about = [{"is_value": True}, {"is_value": False}]
    (tmp_path / "a.json").write_text(json.dumps({"data": [[2.0, 0]], **columns, "column_metadata": about}))
    assert tracetruth.read(tmp_path / "a.json").values["time"].tolist() == [[2.0]]


def test_json_split_gives_each_ranks_inclusive_times(public):
    path = public / "caliper" / "lulesh-json-split" / "lulesh-annotation-profile-8cores.json"
    profile = tracetruth.read(path)
    expected = [row[0] / 1e6 for row in json.loads(path.read_text())["data"] if row[3] == 0]
    assert profile.inclusive("time")[profile.callpaths.index(("main",))].tolist() == pytest.approx(expected)


@pytest.mark.parametrize(
    ("database", "ranks", "expected_s"),
    [
        ("kripke-64", 64, {"main": 12278.7, "SweepSubdomains": 480.4986}),
        ("ping-pong-v4", 2, {"main": 0.262070, "MPI_Recv": 0.128369, "MPI_Send": 0.121672}),
    ],
)
def test_hpctoolkit_totals_equal_hatchets(public, database, ranks, expected_s):
    profile = tracetruth.read(public / "hpctoolkit" / database)
    total_s = Counter()
    for path, seconds in zip(profile.callpaths, profile.inclusive("time").sum(axis=1), strict=True):
        total_s[path[-1]] += seconds
    assert len(profile.locations) == ranks
    assert {name: total_s[name] for name in expected_s} == pytest.approx(expected_s, rel=1e-5)


def test_a_database_without_its_threads_files_gives_their_sum(public, tmp_path):
    shutil.copy(public / "hpctoolkit" / "kripke-64" / "experiment.xml", tmp_path)
    assert tracetruth.read(tmp_path).values["time"].sum() == pytest.approx(12278.7, rel=1e-4)


def test_hpctoolkits_samples_are_a_trace(public):
    folder = public / "hpctoolkit" / "ping-pong-v4"
    trace = tracetruth.read(folder / "trace.db")
    assert read_preferring(folder, tracetruth.Trace).runtime_s == trace.runtime_s
    assert (trace.ranks, ("main thread", "main", "MPI_Recv") in trace.callpath_names) == (2, True)


@pytest.mark.parametrize(
    "name",
    ["hpctoolkit/ping-pong-v4/meta.db", "hpctoolkit/ping-pong-v4/profile.db", "paraver/epoch/epoch_1proc.prv.gz",
     "caliper/lulesh-json-split/lulesh-annotation-profile-1core.json",
     "chrome/kineto-two-ranks/sampled_rank-0.json.gz"],
)  # fmt: skip
def test_a_file_that_is_cut_off_is_refused(public, tmp_path, name):
    for each in (public / name).parent.iterdir():
        if each.suffix in (".db", ".pcf"):
            shutil.copyfile(each, tmp_path / each.name)
    content, copy = (public / name).read_bytes(), tmp_path / (public / name).name
    copy.write_bytes(content[: len(content) // 3])
    with pytest.raises(InputError, match=r"cut off|Cannot read|not valid JSON"):
        tracetruth.read(copy)
