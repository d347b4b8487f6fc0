"""`--force` replaces only what we wrote, one folder has one writer, and nothing is left half done."""

import errno
import subprocess
import sys

import pytest

from tracetruth.support.errors import InputError
from tracetruth.support.output import FILE_LIST, new_file, new_folder, refuse_existing, sole_writer


def write(folder, files, **options):
    with new_folder(folder, **options) as draft:
        for name, text in files.items():
            (draft / name).parent.mkdir(parents=True, exist_ok=True)
            (draft / name).write_text(text)


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.name != FILE_LIST)
    return {path.relative_to(folder).as_posix(): path.read_text() for path in files}


def test_force_removes_our_old_files_at_any_depth_and_keeps_the_users(tmp_path):
    write(tmp_path, {"data/a": "old", "data/ranks/0": "old", "data/ranks/1": "old", "data/gone/x": "old"})
    write(tmp_path, {"other/a": "another command's"})
    for name in ("data/notes", "data/ranks/2"):
        (tmp_path / name).write_text("mine")
    write(tmp_path, {"data/ranks/0": "new"}, force=True)
    kept = {"data/notes": "mine", "data/ranks/2": "mine", "other/a": "another command's"}
    assert contents(tmp_path) == {"data/ranks/0": "new", **kept}
    assert not (tmp_path / "data/gone").exists()


def test_simulate_with_force_keeps_a_users_files_inside_data(cli, tmp_path):
    command = ["simulate", "halo-healthy", "--out", tmp_path, "--set", "program.iterations=2", "--force"]
    cli(*command, "--set", "program.ranks=2")
    (tmp_path / "data/traces/notes.txt").write_text("mine")
    assert cli(*command, "--set", "program.ranks=2", "--format", "cube").code == 0
    assert {path.name for path in (tmp_path / "data").rglob("*.*")} == {"profile.cubex", "notes.txt"}


def test_a_file_that_would_be_misread_and_is_not_ours_is_refused(tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data/traces.otf2").write_text("mine")
    with pytest.raises(InputError, match="not known to be ours"):
        write(tmp_path, {"data/profile.cubex": "new"}, force=True, replacing=["data/traces.otf2"])
    assert contents(tmp_path) == {"data/traces.otf2": "mine"}


def test_a_list_of_files_cannot_reach_outside_its_folder(tmp_path):
    write(tmp_path / "out", {"data/a": "old"})
    (tmp_path / "precious").write_text("mine")
    (tmp_path / "out" / FILE_LIST).write_text("data/../../precious\n")
    write(tmp_path / "out", {"data/a": "new"}, force=True)
    assert contents(tmp_path) == {"precious": "mine", "out/data/a": "new"}


def test_a_key_is_private_and_the_one_before_is_kept(tmp_path):
    for text in "abc":
        with new_file(tmp_path / "key.json", force=True, is_key=True) as draft:
            draft.write_text(text)
    assert contents(tmp_path) == {"key.json": "c", "key.old-1.json": "a", "key.old-2.json": "b"}
    assert {path.stat().st_mode & 0o777 for path in tmp_path.iterdir()} == {0o600}


def test_the_draft_of_a_killed_command_blocks_nothing_and_is_removed(tmp_path):
    (tmp_path / ".tracetruth-abcd1234" / "draft").mkdir(parents=True)
    refuse_existing(tmp_path, force=False)
    with new_file(tmp_path / "slow") as draft:
        draft.write_text("in use")
        write(tmp_path, {"a": "new"})
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a", "slow"]


def test_a_folder_has_one_writer(tmp_path):
    with sole_writer(tmp_path / "out"), pytest.raises(InputError, match="Another run"), sole_writer(tmp_path / "out"):
        pass
    assert not list(tmp_path.iterdir())


def test_a_full_disk_is_reported_with_the_file(tmp_path):
    with pytest.raises(OSError, match=r"report\.html"), new_file(tmp_path / "report.html"):
        raise OSError(errno.ENOSPC, "No space left on device")


def test_compiled_code_runs_where_no_cache_can_be_written(tmp_path):
    # A file in the place of __pycache__ stops root too, which a read-only folder would not.
    (tmp_path / "__pycache__").touch()
    (tmp_path / "add.py").write_text(
        "from tracetruth.support.compiled import compiled\n@compiled\ndef add(x):\n    return x + 1\nprint(add(1))"
    )
    done = subprocess.run([sys.executable, tmp_path / "add.py"], env={"HOME": "/dev/null"}, capture_output=True)
    assert done.stdout == b"2\n"
