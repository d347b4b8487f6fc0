"""Folders of runs, and the flags that scripts pass to Extra-P."""

import json
import zipfile

import numpy as np
import pytest

from tracetruth import InputError, Profile, write
from tracetruth.data.definitions import Location
from tracetruth.scaling import fit_models, read_measurements

TEXT = "PARAMETER p\nPOINTS 2 4 8 16 32\nREGION solve\nMETRIC time\n"
TEXT += "".join(f"DATA {p} {2 * p} {6 * p}\n" for p in (2, 4, 8, 16, 32))


def cube_runs(folder, *names):
    profile = Profile((("main",),), (Location(0), Location(1)), {"time": np.array([[1.0, 3.0]])})
    for name in names:
        write(profile, folder / name, format="cube")
    return folder


@pytest.mark.parametrize(
    ("names", "parameters"),
    [
        ("p2.n10.r1 p4.n10.r1 p2.n20.r1", ("p", "n")),
        ("p2.n10 p4.n20", ("p", "n")),
        ("k2.n10 k4.n10 k2.n20", ("k", "n")),
        ("lulesh2.p2.r1 lulesh2.p4.r1", ("p",)),
        ("run1.p2 run2.p2 run1.p4", ("p",)),
        ("a731.p2 a732.p2 a733.p4", ("p",)),
        ("p2_n10_run1 p4_n10_run1 p4_n10_run2", ("p",)),
    ],
)
def test_a_prefix_is_told_from_a_parameter(tmp_path, names, parameters):
    assert read_measurements(cube_runs(tmp_path, *names.split())).parameters == parameters


def test_two_series_in_one_folder_are_not_averaged(tmp_path):
    with pytest.raises(InputError, match="same repetition of one point"):
        read_measurements(cube_runs(tmp_path, "mpich.p2.r1", "mpich.p4.r1", "ompi.p2.r1"))


def test_an_extreme_is_taken_over_the_ranks_too(tmp_path):
    cube_runs(tmp_path, "a.p2", "a.p4")
    values = [read_measurements(tmp_path, measure=one).values[0, 0, 0] for one in ("minimum", "mean", "maximum")]
    assert values == [1, 2, 3]


def caliper_run(path, ranks, time_s, **metadata):
    columns = {
        "time": {"is_value": True, "attribute.unit": "sec"},
        "mpi.rank": {"is_value": True},
        "path": {"is_value": False},
    }
    data = [[time_s, rank, 0] for rank in range(ranks)]
    document = {"data": data, "columns": list(columns), "column_metadata": list(columns.values())}
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps(document | {"nodes": [{"label": "solve"}]} | metadata))


@pytest.mark.parametrize(
    ("name", "parameter"), [("24-{job}.json", "p"), ("app.n{p}.r1.json", "n"), ("{job}/a.json", "p")]
)
def test_caliper_runs_are_placed_by_their_names_or_their_ranks(tmp_path, name, parameter):
    for job, p in enumerate((16, 2, 4, 8, 32)):
        caliper_run(tmp_path / name.format(job=job, p=p), p, 1.5 + p, size=100 * p)
    assert fit_models(tmp_path).find("solve").text() == f"1.5 + 1 * {parameter}^(1)"


def test_caliper_runs_of_different_sizes_are_no_repetitions(tmp_path):
    for job, (p, size) in enumerate([(2, 10), (2, 20), (4, 10)]):
        caliper_run(tmp_path / f"{job}.json", p, 1.5, problem_size=size)
    with pytest.raises(InputError, match="--parameters p,problem_size"):
        read_measurements(tmp_path)
    assert read_measurements(tmp_path, parameters=["p", "problem_size"]).points.tolist() == [[2, 10], [2, 20], [4, 10]]


def test_real_caliper_runs_give_the_times_that_thicket_exported(shared_data):
    folder = shared_data / "public/scaling/lulesh-thicket"
    ours, theirs = read_measurements(folder).of_metric("time"), read_measurements(folder / "input.txt")
    assert ours.points.tolist() == theirs.points.tolist()
    inclusive = [row for row, name in enumerate(ours.series) if name.callpath.startswith("main")]
    assert ours.values[inclusive].sum(axis=0) == pytest.approx(
        theirs.values[theirs.series.index(("main", "time"))], rel=1e-3
    )


@pytest.mark.parametrize(("measure", "slope"), [("minimum", 1), ("median", 2), ("mean", 3), ("maximum", 6)])
def test_a_script_for_extra_p_runs(cli, tmp_path, measure, slope):
    (tmp_path / "in.txt").write_text(TEXT)
    (tmp_path / "out.txt").write_text("of the run before")
    flags = ["--measure", measure, "--log", "INFO", "--out", tmp_path / "out.txt", "--save-experiment", tmp_path / "e"]
    assert cli("extrap", "--text", tmp_path / "in.txt", "--print", "functions", *flags).code == 0
    assert (tmp_path / "out.txt").read_text() == f"0 + {slope} * p^(1)\n"
    experiment = json.loads(zipfile.Path(tmp_path / "e.extra-p", "experiment.json").read_text())
    assert experiment["measurements"]["solve"]["time"][0][measure] == 2 * slope
    (term,) = experiment["modelers"][0]["models"]["solve"]["time"]["hypothesis"]["function"]["compound_terms"]
    assert term == {"coefficient": pytest.approx(slope), "simple_terms": [{"term_type": "polynomial", "exponent": "1"}]}


def test_the_output_never_replaces_the_measurements(cli, tmp_path):
    (tmp_path / "in.txt").write_text(TEXT)
    assert cli("extrap", "--text", tmp_path / "in.txt", "--out", tmp_path / "in.txt").code == 2
    assert (tmp_path / "in.txt").read_text() == TEXT
