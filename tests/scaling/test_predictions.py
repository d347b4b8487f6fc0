from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scaling_helpers import N, P, planted, typed

from tracetruth.analyzers.analysis import analyze
from tracetruth.analyzers.scaling.advice import next_points
from tracetruth.analyzers.scaling.modeler import fit_models
from tracetruth.analyzers.scaling.prediction import predict, rank_callpaths
from tracetruth.cli.scaling_printing import models_document
from tracetruth.data.formula import GROWING
from tracetruth.simulator.sweeps.design import sparse_design
from tracetruth.support.output import json_text

APP = {"main->solve": "100", "main->index": "0.001 * p^2", "main->MPI_Init": "1 + 0.1 * p"}


def test_exact_data_gives_an_exact_prediction():
    assert predict(fit_models(planted("2 + 3 * p^2", p=P)), at={"p": 100})[0] == pytest.approx((30002,) * 3, rel=1e-5)


def test_nine_in_ten_intervals_hold_the_truth():
    factors = GROWING * 10
    data = planted({f"f{i}": f"20 + {factor.text('p')}" for i, factor in enumerate(factors)}, noise=0.05, p=P)
    truth = np.array([20 + 256**power * 8**log for power, log in factors])
    _, low, high = np.transpose(predict(fit_models(data), at={"p": 256}))
    assert 0.85 <= np.mean((low <= truth) & (truth <= high)) <= 0.95


@pytest.mark.parametrize("points", [N, range(1, 200)])
def test_a_falling_line_never_predicts_a_negative_time(points):
    value, low, high = predict(fit_models(typed(points, main=[300 - p for p in points])), at={"p": 1000})[0]
    assert 0 <= low <= value <= high


def test_a_parameter_that_never_varied_leaves_a_wide_interval():
    _, low, high = predict(fit_models(planted("p * n", p=P, n=[10])), at={"p": 64, "n": 40})[0]
    assert low < 64 * 10 < 64 * 40 < high


@settings(max_examples=25)
@given(st.lists(st.sampled_from([0, 0, 1, 1, 2.5, -3, 1e-9, 1e12]), min_size=1, max_size=9), st.integers(0, 3))
def test_any_series_gets_a_finite_ordered_prediction_and_advice(values, start):
    models = fit_models(typed([2.0 ** (power - start) for power in range(len(values))], main=values))
    value, low, high = predict(models, at={"p": 5000})[0]
    assert low <= value <= high
    assert low >= 0 or min(values) < 0
    assert json_text([models_document(models), next_points(models)])


def test_the_ranking_changes_with_the_scale():
    models = fit_models(planted(APP, p=P))
    assert rank_callpaths(models, at={"p": 64})[0].model.callpath == "main->solve"
    first = rank_callpaths(models, at={"p": 1000})[0]
    assert (first.model.callpath, first.share) == ("main->index", pytest.approx(1000 / 1201))


def test_inclusive_times_are_not_counted_twice():
    costs = rank_callpaths(fit_models(planted({"main": "11", "main->a": "6", "main->b": "4"}, p=P)))
    assert [cost.share for cost in costs] == pytest.approx([1, 6 / 11, 4 / 11])


def test_a_small_cost_is_a_bug_only_at_a_scale_where_it_dominates():
    data = planted(APP, noise=0.02, p=P)
    (bug,) = analyze(replace(data, target={"p": 1000}))
    assert (bug.kind, bug.region, bug.callpath) == ("scalability_bug", "index", "main/index")
    assert bug.impact_s == pytest.approx(1000, rel=0.05)
    assert analyze(data, target={"p": 100}) == []


def test_an_erratic_cost_must_rise_further_to_be_a_bug():
    """Its share rises from 6% at 64 ranks to 44% at 800, and to 80% at 4,096."""

    def regions(spread, target):
        waits = [[p / 10 * factor for factor in (1 - spread, 1, 1 + spread)] for p in P]
        return [bug.region for bug in analyze(typed(P, solve=[100] * 5, wait=waits), target={"p": target})]

    assert (regions(0.01, 800), regions(0.4, 800), regions(0.4, 4096)) == (["wait"], [], ["wait"])


def test_an_impact_is_in_seconds_of_one_run():
    data = replace(planted(APP, p=P), target={"p": 1000})
    in_ms = replace(data, series=tuple(name._replace(metric="time (ms)") for name in data.series))
    assert analyze(in_ms)[0].impact_s == pytest.approx(1, rel=0.01)
    assert analyze(data.summed_over_ranks())[0].impact_s == pytest.approx(1000, rel=0.01)


def test_start_up_is_never_a_bug():
    assert analyze(planted({"solve": "100", "MPI_Init": "0.001 * p^2"}, p=P), target={"p": 4096}) == []


def test_advice_completes_the_design_first():
    advice = next_points(fit_models(planted("10", p=[4, 8, 16])))
    assert [one.point["p"] for one in advice[:2]] == [32, 64]
    assert advice[0].cost == pytest.approx(5 * 32 * 10)
    cross = planted("p + n", points=sparse_design([P, N], 0), p=P, n=N)
    assert next_points(fit_models(cross))[0].point == {"p": 8, "n": 20}


def test_times_that_are_summed_over_the_ranks_are_core_seconds_already():
    advice = next_points(fit_models(planted("100 / p", repetitions=1, p=[4, 8, 16]).summed_over_ranks()))
    assert advice[0].cost == pytest.approx(100)


def test_advice_keeps_to_the_budget():
    models = fit_models(planted("20 + p", noise=0.2, p=P))
    assert max(one.point["p"] for one in next_points(models)) > 64
    assert 0 < sum(one.cost for one in next_points(models, budget=30_000)) <= 30_000
    assert next_points(models, budget=1) == []
