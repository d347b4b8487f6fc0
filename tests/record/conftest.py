"""Small real programs, built and recorded once. Nothing here depends on how fast the machine is."""

import shutil
import subprocess
from functools import cache
from pathlib import Path

import pytest

import tracetruth
from tracetruth.ground_truth.recording import record
from tracetruth.recorder.library import llvm_openmp

PROGRAMS = Path(__file__).parent / "programs"
ON_THIS_MACHINE = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,vader",
    "OMPI_MCA_btl_vader_single_copy_mechanism": "none",
    "OMPI_MCA_oob_tcp_if_include": "lo",
    "OMPI_MCA_mpi_yield_when_idle": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "OMPI_MCA_hwloc_base_binding_policy": "none",
    "OMP_NUM_THREADS": "2",
    "OMP_WAIT_POLICY": "passive",
}


@pytest.fixture(scope="package", autouse=True)
def _environment(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        for name, value in ON_THIS_MACHINE.items():
            patch.setenv(name, value)
        folder = tmp_path_factory.mktemp("cache")
        patch.setattr("tracetruth.recorder.library._cache", lambda: folder)
        yield


@pytest.fixture(scope="package")
def built(tmp_path_factory):
    """`built("mpicc", "ring.c", "-O2")` is the program's path. The test is skipped if it cannot be built here."""

    @cache
    def build(compiler, source, *flags):
        if not shutil.which(compiler):
            pytest.skip(f"{compiler} is not installed, so real programs cannot be recorded")
        if source.endswith(".f90") and not shutil.which("gfortran"):
            pytest.skip("gfortran is not installed")
        if "-fopenmp" in flags and not llvm_openmp():
            pytest.skip("LLVM's libomp is not installed, so OpenMP cannot be recorded")
        program = tmp_path_factory.mktemp("program") / Path(source).stem
        subprocess.run([compiler, "-g", *flags, PROGRAMS / source, "-o", program], check=True, capture_output=True)
        return program

    return build


@pytest.fixture(scope="package")
def recorded(tmp_path_factory):
    """`recorded(*command)` is the trace, as read back from its archive."""

    @cache
    def run(*command):
        out = tmp_path_factory.mktemp("recording")
        assert record(command, out).exit_code == 0
        return tracetruth.read(out / "data" / "traces.otf2")

    return run


@pytest.fixture(scope="package")
def ring(built):
    return built("mpicc", "ring.c", "-O2")


@pytest.fixture(scope="package")
def tasks(built):
    return built("gcc", "tasks.c", "-O2", "-fopenmp")
