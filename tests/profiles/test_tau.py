import numpy as np
import pytest
from profiles_helpers import cells, make_profile, row

from tracetruth.data.definitions import Location, Paradigm
from tracetruth.data.profile import Profile
from tracetruth.formats.registry import read, write
from tracetruth.support.errors import InputError, TracetruthWarning


def write_timers(folder, timers, name="profile.0.0.0", metric="TIME", metadata=""):
    """`timers` maps a name to its calls and its exclusive value."""
    lines = [f'"{timer}" {calls} 0 {value} {value} 0 GROUP="TAU_USER" ' for timer, (calls, value) in timers.items()]
    header = [f"{len(lines)} templated_functions_MULTI_{metric}", f"# Name Calls Subrs Excl Incl # {metadata}"]
    folder.mkdir(exist_ok=True)
    (folder / name).write_text("\n".join([*header, *lines, "0 aggregates", ""]))
    return folder


def test_a_real_profile_has_the_numbers_in_its_file(shared_data):
    with pytest.warns(TracetruthWarning, match="user events"):
        profile = read(shared_data / "public/tau/cpi")
    assert row(profile, ".TAU application/MPI_Finalize/MPI_File_open")[0] == pytest.approx(27490e-6)
    assert profile.values["time"][:, 0].sum() == pytest.approx(51781e-6)
    assert profile.region("MPI_Init").paradigm is Paradigm.MPI
    assert profile.metadata["CPU Cores"] == "16"


def test_call_paths_of_depth_two_are_joined_and_nothing_counts_twice(tmp_path):
    flat = {"main": (1, 1e6), "a": (2, 2e6), "b": (4, 7e6)}
    profile = read(write_timers(tmp_path, flat | {"main => a": (2, 2e6), "a  => b": (3, 3e6), "main => b": (1, 4e6)}))
    assert {path: time for (metric, path, *_), time in cells(profile).items() if metric == "time"} == {
        "main": 1,
        "main/a": 2,
        "main/a/b": 3,
        "main/b": 4,
    }


def test_recursion_ends(tmp_path):
    timers = {"main": (1, 1e6), "f": (9, 9e6), "f => f": (8, 8e6), "main => f": (1, 1e6)}
    assert row(read(write_timers(tmp_path, timers)), "main/f/f") == [8]


def test_samples_take_their_time_from_their_timer(tmp_path):
    timers = {"main": (1, 10e6), "[SAMPLE] f [{a.c} {1}]": (3, 3e6), "main => [CONTEXT] main": (7, 0)}
    timers |= {f"main => [CONTEXT] main => [SAMPLE] f [{{a.c}} {{{line}}}]": (3, 3e6) for line in (1, 2)}
    profile = read(write_timers(tmp_path, timers))
    assert (row(profile, "main"), row(profile, "main/f (sampled)")) == ([4], [6])


def test_names_are_shortened_only_where_they_stay_apart(tmp_path):
    names = ["int f(int) C [{f.c} {3,1}-{7,1}]", "Loop: g [{g.c} {1,1}-{2,1}]", "Loop: g [{g.c} {5,1}-{6,1}]"]
    profile = read(write_timers(tmp_path, dict.fromkeys(names, (1, 1))))
    assert profile.region_names == ("f", *names[1:])
    assert (profile.region("f").file, profile.region("f").line) == ("f.c", 3)


def test_metadata_need_not_be_well_formed(tmp_path):
    xml = "<metadata><attribute><name>Command</name><value>a <in &amp; b & c\nd</value></attribute></metadata>"
    assert read(write_timers(tmp_path, {"main": (1, "1,5")}, metadata=xml)).metadata == {"Command": "a <in & b & c\nd"}


def test_several_metrics_go_into_multi_folders_and_come_back(tmp_path):
    time = {"main": [1, 1, 1, 1], "main/solve": [0.25, 0, 3, 4], "main/MPI_Recv": [2, 2, 0, 0], "main/solve/solve": 1}
    counters = {"EVENT:A/B": {"main/solve": 12345678901}, "late_sender": {"main/MPI_Recv": [0.5, 0, 0, 0]}}
    profile = make_profile(time, threads=2, metadata={"n": "64"}, visits=dict.fromkeys(time, 3), **counters)
    write(profile, tmp_path, format="tau")
    assert '"solve" 6 3 1250000 1250000 0 GROUP="TAU_USER"' in (tmp_path / "MULTI__TIME/profile.0.0.0").read_text(), (
        "the recursive call counts once in the inclusive time"
    )
    again = read(tmp_path)
    assert (cells(again), again.metadata) == (pytest.approx(cells(profile)), {"n": "64"})
    assert again.units == {"time": "s"}


def test_a_missing_thread_of_one_metric_is_named(tmp_path):
    write(make_profile({"main": [1, 2]}, PAPI_TOT_INS={"main": 5}), tmp_path, format="tau")
    (tmp_path / "MULTI__TIME/profile.1.0.0").unlink()
    with pytest.raises(InputError, match=r"no profile\.1\.0\.0 for the metric TIME"):
        read(tmp_path)


def test_a_bad_line_is_quoted(tmp_path):
    with pytest.raises(InputError, match=r"profile\.0\.0\.0, line 3: .*oops"):
        read(write_timers(tmp_path, {"main": (1, "oops")}))


def test_an_empty_profile_is_not_written(tmp_path):
    with pytest.raises(InputError, match="at least one region"):
        write(Profile((), (Location(0),), {"time": np.zeros((0, 1))}), tmp_path, format="tau")
