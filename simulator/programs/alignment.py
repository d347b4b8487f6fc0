"""The distance matrix of a multiple sequence alignment: the first study of Huck et al. (SC 2008)."""

from pydantic import PositiveFloat, PositiveInt

from tracetruth.data.truth import TrueCause
from tracetruth.simulator.cause import Cause, by_nature
from tracetruth.simulator.engine.clock import Program
from tracetruth.simulator.engine.setup import Setup
from tracetruth.simulator.engine.survey import Survey
from tracetruth.simulator.mpi.rank import Rank
from tracetruth.simulator.openmp.directives import Team
from tracetruth.simulator.openmp.parallel import parallel
from tracetruth.simulator.openmp.policy import policy_of
from tracetruth.simulator.program import PROGRAMS


class _TriangularLoop(Cause):
    def present(self, setup: Setup, survey: Survey) -> Setup:
        return setup

    def fixed(self, setup: Setup, survey: Survey) -> Setup:
        return setup.with_runtime(schedule="dynamic", chunk=1)

    def describe(self, survey: Survey) -> TrueCause:
        return TrueCause(kind=self.kind, region="inner_loop")


def _problems(setup: Setup) -> list[Cause]:
    policy = policy_of(setup.runtime)
    is_even = setup.threads == 1 or (policy.schedule == "dynamic" and policy.chunk in (None, 1))
    return [] if is_even else [_TriangularLoop(kind="imbalance")]


@PROGRAMS.register("alignment")
@by_nature(_problems)
def alignment(mpi: Rank, *, sequences: PositiveInt = 400, pair_s: PositiveFloat = 2e-4) -> Program:
    """Compares each protein sequence with all later ones, in a triangular OpenMP loop with a static schedule."""
    lengths = mpi.random("lengths").uniforms(sequences, 0.5, 1.5)
    later_lengths = lengths[::-1].cumsum()[::-1] - lengths

    def distance_matrix(omp: Team) -> None:
        with omp.region("outer_loop"):
            for first in omp.loop(sequences):
                omp.compute("inner_loop", float(pair_s * lengths[first] * later_lengths[first]))

    yield from mpi.compute("read_sequences", 0.02 * pair_s * sequences)
    yield from parallel(mpi, distance_matrix)
    yield from mpi.compute("write_distances", 0.02 * pair_s * sequences)
