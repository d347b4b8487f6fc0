import numpy as np
import pytest
from trace_helpers import Sketch

from tracetruth.data.events import Kind
from tracetruth.simulator.engine.flaws import Flaws
from tracetruth.simulator.engine.running import run
from tracetruth.simulator.engine.setup import Setup
from tracetruth.simulator.machine.noise import Noise
from tracetruth.simulator.programs.halo import halo
from tracetruth.simulator.programs.wavefront import wavefront

MS = 1_000_000
STEPS = range(10)


def without(line, kind, *steps):
    """Remove these of the line's records of one kind."""
    own = [event for event in line.events if event[1] == kind]
    for step in steps:
        line.events.remove(own[step])


def stream(skew=0):
    """A message every 10 ms, which arrives 1 ms later."""
    sketch = Sketch(ranks=2)
    for step in STEPS:
        sketch[0].send(1, 10 * step + 1, 10 * step + 1)
        sketch[1].irecv(skew + 10 * step, step).wait(skew + 10 * step, skew + 10 * step + 2, received={step: 0})
    return sketch


def took_ms(trace):
    return ((trace.messages.receive_ns - trace.messages.send_ns) // MS).tolist()


@pytest.mark.parametrize("skew", [0, 55, -55])
@pytest.mark.parametrize(("sends", "receives"), [([3], []), ([], [3]), ([0], []), ([], [0]), ([6], [2]), ([2, 3], [])])
def test_messages_after_a_lost_record_meet_their_own_partners(sends, receives, skew):
    sketch = stream(skew)
    without(sketch[0], Kind.SEND, *sends)
    without(sketch[1], Kind.IRECV, *receives)
    # Two losses may cancel, and a trace in which every record has a partner is left alone.
    sketch[0].send(1, 100, 100, tag=9)
    assert took_ms(sketch.trace()) == [1 + skew] * (10 - len(sends) - len(receives))


def test_sizes_show_a_call_that_was_lost_whole():
    sketch = Sketch(ranks=2)
    for step in STEPS:
        sketch[0].send(1, step, step, nbytes=step)
        if step != 4:
            sketch[1].recv(0, 50, 50, nbytes=step)
    assert sketch.trace().messages.nbytes.tolist() == [0, 1, 2, 3, 5, 6, 7, 8, 9]


def test_times_that_would_fit_better_after_a_shift_are_no_evidence_of_a_loss():
    sketch, times = Sketch(ranks=2), [0, 1, 20, 22, 50, 51, 55, 80, 82, 110, 111]
    for step in STEPS:
        sketch[0].send(1, times[step], times[step])
        sketch[1].recv(0, times[step + 1], times[step + 1])
    sketch[0].send(1, 120, 120, tag=9)
    assert took_ms(sketch.trace()) == np.diff(times).tolist()


def test_a_sender_that_runs_ahead_of_a_recording_that_stops_has_lost_nothing():
    sketch = Sketch(ranks=2)
    for step in STEPS:
        sketch[0].send(1, step, step)
    for step in range(5):
        sketch[1].recv(0, 2 * step, 2 * step + 1)
    assert took_ms(sketch.trace()) == [1, 2, 3, 4, 5]


def test_a_lost_collective_record_is_restored_on_the_communicator_whose_turn_it_is():
    sketch = Sketch(ranks=3)
    pair = sketch.communicator([0, 1])
    for step in STEPS:
        sketch.collective("MPI_Allreduce", 10 * step, 10 * step + 1)
        sketch.collective("MPI_Allreduce", 10 * step + 5, 10 * step + 6, communicator=pair)
    whole = sketch.trace()
    without(sketch[1], Kind.COLLECTIVE_END, 6, 7, 13)
    trace = sketch.trace()
    assert trace == whole
    assert trace.skipped == {"collective records that were restored": 3}


def test_a_collective_in_which_the_recording_stops_stays_incomplete():
    sketch = Sketch(ranks=2)
    for step in STEPS:
        sketch.collective("MPI_Barrier", step, step + 0.5)
    del sketch[1].events[-2:]
    assert sketch.trace().skipped == {"collective calls that lack a member": 1, "regions left open": 1}


def matches(trace):
    messages = trace.messages
    return set(zip(messages.sender, messages.send_ns, messages.receiver, messages.receive_ns, strict=True))


@pytest.mark.parametrize("program", [halo, wavefront])
def test_the_simulators_flaws(program):
    whole = run(Setup(program, 9, noise=Noise())).trace
    assert matches(Flaws(truncate_at=0.6).apply(whole, seed=1)) < matches(whole)

    damaged = Flaws(lost_records=0.005).apply(whole, seed=1)
    assert len(matches(damaged) & matches(whole)) > 0.97 * len(whole.messages)
    exits_ns = [each.events.time_ns[each.collectives.end_event] for each in (damaged, whole)]
    assert np.array_equal(*exits_ns)


@pytest.mark.parametrize("skew", [0, 500])
def test_a_collective_call_that_was_lost_whole_shifts_no_later_one(skew):
    run = Sketch(3)
    for step in range(10):
        for rank in (rank for rank in range(3) if (rank, step) != (1, 4)):
            now = 10 * step + skew * rank
            run[rank].enter("MPI_Barrier", now).event(Kind.COLLECTIVE_END, now + 1, 0, 0, -1).leave(
                "MPI_Barrier", now + 1
            )
    calls = run.trace().frame("collectives")
    step = (run.trace().visits.enter_ns[calls.visit] / 1e6 - skew * calls["rank"]) / 10
    assert step.tolist() == [each for each in range(10) if each != 4 for _ in range(3)]
