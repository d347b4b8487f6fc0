"""Whatever goes wrong is named, and what was recorded until then stays readable."""

import shutil
import signal
import subprocess
from pathlib import Path

import pytest

import tracetruth
from tracetruth.ground_truth.recording import RAW, record
from tracetruth.recorder.launching import prepare
from tracetruth.support.errors import InputError, TracetruthWarning


def test_output_and_exit_code_pass_through(tasks, tmp_path, capfd):
    from tracetruth.cli.app import main

    with pytest.raises(SystemExit) as stop:
        main(["record", "--out", str(tmp_path / "a b"), "--", str(tasks), "3"])
    out, err = capfd.readouterr()
    assert (stop.value.code, out) == (3, "48\n")
    assert "exited with code 3" in err
    assert len(tracetruth.read(tmp_path / "a b" / "data").tasks) == 9
    assert not (tmp_path / "a b" / RAW).exists()


def test_a_killed_program_leaves_all_that_it_did(ring, tmp_path):
    with pytest.warns(TracetruthWarning, match="SIGKILL"):
        result = record([ring, "5", "kill"], tmp_path)
    assert result.exit_code == 137
    assert len(tracetruth.read(tmp_path / "data").messages) == 5


def test_a_time_limit_ends_the_program_and_keeps_its_trace(ring, tmp_path):
    with pytest.warns(TracetruthWarning, match="SIGTERM"):
        result = record([ring, "3", "time-limit"], tmp_path)
    assert result.exit_code == 128 + signal.SIGTERM
    assert len(tracetruth.read(tmp_path / "data").messages) == 3


def test_the_records_of_a_killed_command_become_a_trace(tasks, tmp_path):
    (tmp_path / RAW).mkdir()
    prepare([str(tasks)], tmp_path / RAW).run(aloud=False)
    with pytest.raises(InputError, match="cut off"):
        record([tasks], tmp_path)
    record([], tmp_path)
    assert len(tracetruth.read(tmp_path / "data").tasks) == 9


@pytest.mark.parametrize(
    ("before", "cause"), [("ulimit -f 400", "File too large"), ("export TRACETRUTH_RECORD_AT_MOST=1", "the limit")]
)
def test_without_room_the_program_goes_on_and_the_trace_ends(built, tmp_path, capfd, before, cause):
    program = built("gcc", "steps.c", "-fopenmp")
    with pytest.warns(TracetruthWarning, match=cause):
        result = record(["bash", "-c", f"{before}; {program} 2000 0"], tmp_path)
    assert (result.exit_code, capfd.readouterr().out) == (0, "2000\n")
    assert 0 < len(tracetruth.read(tmp_path / "data").teams) < 2 * 2000


@pytest.mark.parametrize("own_exports", [[], ["-x", "HOME"]])
def test_open_mpi_is_told_to_preload_on_other_nodes(ring, tmp_path, own_exports):
    # It refuses a mix of its two ways.
    if "Open MPI" not in subprocess.getoutput("mpirun --version"):
        pytest.skip("mpirun is not that of Open MPI")
    launcher = prepare(["env", "mpirun", *own_exports, str(ring), "1"], tmp_path)
    by_option = launcher.command[1:4] == ("mpirun", "-x", "LD_PRELOAD")
    by_list = "LD_PRELOAD" in launcher.environment.get("OMPI_MCA_mca_base_env_list", "").split(";")
    assert (by_option, by_list) == (bool(own_exports), not own_exports)


def test_a_static_binary_is_named(built, tmp_path):
    try:
        program = built("gcc", "steps.c", "-static")
    except subprocess.CalledProcessError:
        pytest.skip("there is no static C library")
    with pytest.raises(InputError, match="steps is linked statically"):
        record([program, "1", "0"], tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_the_wrong_mpi_is_named(built, ring, tmp_path):
    program = built("mpicc.mpich", "calls.c")
    if Path(shutil.which("mpicc")).samefile(shutil.which("mpicc.mpich")):
        pytest.skip("there is only one MPI")
    with pytest.warns(TracetruthWarning, match="uses .*libmpich.* built for .*--mpicc"):
        assert record([program], tmp_path).exit_code == 2


@pytest.mark.parametrize(("launcher", "message"), [("mpirun", "no mpicc"), ("app", "no C compiler")])
def test_a_missing_compiler_is_named(tmp_path, monkeypatch, launcher, message):
    (tmp_path / launcher).write_text("#!/bin/sh\n")
    (tmp_path / launcher).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(InputError, match=message):
        record([launcher], tmp_path / "out")


@pytest.mark.parametrize(
    ("command", "options", "message"),
    [
        ("./absent", {}, "no program './absent'"),
        ("", {}, "Give the command"),
        ("true", {"pairs": 1}, "2 or more pairs"),
        ("true", {"seeds": 0}, "number of seeds"),
        ("true", {"inject": [{"kind": "remote_memory"}]}, "cannot be planted in a real program"),
    ],
)
def test_bad_input_is_refused_before_any_run(tmp_path, command, options, message):
    with pytest.raises(InputError, match=message):
        record(command, tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()


def test_an_old_truth_never_stays_beside_a_new_trace(tasks, tmp_path):
    (tmp_path / "truth.json").write_text("{}")
    with pytest.raises(InputError, match="--force"):
        record([tasks], tmp_path)
    record([tasks], tmp_path, force=True)
    assert not (tmp_path / "truth.json").exists()
