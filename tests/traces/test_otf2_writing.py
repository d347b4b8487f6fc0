import resource
import shutil
import signal
import subprocess
import warnings
from dataclasses import replace

import numpy as np
import otf2
import pytest
from trace_helpers import Sketch

from tracetruth.assembly.assemble import assemble
from tracetruth.data.definitions import Counter, Definitions, Location, Paradigm, Region, Role
from tracetruth.data.events import Events, Kind
from tracetruth.formats.registry import read, write


def every_kind(predecessors=2):
    run = Sketch(ranks=3, threads=2)
    pair, alone, team = run.communicator([2, 0]), run.communicator([]), run.team(1)
    program = Region("löser", role=Role.PROGRAM)
    run.parameters += [("size", "-12"), ("mode", "fast"), ("size", "007")]
    run.counters[Counter("power", "W", accumulated=False)] = 0
    for rank in range(3):
        run[rank].reading("PAPI_TOT_INS", 0, 1.5).enter(program, 0)
    run[0].event(Kind.COUNTER, 1, 0, 5).reading("PAPI_TOT_INS", 1, 7).enter(Region("f", file="a.c", line=3), 1)
    run[0].event(Kind.PARAMETER, 1, 0).event(Kind.PARAMETER, 1, 1).event(Kind.PARAMETER, 1, 2)
    run[0].leave(Region("f", file="a.c", line=3), 2).region(Region("flush", Paradigm.OTHER), 2, 2)
    run[0].send(2, 2, 3, tag=4, communicator=pair).isend(1, 3, request=2**62).wait(4, 5, sent=[2**62])
    run[2].recv(0, 1, 4, tag=4, communicator=pair).irecv(4, 1).event(Kind.REQUEST_CANCELLED, 5, 0, 0, 0, 0, 1)
    run[2].send(2, 5, 5, communicator=alone).recv(2, 5, 5, communicator=alone)
    run[1].irecv(1, 9).wait(2, 5, received={9: 0}).event(Kind.MEASUREMENT, 5, 0).event(Kind.MEASUREMENT, 6, 1)
    run.collective("MPI_Bcast", 6, 7, root=2, communicator=pair).collective("MPI_Barrier", 7, 8)
    for rank in range(3):
        run[rank].event(Kind.ICOLLECTIVE_REQUEST, 8, 0, 0, 0, 0, 5).event(Kind.ICOLLECTIVE_COMPLETE, 8, 0, 0, 0, 0, 5)
        run[rank].event(Kind.COLLECTIVE_END, 8, 0, 11, -1, 8, 8)
    run[1].event(Kind.FORK, 8, 2).event(Kind.TEAM_BEGIN, 8, team)
    for number in range(1, predecessors + 2):
        run[1].event(Kind.TASK_CREATE, 8, team, 0, number)
    for number in range(1, predecessors + 1):
        run[1].event(Kind.TASK_DEPENDS, 8, team, 0, number)
    worker = run[1, 1].event(Kind.TEAM_BEGIN, 8, team).event(Kind.TASK_SWITCH, 8, team, 0, 1).enter("!$omp task", 8)
    worker.event(Kind.ACQUIRE_LOCK, 8, 3, 1).event(Kind.RELEASE_LOCK, 9, 3, 1).leave("!$omp task", 9)
    worker.event(Kind.TASK_COMPLETE, 9, team, 0, 1).event(Kind.TEAM_END, 9, team)
    run[1].event(Kind.TEAM_END, 9, team).event(Kind.JOIN, 9)
    for rank in range(3):
        run[rank].leave(program, 10)
    trace = run.trace()
    places = [("rack", "a"), ("rack", "b"), ()]
    locations = tuple(Location(each.rank, each.thread, places[each.rank]) for each in trace.definitions.locations)
    return assemble(replace(trace.definitions, locations=locations), trace.events)


def test_every_kind_of_event_reads_back(tmp_path):
    trace = every_kind()
    assert set(trace.events.kind.tolist()) == set(Kind)
    write(trace, tmp_path)
    again = read(tmp_path)
    assert again.definitions == trace.definitions
    assert again.events == trace.events
    assert again.skipped == {}


def test_a_task_may_have_more_predecessors_than_a_record_has_attributes(tmp_path):
    trace = every_kind(predecessors=1500)
    write(trace, tmp_path)
    assert read(tmp_path) == trace
    assert len(trace.task_edges) == 1500


def test_the_otf2_package_sees_ranks_within_the_communicator_and_score_p_records(tmp_path, capfd):
    write(every_kind(), tmp_path)
    with warnings.catch_warnings(action="error"), otf2.reader.open(str(tmp_path / "traces.otf2")) as archive:
        events = [event for location, event in archive.events if location.group.name == "MPI Rank 0"]
        files = {each.source_file for each in archive.definitions.regions if each.paradigm == otf2.Paradigm.MPI}

    def all_of(sort):
        return [event for event in events if isinstance(event, sort)]

    assert [send.receiver for send in all_of(otf2.events.MpiSend)] == [0]
    assert [begin.program_name for begin in all_of(otf2.events.ProgramBegin)] == ["löser"]
    assert [len(metric.values) for metric in all_of(otf2.events.Metric)] == [1, 2]
    assert [parameter.value for parameter in all_of(otf2.events.ParameterInt)] == [-12]
    assert files == {"MPI"}
    assert capfd.readouterr().err == ""


@pytest.mark.skipif(not shutil.which("otf2-print"), reason="otf2-print (Debian's otf2-tools) is not installed")
def test_otf2_print_has_no_warnings(tmp_path):
    write(every_kind(), tmp_path)
    printed = subprocess.run(["otf2-print", "-Werror", "-A", tmp_path / "traces.otf2"], capture_output=True, text=True)
    assert (printed.returncode, printed.stderr) == (0, "")
    assert "INVALID" not in printed.stdout
    assert "task depends on 1" in printed.stdout


def test_the_same_trace_gives_the_same_bytes_in_any_folder(tmp_path):
    def contents(folder):
        write(every_kind(), folder)
        return {file.relative_to(folder): file.read_bytes() for file in folder.rglob("*") if file.is_file()}

    assert contents(tmp_path / "imbalance") == contents(tmp_path / "a control")


@pytest.fixture
def limited():
    """Lower one of this process's resource limits until the test ends."""
    before = {limit: resource.getrlimit(limit) for limit in (resource.RLIMIT_FSIZE, resource.RLIMIT_NOFILE)}
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    yield lambda limit, value: resource.setrlimit(limit, (value, before[limit][1]))
    for limit, values in before.items():
        resource.setrlimit(limit, values)
    signal.signal(signal.SIGXFSZ, handler)


def many_visits(count):
    kinds, nothing = np.tile([Kind.ENTER, Kind.LEAVE], count), np.zeros(2 * count)
    events = Events(np.array([0, 2 * count]), np.arange(2 * count), kinds, nothing, np.zeros((0, 4)))
    return assemble(Definitions((Location(0),), (Region("work"),)), events)


@pytest.mark.parametrize(("visits", "room"), [(10, 100), (2000, 20_000), (400_000, 1_000_000)])
def test_a_full_disk_is_an_error_and_leaves_nothing(tmp_path, limited, visits, room):
    trace = many_visits(visits)
    write(many_visits(1), tmp_path / "compiled")
    limited(resource.RLIMIT_FSIZE, room)
    with pytest.raises(OSError, match="Cannot write the trace: File is too large"):
        write(trace, tmp_path / "out")
    limited(resource.RLIMIT_FSIZE, resource.getrlimit(resource.RLIMIT_FSIZE)[1])
    assert [each.name for each in tmp_path.iterdir()] == ["compiled"]


def test_more_ranks_than_file_handles(tmp_path, limited):
    trace = Sketch(ranks=600).collective("MPI_Barrier", 0, 1).trace()
    limited(resource.RLIMIT_NOFILE, 200)
    write(trace, tmp_path)
    assert read(tmp_path) == trace


def test_a_location_with_more_events_than_one_batch_or_chunk(tmp_path):
    trace = many_visits(40_000)
    write(trace, tmp_path)
    assert read(tmp_path) == trace


def test_a_cases_folder_may_be_read_in_a_named_format(tmp_path):
    for format in ("otf2", "cube"):
        write(every_kind(), tmp_path / "data", format=format)
    (tmp_path / "truth.json").write_text('{"causes": []}')
    assert read(tmp_path, format="otf2") == every_kind()
    assert "MPI_Bcast" in read(tmp_path, format="cube").region_names
