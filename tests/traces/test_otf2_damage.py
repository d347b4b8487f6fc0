import itertools
import os
import shutil

import pytest

from tracetruth.formats.registry import read
from tracetruth.formats.traces.otf2.isolation import CrashError, isolated
from tracetruth.support.errors import InputError
from tracetruth.support.randomness import Stream


@pytest.fixture
def archive(recordings, tmp_path):
    return shutil.copytree(recordings / "subcomm", tmp_path / "run")


def test_an_archive_is_found_by_its_folder_its_anchor_or_its_parts(archive):
    trace = read(archive)
    assert all(read(archive / name) == trace for name in ("traces.otf2", "traces", "traces.def"))


@pytest.mark.parametrize("name", ["my run.otf2", "anchor"])
def test_the_anchor_may_be_renamed(archive, name):
    trace = read(archive)
    assert read((archive / "traces.otf2").rename(archive / name)) == trace


def test_two_traces_in_one_folder_are_named(archive):
    shutil.copy(archive / "traces.otf2", archive / "other.otf2")
    with pytest.raises(InputError, match=r"several traces: other\.otf2, traces\.otf2"):
        read(archive)


@pytest.mark.parametrize(
    ("name", "message"), [("traces.def", "only the anchor"), ("traces/2.evt", r"2\.evt is missing")]
)
def test_a_missing_file_is_named(archive, name, message):
    (archive / name).unlink()
    with pytest.raises(InputError, match=message):
        read(archive)


def test_missing_local_definitions_are_refused_since_they_map_the_ids(archive):
    (archive / "traces/2.def").unlink()
    with pytest.raises(InputError, match=r"2\.def is missing"):
        read(archive)


@pytest.mark.parametrize("name", ["traces.otf2", "traces.def", "traces/1.def", "traces/1.evt"])
@pytest.mark.parametrize("share", [0, 0.6])
def test_a_file_that_is_cut_short_is_named(archive, name, share):
    content = (archive / name).read_bytes()
    (archive / name).write_bytes(content[: int(len(content) * share)])
    with pytest.raises(InputError, match=name):
        read(archive)


@pytest.mark.parametrize(("variable", "what"), [("RANKS", "4 ranks"), ("EVENTS", "events")])
def test_limits_are_checked(archive, monkeypatch, variable, what):
    monkeypatch.setenv(f"TRACETRUTH_MAX_{variable}", "3")
    with pytest.raises(InputError, match=what):
        read(archive)


@pytest.mark.parametrize("run", ["subcomm", "omp_tasks"])
def test_random_damage_gives_a_trace_or_an_input_error_and_no_noise(recordings, tmp_path, capfd, monkeypatch, run):
    monkeypatch.setattr("tracetruth.formats.traces.otf2.archive.LEAST_PATIENCE_S", 0.2)
    archive, refused = shutil.copytree(recordings / run, tmp_path / "run"), 0
    files = sorted(file for file in archive.rglob("*") if file.suffix in (".otf2", ".def", ".evt"))
    for seed in range(40):
        stream = Stream(seed, run)
        file = stream.choice(files)
        original = file.read_bytes()
        content = bytearray(original)
        for place in stream.integers(stream.integer(1, 4), 0, len(content) - 1):
            content[place] = stream.integer(0, 255)
        file.write_bytes(content)
        try:
            visits = read(archive).visits
            assert (visits.leave_ns >= visits.enter_ns).all()
        except InputError:
            refused += 1
        file.write_bytes(original)
    assert 0 < refused < 40
    assert capfd.readouterr() == ("", "")


def test_a_crash_in_the_child_is_an_exception_here():
    with pytest.raises(CrashError):
        isolated(lambda send: os.abort(), print, cpu_s=5)


def test_a_child_that_loops_is_ended():
    with pytest.raises(CrashError):
        isolated(lambda send: any(itertools.repeat(False)), print, cpu_s=0.05)
