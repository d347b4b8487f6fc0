"""An application drawn from the seed, so that no detector can learn the list of programs."""

from dataclasses import dataclass
from itertools import islice
from typing import Annotated

from pydantic import Field, PositiveFloat, PositiveInt

from tracetruth.simulator.engine.clock import Program
from tracetruth.simulator.mpi.rank import Rank
from tracetruth.simulator.program import PROGRAMS
from tracetruth.simulator.programs.applications import exchange, inside, shift, start_up, work, write_file
from tracetruth.support.randomness import Stream

_VERBS = "calc update apply advance gather eval build project filter sweep pack relax".split()  # noqa: SIM905
_NOUNS = "flux field stress cells nodes energy source faces pressure zones moments bounds".split()  # noqa: SIM905
_COMMUNICATIONS = ("none", "exchange", "exchange", "shift", "allreduce")


@dataclass(frozen=True)
class _Phase:
    """Kernels under a chain of callers, perhaps repeated, and then a communication."""

    callers: tuple[str, ...]
    kernels: dict[str, float]
    """Each one's share of the work of a step."""
    sizes: tuple[float, ...]
    """The share of that work in each pass: equal for stages, unequal for zones."""
    converges: bool
    """Whether each step needs another number of passes."""
    communication: str
    communicates_in_each_pass: bool
    communicator: str
    nbytes: int


@dataclass(frozen=True)
class _Design:
    outer: tuple[str, ...]
    step_region: tuple[str, ...]
    phases: tuple[_Phase, ...]
    occasional: tuple[tuple[int, _Phase], ...]
    """Phases that run on every nth step."""
    first_loop: tuple[int, _Phase]
    block: int
    """If not 0, the steps are an inner loop of this length."""
    warm_up: bool
    write_every: int
    growth: float
    uneven_kernel: str
    load_moves: bool


def _design(stream: Stream, uneven: float) -> _Design:
    names = iter(stream.shuffled([f"{verb}_{noun}" for verb in _VERBS for noun in _NOUNS]))

    def chance(probability: float) -> bool:
        return stream.uniform() < probability

    def phase(shares: list[float], communication: str, passes: int = 1) -> _Phase:
        loop = stream.choice(("stages", "zones", "solver"))
        sizes = [20 ** stream.uniform() if loop == "zones" else 1.0 for _ in range(passes)]
        return _Phase(
            callers=tuple(islice(names, stream.integer(0, 3))),
            kernels=dict(zip(islice(names, len(shares)), shares, strict=True)),
            sizes=tuple(size / sum(sizes) for size in sizes),
            converges=loop == "solver" and passes > 1,
            communication=communication,
            communicates_in_each_pass=loop != "zones",
            communicator=next(names),
            nbytes=round(1000 * 200 ** stream.uniform()),
        )

    # In the recordings the largest kernel takes from a half to nine tenths of a step, and most take under 1%.
    decay = stream.uniform(0.15, 0.7)
    weights = [decay**place + 0.003 for place in range(stream.integer(7, 16))]
    shares = stream.shuffled([weight / sum(weights) for weight in weights])
    count = stream.integer(2, 5)
    phases = tuple(
        phase(
            shares[number::count],
            stream.choice(_COMMUNICATIONS) if number else "exchange",
            stream.integer(3, 8) if chance(0.3) else 1,
        )
        for number in range(count)
    )
    occasional = tuple(
        (every, phase([stream.uniform(0.002, 0.05) for _ in range(stream.integer(1, 5))], kind, stream.integer(1, 4)))
        for every, kind in ((stream.integer(4, 6), "exchange"), (10, "allreduce"))
        if chance(0.45)
    )
    large = [name for one in phases for name, share in one.kernels.items() if share > 0.08]
    return _Design(
        outer=tuple(islice(names, stream.integer(0, 2))),
        step_region=tuple(islice(names, stream.integer(0, 1))),
        phases=phases,
        occasional=occasional,
        first_loop=(stream.integer(5, 30) * chance(0.4), phase([stream.uniform(0.02, 0.3)], "allreduce")),
        block=stream.choice((5, 8, 10)) * chance(0.25),
        warm_up=chance(0.3),
        write_every=stream.choice((5, 10)) * chance(0.3),
        growth=stream.uniform(2, 6) if chance(0.2) else 1.0,
        uneven_kernel=stream.choice(large) if chance(uneven) else "",
        load_moves=chance(0.35),
    )


@PROGRAMS.register("random-application")
def random_application(
    mpi: Rank,
    *,
    iterations: PositiveInt = 40,
    seconds: PositiveFloat = 0.03,
    uneven: Annotated[float, Field(ge=0, le=1)] = 0.15,
) -> Program:
    """Another call tree, other loops and other names for each seed. With the chance `uneven`, it has an imbalance."""
    design = _design(mpi.random("design"), uneven)
    yield from start_up(mpi, mpi.random("start-up").uniform(1, 5) * seconds)
    for _ in range(design.first_loop[0]):
        yield from _run(mpi, design, design.first_loop[1], seconds, -1)
    with inside(mpi, *design.outer):
        if design.warm_up:
            yield from _step(mpi, design, seconds, -1)
            yield from mpi.barrier()
        steps = mpi.iterations(iterations)
        for _ in range(0, iterations, design.block or iterations):
            with inside(mpi, *["run_steps"] * bool(design.block)):
                for step in islice(steps, design.block or iterations):
                    size = (1 + (design.growth - 1) * step / iterations) / ((1 + design.growth) / 2)
                    yield from _step(mpi, design, seconds * size, step)
            with mpi.region("report"):
                yield from mpi.allreduce(32)
        next(steps, None)


def _step(mpi: Rank, design: _Design, seconds: float, step: int) -> Program:
    with inside(mpi, *design.step_region):
        for phase in design.phases:
            yield from _run(mpi, design, phase, seconds, step)
    for every, phase in design.occasional:
        if step % every == every - 1:
            yield from _run(mpi, design, phase, seconds, step)
    # With threads, the writing would be a serial section: a loss that no twin measures.
    if design.write_every and step % design.write_every == 0 and mpi.simulation.setup.threads == 1:
        with mpi.region("write_output"):
            yield from write_file(mpi, 0.5 * seconds)


def _run(mpi: Rank, design: _Design, phase: _Phase, seconds: float, step: int) -> Program:
    sizes = phase.sizes
    if phase.converges:
        sizes = sizes[:1] * round(len(sizes) * mpi.random("passes", phase.communicator, step).uniform(0.6, 1.4))
    with inside(mpi, *phase.callers):
        for number, size in enumerate(sizes, start=1):
            kernels = {kernel: share * size * seconds for kernel, share in phase.kernels.items()}
            if design.uneven_kernel in kernels:
                kernels[design.uneven_kernel] *= _load(mpi, design, step)
            yield from work(mpi, kernels)
            if phase.communication != "none" and (phase.communicates_in_each_pass or number == len(sizes)):
                with mpi.region(phase.communicator):
                    if phase.communication == "allreduce":
                        yield from mpi.allreduce(8)
                    elif phase.communication == "shift":
                        yield from shift(mpi, phase.nbytes, 1)
                    else:
                        yield from exchange(mpi, phase.nbytes)


def _load(mpi: Rank, design: _Design, step: int) -> float:
    """One rank has more of the uneven kernel's work: always the same, or another every few steps."""
    heavy = mpi.random("heavy", step // 4 * design.load_moves).integer(0, mpi.size - 1)
    return mpi.random("load").uniform(1.3, 2.2) if mpi.rank == heavy else 1.0
