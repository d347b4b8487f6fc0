"""A run past a limit is refused before it starts."""

import pytest
from simulator_helpers import simulated

from tracetruth.scenarios.runs import setup_of
from tracetruth.scenarios.scenario import Scenario
from tracetruth.simulator.engine.setup import Setup
from tracetruth.simulator.size import check_size
from tracetruth.support.errors import InputError


@pytest.mark.parametrize(
    "program",
    [
        {"name": "halo", "ranks": 10**6, "iterations": 1000},
        {"name": "wavefront", "blocks": 10**9},
        {"name": "wavefront", "blocks": 10**6},
        {"name": "master-worker", "pieces": 10**6},
        {"name": "master-worker", "pieces": 10**9},
        {"name": "cholesky", "threads": 4, "tiles": 10**5},
        {"name": "cholesky", "threads": 4, "tiles": 1000},
        {"name": "random-graph", "threads": 4, "tasks": 10**18},
    ],
    ids=str,
)
def test_a_run_that_is_too_large_is_refused_with_its_limit(program):
    with pytest.raises(InputError, match=r"by estimate has .* TRACETRUTH_MAX_(EVENTS|STEPS)"):
        setup_of(Scenario({"program": program}, "large"))


def test_a_key_that_is_nested_too_deeply_is_refused(cli, tmp_path):
    (tmp_path / "deep.toml").write_text(f'format = 1\n[program]\nname = "halo"\nranks{".a" * 2000} = 1\n')
    result = cli("simulate", tmp_path / "deep.toml", "--out", tmp_path / "out")
    assert result.code == 2
    assert "deep" in result.err.replace("deep.toml", "").replace(tmp_path.name, "")


def test_large_numbers_that_make_no_large_run_pass():
    def program(mpi, *, first: int = 1, second: int = 1, chunk_bytes: int = 1):
        for _ in range(first + second + 2**30 // chunk_bytes * (chunk_bytes != 1)):
            yield from mpi.compute("work", 1e-6)

    check_size(Setup(program, 2, parameters={"first": 10**6, "second": 10**6}))
    check_size(Setup(program, 2, parameters={"chunk_bytes": 2**29}))
    assert setup_of(Scenario({"program": {"name": "halo", "ranks": 100_000, "iterations": 10}}, "wide")).ranks


def test_the_limit_is_exact_for_a_small_run(monkeypatch):
    def program(mpi, *, count):
        for _ in range(count):
            yield from mpi.compute("work", 1e-6)

    # Each of 2 ranks enters and leaves main, MPI_Init, MPI_Finalize and 97 pieces of work.
    monkeypatch.setenv("TRACETRUTH_MAX_EVENTS", "400")
    check_size(Setup(program, 2, parameters={"count": 97}))
    with pytest.raises(InputError, match="404 events"):
        check_size(Setup(program, 2, parameters={"count": 98}))


def test_the_messages_inside_a_collective_are_limited(monkeypatch):
    def program(mpi):
        yield from mpi.alltoall(1000)

    monkeypatch.setenv("TRACETRUTH_MAX_TRANSFERS", "89")
    with pytest.raises(InputError, match="90 messages inside one call"):
        simulated(program, 10)
