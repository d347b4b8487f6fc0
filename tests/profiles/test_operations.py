import json

import numpy as np
import pandas as pd
import pytest
from profiles_helpers import cells, make_profile, row

from tracetruth import operations as op
from tracetruth.support.errors import InputError

PROFILE = make_profile(
    {"main": 1, "main/a": [1, 2, 3, 6], "main/wait": [5, 4, 3, 0], "main/a/b": 2, "main/b": 1},
    threads=2,
    ins={"main/a": [10, 10, 30, 30]},
)


def trial(ranks, serial=1.0):
    return make_profile({"main": serial, "main/solve": [8 / ranks] * ranks}, metadata={"n": str(8 / ranks)})


def test_statistics_are_by_region_across_threads():
    assert op.statistics(PROFILE).loc["a"].to_dict() == pytest.approx(
        {"mean": 3, "stddev": 3.5**0.5, "min": 1, "max": 6, "sum": 12, "ratio": 3.5**0.5 / 3, "severity": 0.3}
    )
    assert op.statistics(PROFILE, inclusive=True)["mean"].to_dict() == {"main": 10, "a": 5, "wait": 3, "b": 3}


def test_derived_metrics_compose():
    derived = op.log_transform(op.scale(op.derive(PROFILE, "rate", "INS / time"), "rate", 10), metric="rate")
    assert row(derived, "main/a", "rate") == [100, 50, 100, 50]
    assert row(derived, "main/a", "log_rate")[0] == pytest.approx(2)
    assert row(op.derive(PROFILE, "cost", "time / ins"), "main", "cost") == [0] * 4
    with pytest.raises(InputError, match="Did you mean 'time'"):
        op.derive(PROFILE, "x", "tme * 2")


def test_extraction():
    part = op.extract(PROFILE, metrics="time", below="a", ranks=[1], threads=[1])
    assert cells(part) == {("time", "a", 1, 1): 6, ("time", "a/b", 1, 1): 2}
    assert row(op.extract(PROFILE, regions=["B", "w*"]), "b") == [3] * 4
    assert set(op.top(PROFILE, 3).region_names) == {"a", "wait", "b"}
    assert row(op.fold(PROFILE, "wait"), "main") == [6, 5, 4, 1]


@pytest.mark.parametrize("by", ["rank", "thread", "metric", ["x", "y", "y", "x"]])
def test_merging_undoes_splitting(by):
    parts = op.split(PROFILE, by)
    assert len(parts) == 2
    assert cells(op.merge(parts.values())) == cells(PROFILE)


def test_repetitions_merge_and_trials_subtract():
    first, second = make_profile({"a": [1, 2], "b": 4}), make_profile({"a": [3, 6]})
    assert (row(op.merge([first, second]), "a"), row(op.merge([first, second]), "b")) == ([2, 4], [2, 2])
    assert (row(op.difference(second, first), "a"), row(op.difference(second, first), "b")) == ([2, 4], [-4, -4])
    assert row(op.difference(trial(4), trial(2)), "main/solve") == [-2]


def test_correlations():
    between = op.correlate_regions(PROFILE)
    assert between.loc["a", "wait"] == pytest.approx(-1)
    assert np.isnan(between.loc["a", "b"])
    with_metadata = op.correlate_with_metadata([trial(1), trial(2), trial(4)])
    assert with_metadata.loc["solve", "n"] == pytest.approx(1)
    assert with_metadata.loc["solve", "ranks"] == pytest.approx(np.corrcoef([8, 4, 2], [1, 2, 4])[0, 1])


def test_regression():
    table = op.thread_table(PROFILE)
    line = op.regression(table["a"], table["wait"])
    assert (line.slope, line.intercept, line.r_squared, line(10)) == pytest.approx((-1, 6, 1, -4))


def test_speedup_follows_amdahl():
    table = op.speedup([trial(4), trial(1), trial(2)])
    assert table["speedup"].to_dict() == pytest.approx({1: 1, 2: 9 / 5, 4: 3})
    assert table["efficiency"][4] == 0.75
    assert op.speedup([trial(2), trial(4)], region="solve")["efficiency"][4] == 1
    assert op.speedup([trial(1, 1), trial(2, 14)], weak=True)["efficiency"][2] == 0.5


def test_one_component_explains_threads_that_trade_work_for_waiting():
    components = op.pca(PROFILE)
    assert list(components.explained) == pytest.approx([1, 0])
    assert list(components.scores["PC1"].abs()) == pytest.approx(2**0.5 * np.array([2, 1, 0, 3]))


def test_kmeans_finds_groups_where_there_are_some():
    noise = np.random.default_rng(1).normal(size=(60, 2))
    centres = np.repeat([[0, 0], [20, 0], [0, 20]], 20, axis=0)
    clusters = op.kmeans(pd.DataFrame(centres + noise))
    assert list(clusters.labels) == [0] * 20 + [1] * 20 + [2] * 20
    assert op.kmeans(pd.DataFrame(noise)).k == 1


def test_silhouette_by_hand():
    clusters = op.kmeans(pd.DataFrame({"x": [0, 2, 10, 12]}), k=2)
    assert list(clusters.centres["x"]) == [1, 11]
    assert clusters.silhouette == pytest.approx((9 / 11 + 7 / 9) / 2)


def test_results_are_saved_and_never_replace_a_file(tmp_path):
    op.save(op.correlate_regions(PROFILE), tmp_path / "a.json")
    assert json.loads((tmp_path / "a.json").read_text())["rows"][0] == ["main", None, None, None, None]
    op.save(op.statistics(PROFILE)[["mean"]].head(1), tmp_path / "a.csv")
    assert (tmp_path / "a.csv").read_text() == "region,mean\na,3.0\n"
    with pytest.raises(InputError, match="already exists"):
        op.save(PROFILE, tmp_path / "a.csv")


@pytest.mark.parametrize("kind", ["bar", "stacked", "line", "scatter", "heatmap"])
def test_charts_show_names_as_they_are(tmp_path, kind):
    table = op.thread_table(PROFILE).rename(columns={"a": "_$omp \\x $"})
    op.chart(table, tmp_path / "chart.svg", kind=kind)
    assert "_$omp \\x $" in (tmp_path / "chart.svg").read_text()
