"""What each directive does to a team's time."""

import pytest
from openmp_helpers import MS, traced, visits_ms

from tracetruth.data.events import Kind
from tracetruth.formats.registry import read, write
from tracetruth.simulator.engine.running import run
from tracetruth.simulator.engine.setup import Setup
from tracetruth.simulator.openmp.parallel import parallel
from tracetruth.support.errors import InputError


@pytest.mark.parametrize(
    ("schedule", "chunk", "threads_by_iteration"),
    [
        ("static", None, "0001122"),
        ("static", 2, "0011220"),
        ("dynamic", None, "0120120"),
        ("dynamic", 3, "0001112"),
        ("guided", None, "0001122"),
        ("guided", 3, "0001112"),
    ],
)
def test_a_schedule_deals_seven_iterations_to_three_threads(schedule, chunk, threads_by_iteration):
    def body(omp):
        for index in omp.loop(7, schedule=schedule, chunk=chunk):
            omp.compute(f"iteration {index}", (10 + index / 10) * MS)

    trace = traced(body, 3)
    ran_on = [visits_ms(trace, f"iteration {index}")[0][0] for index in range(7)]
    assert "".join(str(list(dict.fromkeys(ran_on)).index(thread)) for thread in ran_on) == threads_by_iteration


@pytest.mark.parametrize(("nowait", "runtime_ms"), [(False, 6), (True, 4)])
def test_nowait_lets_two_opposite_loops_even_out(nowait, runtime_ms):
    def body(omp):
        for lengths in ([1, 3], [3, 1]):
            for index in omp.loop(2, nowait=nowait):
                omp.compute("work", lengths[index] * MS)

    assert traced(body).runtime_s == pytest.approx(runtime_ms * MS)


def test_single_goes_to_the_first_thread_there_and_master_to_thread_0():
    def body(omp):
        for thread in omp.threads():
            omp.compute("own", (3 - thread) * MS)
        with omp.single():
            omp.compute("once", 4 * MS)
        with omp.master():
            omp.compute("first", MS)
        omp.barrier()
        omp.compute("all", MS)

    trace = traced(body, 3)
    assert visits_ms(trace, "once") == [(2, 1, 5)]
    assert visits_ms(trace, "first") == [(0, 5, 6)]
    assert visits_ms(trace, "all") == [(0, 6, 7), (1, 6, 7), (2, 6, 7)]


def test_the_third_section_goes_to_the_thread_that_is_free_first():
    def body(omp):
        for section in omp.sections(3):
            omp.compute("part", [5, 2, 4][section] * MS)

    assert sorted(visit[1:] for visit in visits_ms(traced(body), "part")) == [(0, 2), (0, 5), (2, 6)]


@pytest.mark.parametrize("guard", ["critical", "lock"])
def test_a_lock_is_given_in_the_order_of_arrival(guard):
    def body(omp):
        for thread in omp.threads():
            omp.compute("own", (3 - thread) * MS)
        with getattr(omp, guard)("sum"):
            omp.compute("add", 5 * MS)

    assert visits_ms(traced(body, 3), "add") == [(2, 1, 6), (1, 6, 11), (0, 11, 16)]


@pytest.mark.parametrize(
    ("scheduler", "priority", "order"),
    [
        ("fifo", 0, "abc"),
        ("lifo", 0, "cba"),
        ("work-stealing", 0, "cba"),
        ("critical-path-first", 0, "bca"),
        ("fifo", 1, "cab"),
        ("work-stealing", -1, "bac"),
    ],
)
def test_the_order_in_which_one_thread_runs_its_tasks(scheduler, priority, order):
    def body(omp):
        for name, ms in {"a": 1, "b": 3, "c": 2}.items():
            with omp.task(priority=priority * (name == "c")):
                omp.compute(f"task {name}", ms * MS)

    trace = traced(body, 1, scheduler=scheduler)
    assert "".join(sorted("abc", key=lambda name: visits_ms(trace, f"task {name}")[0][1])) == order


def test_a_thief_takes_the_oldest_task():
    def body(omp):
        for thread in omp.threads():
            for name in "abc" if thread == 0 else "":
                with omp.task():
                    omp.compute(f"task {name}", 5 * MS)
            omp.compute("own", thread * MS)

    trace = traced(body, scheduler="work-stealing")
    assert [visits_ms(trace, f"task {name}") for name in "abc"] == [[(1, 1, 6)], [(0, 5, 10)], [(0, 0, 5)]]


@pytest.mark.parametrize(("untied", "stranger_starts_ms"), [(False, 10), (True, 2)])
def test_only_an_untied_task_frees_its_thread_for_strangers_while_it_waits(untied, stranger_starts_ms):
    def body(omp):
        with omp.master():
            with omp.task(untied=untied, priority=2):
                with omp.task(priority=1):
                    omp.compute("child", 10 * MS)
                omp.compute("parent", 2 * MS)
                omp.taskwait()
            with omp.task():
                omp.compute("stranger", MS)
        for thread in omp.threads():
            omp.compute("own", thread * 1e-9)

    assert visits_ms(traced(body), "stranger")[0][1] == pytest.approx(stranger_starts_ms, abs=1e-3)


def test_each_task_pays_for_its_creation_and_its_start():
    def body(omp):
        for _ in range(10):
            with omp.task():
                omp.compute("work", MS)

    trace = traced(body, 1, overhead=1, create_s=2 * MS, switch_s=3 * MS, fork_s=0, barrier_s=0)
    assert trace.runtime_s == pytest.approx(10 * 6 * MS)


def test_a_thread_can_call_mpi():
    def body(omp):
        with omp.master():
            omp.call(lambda mpi: mpi.allreduce())

    assert len(traced(body, ranks=3).collectives) == 2 * 3, "its own, and the one after the region"


@pytest.mark.parametrize("record_depends", [True, False])
def test_thread_task_and_lock_records_survive_otf2(tmp_path, record_depends):
    def body(omp):
        with omp.single():
            for number in range(3):
                with omp.task(writes="x", untied=True), omp.critical():
                    omp.parameter("number", number)
                    omp.compute("work", MS)

    trace = traced(body, overhead=1, record_depends=record_depends)
    write(trace, tmp_path / "run")
    again = read(tmp_path / "run")
    assert (len(again.tasks), len(again.locks), len(again.task_edges)) == (3, 3, 2 * record_depends)
    assert len(again.events.of_kind(Kind.PARAMETER)) == 3


def barrier_in_a_task(omp):
    with omp.task():
        omp.barrier()


def lock_taken_twice(omp):
    with omp.lock(1), omp.lock(1):
        pass


def yielding(omp):
    yield


@pytest.mark.parametrize(
    ("body", "runtime", "message"),
    [
        (barrier_in_a_task, {}, r"test_constructs.py, line \d+.*must reach a barrier"),
        (lock_taken_twice, {}, "(?s)Deadlock.*thread 1, is waiting for a lock"),
        (yielding, {}, "must not yield"),
        (lambda omp: omp.loop(4, schedule="dinamic"), {}, "Did you mean 'dynamic'"),
        (lambda omp: omp.loop(4, chunk=0), {}, "chunks of 1 or more"),
        (lambda omp: omp.loop(10**9), {}, "TRACETRUTH_MAX_STEPS"),
        (lambda omp: omp.compute("work", -1), {}, r"test_constructs.py, line \d+.*not negative"),
        (lambda omp: omp.call(lambda mpi: parallel(mpi, print)), {}, "Nested parallel regions"),
        (lambda omp: None, {"scheduler": "random"}, "work-stealing"),
    ],
)
def test_a_mistake_is_named(body, runtime, message):
    with pytest.raises(InputError, match=message):
        traced(body, **runtime)


def test_a_body_that_never_stops_making_tasks_is_refused(monkeypatch):
    def body(omp):
        while True:
            with omp.task():
                pass

    monkeypatch.setenv("TRACETRUTH_MAX_STEPS", "100")
    with pytest.raises(InputError, match="101 tasks, iterations and other steps"):
        traced(body)


def test_a_parallel_region_without_yield_from_is_reported():
    def program(mpi):
        parallel(mpi, lambda omp: None)
        yield from mpi.compute("work", MS)

    with pytest.raises(InputError, match="yield from"):
        run(Setup(program, 1, 2))
