"""The compiled engine gives the run that SimPy gives, and leaves to it what depends on time."""

from dataclasses import dataclass, replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from simulator_helpers import COLLECTIVES, WIRED

from tracetruth.simulator.cause import parse_cause
from tracetruth.simulator.engine.running import run, simulated
from tracetruth.simulator.engine.setup import Setup
from tracetruth.simulator.engine.simulation import Simulation
from tracetruth.simulator.engine.work import SiteChange
from tracetruth.simulator.machine.description import load_machine
from tracetruth.simulator.machine.noise import Noise
from tracetruth.simulator.mpi.collectives.algorithms import ALGORITHMS
from tracetruth.simulator.mpi.matching import ANY_TAG
from tracetruth.simulator.noted.noting import NeedsSimPyError
from tracetruth.simulator.noted.timing import compiled_run
from tracetruth.simulator.program import PROGRAMS
from tracetruth.support.errors import InputError


def assert_same_run(setup):
    fast, reference = compiled_run(setup), simulated(Simulation(setup))
    assert fast.trace == reference.trace
    assert fast.trace.definitions == reference.trace.definitions
    assert (fast.runtime_s, fast.worst_noise_stall_s) == (reference.runtime_s, reference.worst_noise_stall_s)
    assert described(fast.survey) == described(reference.survey)


def described(survey):
    tallies = [
        (each.region, each.rank, each.by_iteration_ns, each.nbytes) for own in survey.tallies.values() for each in own
    ]
    return tallies, list(survey.regions.items()), survey.iterations, survey.iteration_starts_s.tobytes()


def work(mpi, comm, number, size, choice):
    if (mpi.rank + choice) % 3:
        yield from mpi.compute(f"phase{(mpi.rank * choice + number) % 4}", size * 1e-7, item=choice % 3 or None)
    else:
        yield from mpi.compute(f"phase{number % 4}", instructions=size * 50, nbytes=size * choice, remote=0.5)


def message(mpi, comm, number, size, choice):
    sender, receiver = choice % comm.size, (choice + number) % comm.size
    if comm.rank == sender != receiver:
        yield from mpi.send(receiver, size, tag=number, comm=comm)
    elif comm.rank == receiver != sender:
        yield from mpi.wait((yield from mpi.recv(sender, comm=comm)))


def chain(mpi, comm, number, size, choice):
    left, right = comm.rank - 1 if comm.rank else None, comm.rank + 1 if comm.rank + 1 < comm.size else None
    if choice % 2:
        yield from mpi.sendrecv(left, right, size, tag=number, comm=comm)
    else:
        yield from mpi.waitall([mpi.isend(right, size, comm=comm), mpi.irecv(left, comm=comm)])


def ring(mpi, comm, number, size, choice):
    yield from mpi.sendrecv((comm.rank + choice) % comm.size, (comm.rank - choice) % comm.size, size, comm=comm)


def tags_out_of_order(mpi, comm, number, size, choice):
    to, of = (comm.rank + choice) % comm.size, (comm.rank - choice) % comm.size
    with mpi.region(f"exchange{mpi.rank % 2}"):
        requests = [mpi.isend(to, size + tag, tag=tag, comm=comm) for tag in (1, 2, 1, 3)]
        yield from mpi.compute("phase0", 1e-5 * mpi.rank)
        requests += [mpi.irecv(of, tag=tag, comm=comm) for tag in (2, ANY_TAG, 3, 1)]
        yield from mpi.wait(requests[choice])
        yield from mpi.waitall(requests)


def split(mpi, comm, number, size, choice):
    if part := (yield from mpi.split(None if comm.rank == choice else comm.rank % 2, comm=comm)):
        yield from mpi.allgather(size, comm=part)


def collective(operation):
    def call(mpi, comm, number, size, choice):
        arguments = {} if operation == "barrier" else {"nbytes": size}
        if operation in ("bcast", "reduce", "gather", "scatter"):
            arguments["root"] = choice % comm.size
        yield from getattr(mpi, operation)(comm=comm, **arguments)

    return call


ACTIONS = st.one_of(
    st.sampled_from([work, message, chain, ring, tags_out_of_order, split]),
    st.sampled_from([work, message, *map(collective, COLLECTIVES)]),
)
STEPS = st.tuples(ACTIONS, st.booleans(), st.sampled_from([0, 64, 4095, 4096, 100_000]), st.integers(0, 7))


def program(mpi, *, steps, iterations):
    half = yield from mpi.split(mpi.rank % 2, -mpi.rank)
    yield from work(mpi, half, 0, 1000, 1)
    for _ in mpi.iterations(iterations):
        for number, (action, on_half, size, choice) in enumerate(steps):
            yield from action(mpi, half if on_half else mpi.world, number, size, choice)
    yield from work(mpi, half, 0, 1000, 1)


@dataclass(frozen=True)
class Change:
    region: str
    factor: float

    def apply(self, work, site):
        scaled = work.scaled(self.factor + site.rank / 7 + (site.iteration + 1) / 3)
        return scaled._replace(stall_s=work.stall_s + 1e-4 * site.first)


@st.composite
def setups(draw):
    machine = {
        "preset": draw(st.sampled_from(["cluster", "ideal"])),
        "ranks_per_node": draw(st.integers(1, 3)),
        "nodes_per_switch": 2,
        "speed": draw(st.sampled_from([1, 1.7])),
        "eager_limit_bytes": draw(st.sampled_from([4096, 0, 10**6])),
        "between_nodes": {"handshake_s": 1e-6},
        "collectives": {name: draw(st.sampled_from(list(each))) for name, each in ALGORITHMS.items()},
    }
    changes = st.builds(Change, st.sampled_from(["phase0", "phase1"]), st.floats(0.1, 3))
    return Setup(
        program,
        ranks=draw(st.integers(1, 9)),
        parameters={"steps": draw(st.lists(STEPS, min_size=2, max_size=8)), "iterations": draw(st.integers(0, 3)) or 2},
        machine=load_machine(machine),
        noise=draw(st.sampled_from([Noise(), Noise(level=0), Noise(level=10, jitter_hz=2000)])),
        seed=draw(st.integers(0, 99)),
        work_changes=tuple(draw(st.lists(changes, max_size=3))),
        counters=draw(st.booleans()),
    )


@settings(max_examples=60)
@given(setups())
def test_both_engines_give_the_same_run_and_the_same_twin(setup):
    assert_same_run(setup)
    assert_same_run(replace(setup, work_changes=setup.work_changes[1:], noise_draw=1))


@pytest.mark.parametrize("name", ["halo", "cg", "wavefront", "transpose", "particles", "adaptive-mesh", "pingpong"])
def test_the_regular_programs_are_compiled(name):
    parameters = {"iterations": 3}
    assert_same_run(Setup(PROGRAMS[name], 21, parameters=parameters, machine=load_machine("cluster"), noise=Noise()))


@pytest.mark.parametrize(
    "table",
    [
        {"kind": "imbalance", "ranks": [1, 4], "factor": 1.3, "iterations": [1, 3]},
        {"kind": "imbalance", "variant": "hot_spot", "ranks": [4, 1, 2], "factor": 2},
        {"kind": "delay", "ranks": [2], "seconds": 0.01, "period": 2},
        {"kind": "delay", "seconds": 0.01, "region": "setup"},
        {"kind": "degradation", "ranks": [0], "factor": 2, "iterations": [1, 3], "lasting": True},
        {"kind": "variability", "factor": 2},
        {"kind": "variability", "factor": 2, "together": True},
        {"kind": "variability", "factor": 2, "ranks": [3, 5]},
    ],
    ids=str,
)
def test_a_cause_as_a_table_is_the_cause_piece_by_piece(table):
    setup = Setup(PROGRAMS["wavefront"], 6, parameters={"iterations": 5}, noise=Noise())
    assert_same_run(parse_cause({"region": "sweep", **table}, "test").present(setup, run(setup).survey))


def test_a_program_runs_once_for_all_its_twins():
    started = []

    def once(mpi):
        started.append(mpi.rank)
        yield from mpi.compute("phase0", 1.0)

    setup = Setup(once, 1)
    assert run(setup).runtime_s == 1
    assert run(setup.with_machine(speed=2)).runtime_s == 0.5
    assert run(setup.with_work_change(Change("phase0", 3))).runtime_s == 3.0001
    assert started == [0]


def any_source(mpi):
    yield from mpi.send(0) if mpi.rank else mpi.recv()


def polling(mpi):
    yield from mpi.send(0) if mpi.rank else mpi.test(mpi.irecv(1))


def asks_for_the_size(mpi):
    message = yield from mpi.sendrecv(1 - mpi.rank, 1 - mpi.rank, 8)
    yield from mpi.compute("unpack", message.nbytes * 1e-6)


def streams(mpi):
    yield from mpi.compute("copy", nbytes=1e6)
    yield from mpi.barrier()


@pytest.mark.parametrize(
    ("body", "machine"),
    [
        (any_source, {}),
        (polling, {}),
        (asks_for_the_size, {}),
        (streams, {"link_bandwidth": 1e9}),
        (streams, {"socket_bandwidth": 1e9}),
    ],
)
def test_what_depends_on_time_or_on_a_message_is_left_to_simpy(body, machine):
    setup = Setup(body, 2, machine=WIRED).with_machine(**machine)
    with pytest.raises(NeedsSimPyError):
        compiled_run(setup)
    assert run(setup).trace == simulated(Simulation(setup)).trace


def test_what_ranks_share_across_a_collective_is_there_after_it():
    shares = {}

    def total(mpi):
        shares[mpi.rank] = mpi.rank + 1
        yield from mpi.allreduce()
        yield from mpi.compute("work", sum(shares.values()))

    assert [tally.work_ns for tally in run(Setup(total, 3)).survey.tallies["work"]] == [6 * 10**9] * 3


def test_an_endless_loop_that_waits_is_still_a_deadlock(monkeypatch):
    def server(mpi):
        while True:
            yield from mpi.recv(1 - mpi.rank)

    monkeypatch.setattr("tracetruth.simulator.noted.noting._MOST_BYTES_AHEAD", 10_000)
    with pytest.raises(InputError, match="Deadlock"):
        run(Setup(server, 2))


def test_a_site_change_whose_method_is_misspelt_is_refused():
    with pytest.raises(TypeError, match="Slower changes nothing: define factor_at"):
        type("Slower", (SiteChange,), {"factor": lambda self, site: 2.0})
