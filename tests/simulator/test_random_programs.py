"""What must hold for any program."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from simulator_helpers import random_programs, simulated

from tracetruth.formats.registry import read, write
from tracetruth.simulator.machine.description import load_machine, machine_presets
from tracetruth.simulator.machine.noise import Noise


@st.composite
def random_runs(draw):
    """A function that simulates the same thing each time."""
    ranks, program = draw(random_programs())
    machine = load_machine({"preset": draw(st.sampled_from(list(machine_presets()))), "ranks_per_node": 2})
    options = {"seed": draw(st.integers(0, 99)), "noise": Noise(), "counters": draw(st.booleans())}
    return lambda: simulated(program, ranks, machine, **options)


@given(random_runs())
def test_every_message_is_matched_and_no_receive_ends_before_its_send_begins(simulate):
    trace = simulate().trace
    assert not trace.skipped
    assert np.all(
        trace.visits.leave_ns[trace.messages.receive_visit] >= trace.visits.enter_ns[trace.messages.send_visit]
    )


@given(random_runs())
def test_each_ranks_time_adds_up_to_its_runtime(simulate):
    run = simulate()
    visits, events = run.trace.visits, run.trace.events
    assert np.all(visits.exclusive_ns >= 0)
    totals = np.bincount(visits.location, visits.exclusive_ns)
    assert np.array_equal(totals, events.time_ns[events.starts[1:] - 1] - events.time_ns[events.starts[:-1]])
    assert totals.max() / 1e9 == run.runtime_s


@settings(max_examples=40)
@given(random_runs())
def test_the_same_seed_gives_the_same_trace(simulate):
    assert simulate().trace == simulate().trace


@settings(max_examples=30)
@given(random_runs())
def test_a_trace_survives_otf2_and_back(tmp_path_factory, simulate):
    trace, folder = simulate().trace, tmp_path_factory.mktemp("archive")
    write(trace, folder, format="otf2")
    assert read(folder) == trace
