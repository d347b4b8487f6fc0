import json
import tarfile
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from profiles_helpers import cells, make_profile
from pycubexr import CubexParser

from tracetruth.data.definitions import Location, Paradigm, Region, Role
from tracetruth.formats.profiles.cube.anchor import siblings_together
from tracetruth.formats.registry import read, write
from tracetruth.support.errors import InputError, TracetruthWarning


@pytest.mark.parametrize("name", ["blast.p64.r1", "call_tree_test"])
def test_values_match_those_that_cube_itself_exported(shared_data, name):
    folder = shared_data / "public/cube/pycubexr" / name
    profile = read(next(folder.glob("*.cubex")))
    for file, values_of in (("excl.csv", profile.metric), ("incl.csv", profile.inclusive)):
        answers = pd.read_csv(folder / file).iloc[:, 2:].drop(columns=["min_time", "max_time"])
        for metric in answers:
            ours = values_of(metric).ravel() if metric in profile.values else 0.0
            np.testing.assert_allclose(ours, answers[metric], rtol=1e-5, err_msg=metric)


def test_scalascas_report_matches_its_own_dump(shared_data):
    folder = shared_data / "recorded/scorep/mpi01"
    dump = json.loads((folder / "scalasca.json").read_text())
    profile = read(folder / "scout.cubex")
    for metric in ("time", "mpi_latesender", "mpi_wait_nxn"):
        expected = np.sum([np.zeros(len(profile.locations)), *dump.get(metric, {}).values()], axis=0)
        np.testing.assert_allclose(profile.values[metric].sum(axis=0), expected, atol=1e-4)
    assert profile.values["time"].sum() > 1


def test_an_inclusive_metric_lists_each_nodes_children_together():
    # 0 calls 1 and 4, 1 calls 2 and 3, 4 calls 5; 6 is a second root.
    assert siblings_together([-1, 0, 1, 1, 0, 4, -1, 6]) == [0, 1, 4, 2, 3, 5, 6, 7]


def test_task_time_is_counted_once(shared_data):
    profile = read(shared_data / "recorded/scorep/omp_tasks/profile.cubex")
    assert profile.values["time"].min() >= 0
    np.testing.assert_allclose(profile.values["time"].sum(axis=0), 0.301, atol=0.002)


def test_values_that_cannot_be_summed_are_named(shared_data):
    with pytest.warns(TracetruthWarning, match="left out .*HISTOGRAM5"):
        read(shared_data / "public/cube/pycubexr/test_only_files/cube-values_example.cubex")


def test_pycubexr_reads_what_we_write_with_the_wait_states_under_time(tmp_path):
    time = {"main": [1, 1], "main/b": [2, 3], "main/MPI_Recv": [4, 0.5], "main/b/c": [8, 8]}
    write(make_profile(time, late_sender={"main/MPI_Recv": [3, 0]}, visits=dict.fromkeys(time, 2)), tmp_path)
    with CubexParser(tmp_path / "profile.cubex") as cube:
        assert {metric.name: [child.name for child in metric.childs] for metric in cube.get_metrics()} == {
            "time": ["late_sender"],
            "visits": [],
        }
        values = cube.get_metric_values(cube.get_metric_by_name("time"))
        by_name = {cube.get_region(node).name: node for node in cube.all_cnodes()}
        assert list(values.cnode_values(by_name["b"], convert_to_inclusive=True)) == [10, 11]
        # A parent metric is stored with its children included.
        assert list(values.cnode_values(by_name["MPI_Recv"])) == [4, 0.5]


def test_a_round_trip_keeps_everything(tmp_path):
    name = 'operator<(a & "b")'
    profile = make_profile({"a": [1, 2], f"a/{name}": [0.1, 0], "second root": [0, 7]}, count={"a": [-3, 2**40]})
    profile = replace(
        profile,
        locations=(Location(0, 0, ("switch 0", "node 1")), Location(2, 1, ("switch 1", "node 2"))),
        regions={**profile.regions, name: Region(name, Paradigm.OPENMP, Role.TASK_WAIT, "x.c", 12)},
        metadata={"compiler": "gcc <13>\n-O2"},
    )
    write(profile, tmp_path)
    again = read(tmp_path)
    assert (cells(again), again.locations, again.regions) == (cells(profile), profile.locations, profile.regions)
    assert (again.metadata["compiler"], again.units) == ("gcc <13>\n-O2", {"time": "s"})


def test_a_trace_is_preferred_to_the_profile_beside_it(shared_data):
    assert type(read(shared_data / "recorded/scorep/balanced")).__name__ == "Trace"


def test_a_missing_member_is_named(tmp_path):
    write(make_profile({"a": 1}), tmp_path)
    with tarfile.open(tmp_path / "profile.cubex") as whole, tarfile.open(tmp_path / "part.cubex", "w") as part:
        for member in whole.getmembers()[:-1]:
            part.addfile(member, whole.extractfile(member))
    with pytest.raises(InputError, match=r"0\.data' is missing"):
        read(tmp_path / "part.cubex")
