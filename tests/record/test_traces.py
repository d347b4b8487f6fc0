"""A recording holds what the program's source says that it does."""

import shutil
import subprocess
from collections import Counter

import numpy as np
import pytest

import tracetruth
from tracetruth.data.definitions import Paradigm
from tracetruth.model.run import Run

both_libraries = pytest.mark.parametrize("mpi", ["", ".mpich"], ids=["default", "mpich"])


def visits_by_path(trace):
    return Counter("/".join(trace.callpath_names[path][1:]) for path in trace.visits.callpath.tolist())


def rows(trace, table, *columns):
    return sorted(trace.frame(table)[list(columns)].itertuples(index=False, name=None))


def test_work_is_named_by_the_call_that_ends_it(ring, recorded):
    trace = recorded("mpirun", "-np", "2", ring, "12")
    visits = visits_by_path(trace)
    assert visits["solve@ring.c:17/MPI_Sendrecv"] == visits["check@ring.c:23/MPI_Allreduce"] == 2 * 12
    solve = next(number for number, each in enumerate(trace.definitions.regions) if each.name == "solve@ring.c:17")
    assert trace.definitions.regions[solve].file.endswith("programs/ring.c")
    assert trace.definitions.regions[solve].line == 17
    assert trace.visits.exclusive_ns[trace.visits.region == solve].min() >= 2_000_000
    assert Run(trace).iterations.count == 12
    assert rows(trace, "messages", "sender", "receiver", "tag", "nbytes") == [(0, 1, 7, 24)] * 12 + [(1, 0, 7, 24)] * 12


def test_sleep_takes_no_cpu_time(ring, recorded):
    trace = recorded("mpirun", "-np", "2", ring, "12")
    assert [(each.name, each.unit) for each in trace.definitions.counters] == [("cpu_time", "ns")]
    cpu_ns = dict(zip(trace.counters.event + 1, trace.counters.value, strict=True))
    calls = np.flatnonzero([trace.callpath_names[path][-1] == "MPI_Sendrecv" for path in trace.visits.callpath])
    starts, ends = trace.visits.enter_event[trace.visits.parent[calls]], trace.visits.enter_event[calls]
    assert 0 <= np.median([cpu_ns[end] - cpu_ns[start] for start, end in zip(starts, ends, strict=True)]) < 1_000_000


@pytest.mark.skipif(not shutil.which("otf2-print"), reason="otf2-print is not installed")
def test_the_archive_is_ordinary_otf2(ring, recorded, tmp_path):
    tracetruth.write(recorded("mpirun", "-np", "2", ring, "12"), tmp_path)
    done = subprocess.run(["otf2-print", "-Werror", tmp_path / "traces.otf2"], capture_output=True, text=True)
    assert (done.returncode, done.stderr, done.stdout.count("\nMPI_SEND ")) == (0, "", 24)


@both_libraries
def test_messages_of_every_sort_are_matched_between_world_ranks(built, recorded, mpi):
    trace = recorded(f"mpirun{mpi}", "-np", "3", built(f"mpicc{mpi}", "calls.c"))
    around = [(rank, (rank + 1) % 3, tag) for rank in range(3) for tag in (1, 2, 2)]
    expected = [*around, (1, 0, 3), (2, 0, 4), (2, 0, 5), (0, 2, 6)]
    assert rows(trace, "messages", "sender", "receiver", "tag", "nbytes") == sorted((*m, 4 * m[2]) for m in expected)
    assert not trace.skipped


@both_libraries
def test_collectives_keep_their_communicator_and_root(built, recorded, mpi):
    trace = recorded(f"mpirun{mpi}", "-np", "3", built(f"mpicc{mpi}", "calls.c"))
    table, communicators = trace.collectives, trace.definitions.communicators
    broadcast, gather = table.operation == 1, table.operation == 2
    assert table.root[broadcast].tolist() == [2, 2, 2]
    assert {communicators[each].members for each in table.communicator[broadcast]} == {(2, 1, 0)}
    assert [each.members for each in communicators].count((2, 1, 0)) == 2
    assert (table.sent_bytes[gather].tolist(), table.received_bytes[gather].tolist()) == ([4, 4, 4], [12, 0, 0])


@both_libraries
def test_a_non_blocking_collective_ends_in_its_wait(built, recorded, mpi):
    trace = recorded(f"mpirun{mpi}", "-np", "3", built(f"mpicc{mpi}", "calls.c"))
    table, name_of = trace.collectives, np.array([each.name for each in trace.definitions.regions])[trace.visits.region]
    scatter = table.operation == 4
    assert name_of[table.visit[scatter]].tolist() == ["MPI_Waitall"] * 3
    assert (table.root[scatter].tolist(), table.sent_bytes[scatter].tolist()) == ([1, 1, 1], [0, 24, 0])
    assert np.count_nonzero(table.operation == 0) == 3


@both_libraries
def test_calls_that_are_not_modelled_are_still_mpi(built, recorded, mpi):
    trace = recorded(f"mpirun{mpi}", "-np", "3", built(f"mpicc{mpi}", "calls.c"))
    visited = Counter(trace.definitions.regions[each] for each in trace.visits.region.tolist())
    counts = {region.name: count for region, count in visited.items() if region.paradigm is Paradigm.MPI}
    assert [counts[f"MPI_{name}"] for name in ("Win_allocate", "Win_fence", "Cancel")] == [3, 3, 3]


@both_libraries
def test_fortran_calls_are_recorded_once_and_at_their_own_lines(built, recorded, mpi):
    trace = recorded(f"mpirun{mpi}", "-np", "2", built(f"mpif90{mpi}", "ring.f90"))
    calls = {path.partition("@")[2]: count for path, count in visits_by_path(trace).items() if "/" in path}
    assert calls["ring.f90:17/MPI_Irecv"] == calls["ring.f90:20/MPI_Allreduce"] == 6
    assert calls["ring.f90:5/MPI_Barrier"] == 2
    assert rows(trace, "messages", "tag", "nbytes") == sorted([(1, 32), (2, 32), (3, 32)] * 2)


def test_an_instrumented_program_gets_its_own_functions_but_for_tiny_ones(built, recorded):
    visits = visits_by_path(recorded("mpirun", "-np", "1", built("mpicc", "ring.c", "-finstrument-functions"), "40"))
    assert visits["main/solve"] == visits["main/check/MPI_Allreduce"] == 40
    assert not any("tiny" in path or "@" in path for path in visits)


def test_a_stripped_program_goes_by_addresses(built, recorded):
    names = {each.name for each in recorded(built("gcc", "tasks.c", "-fopenmp", "-s")).definitions.regions}
    assert len([name for name in names if name.startswith("tasks+0x") and name.endswith("(task)")]) == 3


def test_depend_clauses_become_edges(tasks, recorded):
    trace = recorded(tasks)
    chain = [(link, link + 1) for link in range(5)]
    edges = sorted(zip(trace.task_edges.before.tolist(), trace.task_edges.after.tolist(), strict=True))
    assert edges == [*chain, (5, 6), (5, 7), (6, 8), (7, 8)]
    assert sum(count for path, count in visits_by_path(trace).items() if path.endswith("tasks.c:15 (task)")) == 6


def test_loops_and_locks_are_recorded(tasks, recorded):
    trace = recorded(tasks)
    assert sorted(Counter(trace.locks.lock.tolist()).values()) == [4, 4]
    assert visits_by_path(trace)["!$omp parallel @tasks.c:27/!$omp for @tasks.c:27"] == 2


def test_workers_leave_a_parallel_region_with_their_master(tasks, recorded):
    trace = recorded(tasks)
    teams, time_ns = trace.teams, trace.events.time_ns
    assert len(teams) == 4
    assert (time_ns[teams.end_event] <= time_ns[teams.join_event]).all()


def test_unusual_constructs_are_recorded_whole(built, recorded):
    trace = recorded(built("gcc", "constructs.c", "-O2", "-fopenmp"))
    # fib(10) has 88 calls that recurse, each with two tasks.
    assert len(trace.tasks) == 2 * 88 + 4 + 2
    assert (trace.tasks.complete_event >= 0).all()
    # If one inner team ends before the other begins, the runtime gives both the same worker.
    assert len(trace.definitions.locations) in (3, 4)
    assert len(trace.locks) == 4 + 4
    assert not trace.skipped
