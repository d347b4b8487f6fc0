"""A parallel run's time as computation, communication and idling (figure 3 of Lemeire, Maes and Dirkx).

Each row is one run of the MPI simulator. Times are means over the ranks, so the three add up to the runtime.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from tracetruth.simulator.engine.clock import Program
from tracetruth.simulator.engine.running import run
from tracetruth.simulator.engine.setup import Setup
from tracetruth.simulator.experiments.system import (
    MODELS,
    Equation,
    ExperimentSettings,
    System,
    Values,
    log_uniform,
    one_of,
)
from tracetruth.simulator.machine.description import LogGP, Machine
from tracetruth.simulator.mpi.rank import Rank
from tracetruth.support.errors import InputError

_SECONDS_PER_CELL = 2e-9
_BYTES_PER_EDGE_CELL = 64
_RUN_INPUTS = ("ranks", "size", "latency_s", "bandwidth", "imbalance", "computation_s")


class Times(NamedTuple):
    communication_s: float
    idle_s: float
    runtime_s: float


def _step(mpi: Rank, *, mean_s: float, imbalance: float, nbytes: int) -> Program:
    """Rank 0 does `imbalance` times the mean work. Then all meet, exchange an edge and agree on the residual."""
    share = imbalance if mpi.rank == 0 else (mpi.size - imbalance) / (mpi.size - 1)
    yield from mpi.compute("solve", mean_s * share)
    yield from mpi.barrier()
    yield from mpi.waitall([mpi.irecv((mpi.rank - 1) % mpi.size), mpi.isend((mpi.rank + 1) % mpi.size, nbytes)])
    yield from mpi.allreduce(8)


@lru_cache(maxsize=100_000)
def run_times(ranks: float, size: float, latency_s: float, bandwidth: float, imbalance: float, mean_s: float) -> Times:
    """Idle time is the wait for the slowest rank's work, and communication is all that comes after it."""
    if ranks % 1 or ranks < 2 or not 1 <= imbalance <= ranks:
        raise InputError("The parallel model needs a whole number of ranks from 2, and an imbalance from 1 to that.")
    machine = Machine(ranks_per_node=1, between_nodes=LogGP(latency_s=latency_s, bandwidth=bandwidth))
    parameters = {
        "mean_s": mean_s,
        "imbalance": imbalance,
        "nbytes": round(_BYTES_PER_EDGE_CELL * (size / ranks) ** 0.5),
    }
    result = run(Setup(_step, int(ranks), parameters=parameters, machine=machine))
    work_s = [tally.work_ns / 1e9 for tally in result.survey.tallies["solve"]]
    return Times(result.runtime_s - max(work_s), max(work_s) - sum(work_s) / ranks, result.runtime_s)


def _measured(name: str, parents: tuple[str, ...]) -> Equation:
    def function(*columns: Values) -> Values:
        return np.array([getattr(run_times(*map(float, row)), name) for row in zip(*columns, strict=True)])

    return Equation(name, parents, function, arguments=_RUN_INPUTS)


@MODELS.register("parallel")
def parallel_run(settings: ExperimentSettings, seed: int) -> System:
    knobs = (
        one_of("ranks", [2, 4, 8, 16, 32]),
        log_uniform("size", 1e5, 1e7, whole=True),
        log_uniform("latency_s", 1e-6, 5e-5),
        log_uniform("bandwidth", 5e7, 2e9),
        log_uniform("imbalance", 1.1, 1.9),
    )
    equations = (
        Equation("computation_s", ("size", "ranks"), lambda size, ranks: _SECONDS_PER_CELL * size / ranks),
        _measured("communication_s", ("ranks", "size", "latency_s", "bandwidth")),
        _measured("idle_s", ("computation_s", "imbalance")),
        Equation("runtime_s", ("computation_s", "communication_s", "idle_s"), lambda a, b, c: a + b + c),
    )
    return System(knobs, equations)
