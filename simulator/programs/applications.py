"""Programs with the shapes of real applications: deep call trees, set-up phases, and loops in and after loops.

The first three follow Score-P recordings of CoMD, miniAMR and NPB MG in their calls and their shares of the time.
`seconds` is the work of an average step.
"""

from collections.abc import Mapping
from contextlib import ExitStack
from itertools import islice

from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt

from tracetruth.simulator.causes.core_and_file_contention import FILE_CALLS
from tracetruth.simulator.engine.clock import Program
from tracetruth.simulator.mpi.rank import Rank
from tracetruth.simulator.openmp.directives import Team
from tracetruth.simulator.openmp.parallel import parallel
from tracetruth.simulator.program import PROGRAMS


def inside(mpi: Rank, *regions: str) -> ExitStack:
    """Enter these regions, the outermost first, with `with`."""
    stack = ExitStack()
    for name in regions:
        stack.enter_context(mpi.region(name))
    return stack


def work(mpi: Rank, kernels: Mapping[str, float]) -> Program:
    """So many seconds in each of these regions. With threads, each is a loop of one parallel region."""

    def loops(omp: Team) -> None:
        for region, seconds in kernels.items():
            for _ in omp.loop(omp.size):
                omp.compute(region, seconds)

    if mpi.simulation.setup.threads > 1:
        yield from parallel(mpi, loops)
    else:
        for region, seconds in kernels.items():
            yield from mpi.compute(region, seconds)


def start_up(mpi: Rank, seconds: float) -> Program:
    with mpi.region("initialize"):
        with mpi.region("read_options"):
            for _ in range(17):
                yield from mpi.compute("add_option", 2e-6)
            yield from mpi.bcast(512)
        for name, share in (("decompose", 0.1), ("build_grid", 0.6), ("initial_state", 0.3)):
            yield from work(mpi, {name: share * seconds})
            with mpi.region("time_stamp"):
                yield from mpi.barrier()


def exchange(mpi: Rank, nbytes: int, tag: int = 0) -> Program:
    """With each neighbour in the grid: receives first, then sends, then a wait for each."""
    neighbours = mpi.neighbours()
    receives = [mpi.irecv(other, tag=tag) for other in neighbours]
    sends = [mpi.isend(other, nbytes, tag=tag) for other in neighbours]
    for receive in receives:
        yield from mpi.wait(receive)
    yield from mpi.waitall(sends)


def shift(mpi: Rank, nbytes: int, by: int) -> Program:
    yield from mpi.sendrecv((mpi.rank + by) % mpi.size, (mpi.rank - by) % mpi.size, nbytes, tag=1)


def write_file(mpi: Rank, seconds: float) -> Program:
    mpi.region(FILE_CALLS["fwrite"])
    yield from mpi.compute("fwrite", seconds)


@PROGRAMS.register("molecular-dynamics")
def molecular_dynamics(
    mpi: Rank, *, iterations: PositiveInt = 60, seconds: PositiveFloat = 0.025, print_every: PositiveInt = 10
) -> Program:
    """One kernel takes nearly all the time. The time steps are an inner loop, inside one that prints."""
    yield from start_up(mpi, 1.5 * seconds)
    yield from _move_atoms(mpi, seconds)
    steps = mpi.iterations(iterations)
    for _ in range(0, iterations, print_every):
        yield from _print_totals(mpi)
        with mpi.region("integrate"):
            for _ in islice(steps, print_every):
                yield from mpi.compute("kick", 0.005 * seconds)
                yield from mpi.compute("drift", 0.006 * seconds)
                yield from _move_atoms(mpi, seconds)
                yield from mpi.compute("kick", 0.005 * seconds)
            with inside(mpi, "total_energy", "sum_reals"):
                yield from mpi.allreduce(16)
    next(steps, None)
    yield from _print_totals(mpi)


def _move_atoms(mpi: Rank, seconds: float) -> Program:
    with mpi.region("migrate"):
        yield from mpi.compute("bin_atoms", 0.008 * seconds)
        for _ in range(3):
            with inside(mpi, "ghost_exchange", "swap_faces"):
                for _ in range(2):
                    yield from mpi.compute("pack_atoms", 0.001 * seconds)
                for by in (1, -1):
                    with mpi.region("send_receive"):
                        yield from shift(mpi, 120_000, by)
                for _ in range(2):
                    yield from mpi.compute("unpack_atoms", 0.0025 * seconds)
        yield from mpi.compute("sort_cells", 0.025 * seconds)
    with mpi.region("forces"):
        yield from mpi.compute("pair_force", 0.93 * seconds)


def _print_totals(mpi: Rank) -> Program:
    with inside(mpi, "count_atoms", "sum_integers"):
        yield from mpi.allreduce(4)
    yield from mpi.compute("print_totals", 2e-5)


@PROGRAMS.register("mesh-refinement")
def mesh_refinement(
    mpi: Rank,
    *,
    iterations: PositiveInt = 50,
    seconds: PositiveFloat = 0.03,
    stages: PositiveInt = 4,
    refine_every: PositiveInt = 5,
    growth: PositiveFloat = 6.0,
) -> Program:
    """Several stages in each step, and refinement on every nth, after which the mesh is larger on all ranks."""
    yield from start_up(mpi, 4 * seconds)
    yield from _refine(mpi, seconds, 0)
    for step in mpi.iterations(iterations):
        epoch = step // refine_every
        size = 1 + (growth - 1) * min(1, epoch * refine_every / (0.65 * iterations))
        # Whole blocks are dealt out, so the ranks' loads differ a little.
        load = size / (1 + 0.62 * (growth - 1)) * mpi.random("blocks", epoch, mpi.rank).uniform(0.98, 1.02)
        for stage in range(stages):
            with mpi.region("fill_ghosts"):
                yield from mpi.compute("copy_faces", 0.47 * seconds * load / stages)
                yield from exchange(mpi, round(40_000 * size))
            for _ in range(4):
                with mpi.region("apply_stencil"):
                    yield from mpi.compute("stencil", 0.47 * seconds * load / stages / 4)
                if stage == 0:
                    with mpi.region("check_mass"):
                        yield from mpi.compute("sum_blocks", 0.01 * seconds * load)
                        yield from mpi.allreduce(8)
        yield from mpi.compute("move_objects", 1e-5)
        if (step + 1) % refine_every == 0:
            yield from _refine(mpi, seconds * size / growth, step)


def _refine(mpi: Rank, seconds: float, step: int) -> Program:
    with mpi.region("refine"):
        for level in range(2):
            yield from mpi.compute("find_objects", 0.005 * seconds)
            for _ in range(mpi.random("passes", step, level).integer(2, 5)):
                with inside(mpi, "mark_blocks", "share_marks"):
                    yield from exchange(mpi, 64, tag=2)
                    yield from mpi.allreduce(4)
            yield from mpi.compute("split_blocks", 0.015 * seconds)
            with mpi.region("tell_parents"):
                yield from exchange(mpi, 64, tag=3)
            yield from mpi.compute("merge_blocks", 0.005 * seconds)
        with inside(mpi, "rebalance", "bisect"):
            yield from mpi.allreduce(256)
            yield from mpi.alltoall(4)
            with mpi.region("send_blocks"):
                yield from mpi.compute("pack_blocks", 0.03 * seconds)
                yield from shift(mpi, 200_000, 1)


@PROGRAMS.register("multigrid")
def multigrid(
    mpi: Rank, *, iterations: PositiveInt = 40, seconds: PositiveFloat = 0.038, levels: PositiveInt = 5
) -> Program:
    """V-cycles, whose kernels run on grids of very different sizes. One untimed cycle comes before the loop."""
    yield from start_up(mpi, 2 * seconds)
    with mpi.region("place_charges"):
        for _ in range(iterations):
            yield from mpi.allreduce(8)
    yield from _cycle(mpi, seconds, levels)
    yield from mpi.compute("build_grid", 0.6 * seconds)
    yield from mpi.barrier()
    for _ in mpi.iterations(iterations):
        yield from _cycle(mpi, seconds, levels)
    with mpi.region("norm"):
        yield from mpi.allreduce(8)


def _cycle(mpi: Rank, seconds: float, levels: int) -> Program:
    def sweep(kernel: str, share: float, level: int) -> Program:
        yield from mpi.compute(kernel, share * seconds / 8**level)
        with mpi.region("update_halo"):
            yield from mpi.compute("pack_halo", 0.025 * seconds / 4**level)
            yield from shift(mpi, 130_000 // 4**level, 1)

    with mpi.region("v_cycle"):
        for level in range(levels - 1):
            yield from sweep("restrict", 0.08, level)
        yield from sweep("smooth", 0.22, levels - 1)
        for level in reversed(range(levels - 1)):
            yield from mpi.compute("prolong", 0.07 * seconds / 8**level)
            yield from sweep("residual", 0.225, level)
            yield from sweep("smooth", 0.22, level)
    yield from sweep("residual", 0.225, 0)


@PROGRAMS.register("implicit-solver")
def implicit_solver(
    mpi: Rank,
    *,
    iterations: PositiveInt = 48,
    seconds: PositiveFloat = 0.03,
    write_every: PositiveInt = 8,
    write_seconds: NonNegativeFloat = 0.03,
) -> Program:
    """A loop over the mesh, then time steps with a solver whose length varies, and a checkpoint in every nth."""
    yield from start_up(mpi, 2 * seconds)
    with mpi.region("prepare_mesh"):
        for _ in range(12):
            yield from mpi.compute("smooth_mesh", 0.3 * seconds)
            yield from mpi.allgather(64)
    for step in mpi.iterations(iterations):
        with mpi.region("assemble"):
            yield from mpi.compute("element_matrices", 0.25 * seconds)
            yield from mpi.compute("boundary_terms", 0.02 * seconds)
            yield from exchange(mpi, 30_000)
        with inside(mpi, "solve", "krylov"):
            for _ in range(mpi.random("solver", step).integer(5, 11)):
                yield from mpi.compute("precondition", 0.03 * seconds)
                yield from shift(mpi, 8_000, 1)
                yield from mpi.compute("matvec", 0.045 * seconds)
                with mpi.region("dot"):
                    yield from mpi.allreduce(16)
                yield from mpi.compute("axpy", 0.005 * seconds)
        yield from mpi.compute("update_state", 0.09 * seconds)
        if (step + 1) % write_every == 0:
            with mpi.region("checkpoint"):
                yield from write_file(mpi, write_seconds)
                yield from mpi.barrier()
