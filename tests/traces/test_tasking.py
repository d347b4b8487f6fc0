from trace_helpers import Sketch, ms_by_path

from tracetruth.data.events import Kind
from tracetruth.model.iterations import find_loops

PARALLEL, TASK = "!$omp parallel", "!$omp task"


def fork(run, team, at):
    run[0, 0].event(Kind.FORK, at, 2)
    for thread in range(2):
        run[0, thread].event(Kind.TEAM_BEGIN, at, team).enter(PARALLEL, at)


def join(run, team, at):
    for thread in range(2):
        run[0, thread].leave(PARALLEL, at).event(Kind.TEAM_END, at, team)
    run[0, 0].event(Kind.JOIN, at)


def start(line, team, generation, at):
    return line.event(Kind.TASK_SWITCH, at, team, 0, generation).enter(TASK, at)


def complete(line, team, generation, at):
    return line.leave(TASK, at).event(Kind.TASK_COMPLETE, at, team, 0, generation)


def test_workers_continue_the_path_of_the_fork_and_task_ids_may_repeat():
    run = Sketch(threads=2)
    team = run.team()
    for name, at in (("first", 0), ("second", 10)):
        run[0].enter(name, at)
        fork(run, team, at)
        run[0].event(Kind.TASK_CREATE, at, team, 0, 1)
        complete(start(run[0, 1], team, 1, at + 1), team, 1, at + 4)
        join(run, team, at + 5)
        run[0].leave(name, at + 5)
    trace = run.trace()
    assert ms_by_path(trace, 1) == {
        f"first/{PARALLEL}": 2,
        f"first/{PARALLEL}/{TASK}": 3,
        f"second/{PARALLEL}": 2,
        f"second/{PARALLEL}/{TASK}": 3,
    }
    assert trace.tasks.team_instance.tolist() == [0, 1]
    assert trace.teams.instance.tolist() == [0, 0, 1, 1]
    assert trace.events.time_ns[trace.teams.join_event].tolist() == [5e6, 5e6, 15e6, 15e6]


def test_a_task_may_resume_on_another_thread_at_the_moment_it_was_suspended():
    run = Sketch(threads=2)
    team = run.team()
    fork(run, team, 0)
    run[0].event(Kind.TASK_CREATE, 0, team, 0, 1)
    start(run[0, 1], team, 1, 1).enter("work", 3).event(Kind.TASK_SWITCH, 3, team, 1, 0)
    complete(run[0].event(Kind.TASK_SWITCH, 3, team, 0, 1).leave("work", 8), team, 1, 9)
    join(run, team, 10)
    trace = run.trace()
    assert trace.skipped == {}
    assert ms_by_path(trace, 1) == {PARALLEL: 8, f"{PARALLEL}/{TASK}": 3, f"{PARALLEL}/{TASK}/work": 5}
    assert trace.events.location[trace.tasks.start_event].tolist() == [1]


def test_after_a_child_completes_its_thread_is_back_in_the_waiting_parent():
    run = Sketch(threads=2)
    team = run.team()
    fork(run, team, 0)
    line = start(run[0].event(Kind.TASK_CREATE, 0, team, 0, 1), team, 1, 0)
    line.event(Kind.TASK_CREATE, 1, team, 0, 2).event(Kind.TASK_CREATE, 1, team, 0, 3)
    line.event(Kind.TASK_DEPENDS, 1, team, 0, 2).enter("!$omp taskwait", 1)
    complete(start(line, team, 2, 1), team, 2, 3)
    complete(start(line, team, 3, 4), team, 3, 5)
    complete(line.event(Kind.TASK_SWITCH, 7, team, 0, 1).leave("!$omp taskwait", 7), team, 1, 7)
    join(run, team, 7)
    trace = run.trace()
    assert ms_by_path(trace)[f"{PARALLEL}/{TASK}/!$omp taskwait"] == 3
    assert trace.tasks.parent.tolist() == [-1, 0, 0]
    assert (trace.task_edges.before.tolist(), trace.task_edges.after.tolist()) == ([1], [2])
    assert trace.visits.task[trace.tasks.visit].tolist() == [0, 1, 2]


def test_a_worker_that_enters_a_parallel_region_before_its_master_is_in_the_same_iteration():
    run = Sketch(threads=2)
    team = run.team()
    for start in range(0, 50, 10):
        run[0].event(Kind.FORK, start, 2)
        for thread, enter in enumerate([start + 2, start + 1]):
            run[0, thread].event(Kind.TEAM_BEGIN, enter, team).region("!$omp parallel", enter, start + 9)
            run[0, thread].event(Kind.TEAM_END, start + 9, team)
        run[0].event(Kind.JOIN, start + 9)
    trace = run.trace()
    assert find_loops(trace).chosen.of_event[trace.visits.enter_event].tolist() == [0, 1, 2, 3, 4] * 2
