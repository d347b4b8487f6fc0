import pytest
from profiles_helpers import cells, make_profile

from tracetruth.analyzers.conversion import convert
from tracetruth.formats.profiles.trials import read_trials
from tracetruth.formats.registry import read, write
from tracetruth.ground_truth.case import simulate
from tracetruth.support.errors import InputError


def test_a_trace_becomes_a_profile_with_its_wait_states_and_survives_every_format(recordings, tmp_path, cli):
    steps = [("run.cubex",), ("run.p4.r1", "--to", "TAU"), ("run.csv",), ("again", "--format", "cube")]
    source = recordings / "late_sender"
    for name, *options in steps:
        assert cli("convert", source, "--out", tmp_path / name, *options).code == 0
        source = tmp_path / name
    assert sorted(path.name for path in tmp_path.iterdir()) == sorted(name for name, *_ in steps)
    first = read(tmp_path / "run.cubex")
    assert first.values["late_sender"].sum() == pytest.approx(0.4, rel=0.05)
    assert cells(read(source)) == pytest.approx(cells(first))


def test_counters_go_into_otf2_cube_and_tau(tmp_path):
    case = simulate("power-o0", settings={"output.data": "trace", "program.iterations": 2})
    for format in ("otf2", "cube", "tau"):
        case.write(tmp_path / format, formats=[format])
    assert "PAPI_FP_OPS" in {counter.name for counter in read(tmp_path / "otf2").definitions.counters}
    for format in ("cube", "tau"):
        assert read(tmp_path / format).values["PAPI_FP_OPS"].sum() == 4 * 2 * 2e7


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--out", "x", "--to", "otf2"], "cannot be written as 'otf2'"),
        (["--out", "x", "--to", "ppk"], "read but not written"),
        (["--out", "x"], "Say which format"),
        (["--out", "profile.cubex"], "already exists"),
    ],
)
def test_convert_refuses_and_leaves_nothing(tmp_path, cli, monkeypatch, options, message):
    monkeypatch.chdir(tmp_path)
    write(make_profile({"main": 1}), tmp_path)
    outcome = cli("convert", "profile.cubex", *options)
    assert (outcome.code, message in outcome.err) == (2, True)
    assert [path.name for path in tmp_path.iterdir()] == ["profile.cubex"]


@pytest.fixture
def folder(tmp_path):
    for ranks, format, cpu in ((2, "cube", "Intel Xeon"), (4, "tau", "AMD EPYC"), (16, "tau", "Intel Xeon")):
        profile = make_profile({"main": [1] * ranks}, metadata={"CPU Type": cpu}, PAPI_TOT_INS={"main": 1})
        write(profile, tmp_path / f"app.size{ranks / 4}.r1", format=format)
    (tmp_path / "notes.txt").write_text("Not a profile.")
    return tmp_path


@pytest.mark.parametrize(
    ("where", "ranks"),
    [
        ((), [2, 4, 16]),
        ("ranks >= 4", [4, 16]),
        (["cpu type=*xeon", "threads<10"], [2]),
        ({"size": 0.50}, [2]),
        ("size!=1", [2, 16]),
    ],
)
def test_trials_are_selected_by_metadata(folder, where, ranks):
    assert [len(trial.locations) for trial in read_trials(folder, where=where)] == ranks


def test_a_mistyped_key_is_not_an_empty_selection(folder, cli):
    with pytest.raises(InputError, match="Did you mean 'ranks'"):
        read_trials(folder, where="rank=4")
    assert "AMD EPYC" in cli("trials", folder, "--where", "ranks=4", "--show", "cpu type").out
    assert cli("rules", folder).out.count("== app.size") == 3


def test_a_tau_profile_is_replaced_whole_and_other_files_stay(tmp_path):
    convert(make_profile({"main": [1, 2, 3]}), tmp_path, format="tau")
    (tmp_path / "profile.notes").write_text("Mine.")
    with pytest.raises(InputError, match="--force"):
        convert(make_profile({"main": [5]}, PAPI_TOT_INS={"main": 1}), tmp_path, format="tau")
    convert(make_profile({"main": [5]}), tmp_path, format="tau", force=True)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["profile.0.0.0", "profile.notes"]


def test_a_trace_as_json_is_a_chrome_trace(recordings, tmp_path):
    assert convert(recordings / "balanced", tmp_path / "run.json") == "chrome"
    assert "traceEvents" in (tmp_path / "run.json").read_text()
