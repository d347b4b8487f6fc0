import numpy as np
import pytest
from scaling_helpers import N, P, planted, typed

from tracetruth.analyzers.scaling.evidence import solve
from tracetruth.analyzers.scaling.modeler import fit_models
from tracetruth.analyzers.scaling.pieces import confidence_intervals
from tracetruth.analyzers.scaling.space import SearchSpace
from tracetruth.data.formula import DECREASING, GROWING, parse_formula
from tracetruth.data.measurements import Measurements
from tracetruth.simulator.sweeps.design import sparse_design
from tracetruth.support.errors import InputError, TracetruthWarning


def only(measurements, **options):
    (model,) = fit_models(measurements, **options)
    return model


def assert_same(found, text):
    expected = parse_formula(text, found.parameters)
    assert found.constant == pytest.approx(expected.constant, rel=1e-4, abs=1e-6)
    by_factors = [{factors: value for value, factors in formula.terms} for formula in (found, expected)]
    assert by_factors[0] == pytest.approx(by_factors[1], rel=1e-4)


def test_least_squares_agrees_with_numpy():
    matrix, target = np.random.default_rng(1).random((7, 3)), np.arange(7.0)
    solution = solve([column[:, None, None] for column in matrix.T], target[:, None, None])
    root = solution.root[..., 0, 0]
    assert solution.coefficients.ravel() == pytest.approx(np.linalg.lstsq(matrix, target)[0])
    assert root @ root.T == pytest.approx(np.linalg.inv(matrix.T @ matrix))


def test_every_factor_is_recovered_from_five_exact_points():
    factors = [*GROWING, *DECREASING]
    models = fit_models(planted({str(factor): f"7 + 3 * {factor.text('p')}" for factor in factors}, p=P))
    assert [model.lead["p"] for model in models] == factors


@pytest.mark.parametrize(
    ("text", "levels"),
    [
        ("42", {"p": P}),
        ("1 + 400 / p + 2 * log2(p)", {"p": P}),
        ("5 + 2 * p^(3/4) + 0.01 * p^(7/3)", {"p": [2, *P, 128]}),
        ("3 + 2 * p * log2(n)", {"p": P, "n": N}),
        ("3 + 2 * p^2 + 5 * n", {"p": P, "n": N}),
        ("1 + 20 * n / p + 2 * log2(p)", {"p": P, "n": N}),
        ("2 + p * n^2 + 90 * k", {"p": P, "n": N, "k": N}),
        ("2 + p + n^2 + 9 * log2(k) + 3 * m", {"p": P, "n": N, "k": P, "m": N}),
    ],
)
def test_a_formula_is_recovered_from_exact_data(text, levels):
    assert_same(only(planted(text, repetitions=1, **levels)).formula, text)


@pytest.mark.parametrize("text", ["3 + 2 * p * n^2", "3 + 200 * p + 2 * n^2"])
def test_ten_points_tell_a_product_from_a_sum(text):
    assert_same(only(planted(text, points=sparse_design([P, N]), p=P, n=N)).formula, text)


def test_points_on_no_line_are_enough():
    points = sorted((2 + (7 * step) % 31, 10 + (11 * step) % 47) for step in range(20))
    assert_same(only(planted("5 + 2 * p * n^2", points=points, p=P, n=N)).formula, "5 + 2 * p * n^2")


def test_noise_alone_gives_constants():
    models = fit_models(planted({f"f{index}": "10" for index in range(200)}, noise=0.1, p=P))
    assert sum(bool(model.formula.terms) for model in models) <= 6


def test_the_search_space_can_be_widened_and_narrowed():
    data = planted("1 + 2 * p^5", p=P)
    assert_same(only(data, space=SearchSpace(powers=[5, 6])).formula, "1 + 2 * p^5")
    assert only(data).lead["p"] == (4, 0)
    narrow = SearchSpace(powers=[1, 2], logs=[0], terms=1)
    assert only(planted("1 + p^(9/4)", p=P), space=narrow).lead["p"] == (2, 0)


def test_the_median_ignores_slow_repetitions():
    data = typed(P, main=[[p, p, 3 * p] for p in P])
    assert_same(only(data, measure="median").formula, "p")
    assert only(data)({"p": 64}) > 80


def test_one_odd_point_is_left_out_and_named():
    model = only(typed(range(1, 9), main=[11, 12, 13, 41, 15, 16, 17, 18]))
    assert_same(model.formula, "10 + p")
    assert (model.switches, model.warnings) == ((), ("left out the outlier at p=4",))


def test_quality_follows_the_textbook_definitions():
    values = np.array([10.2, 19.5, 30.9, 39.6, 50.5])
    model = only(typed(N, main=values.tolist()), space=SearchSpace(powers=[1], logs=[0]))
    fitted = model({"p": np.array(N)})
    rss = np.sum((values - fitted) ** 2)
    assert model.quality.rss == pytest.approx(rss)
    assert model.quality.adjusted_r2 == pytest.approx(1 - rss / (5 * values.var()) * 4 / 3)
    assert model.quality.smape == pytest.approx(np.mean(200 * np.abs(values - fitted) / (values + fitted)))


def test_the_confidence_interval_of_three_repetitions_uses_students_t():
    assert confidence_intervals(typed([1], main=[[9, 10, 11]]))[0, 0] == pytest.approx(4.303 / 3**0.5, rel=1e-3)


def test_data_that_cannot_support_a_model_is_warned_of():
    assert "only 3 values" in fit_models(planted("p", p=P[:3])).warnings[0]
    assert (
        "one line per parameter" in fit_models(planted("p + n", points=sparse_design([P, N], 0), p=P, n=N)).warnings[0]
    )
    together = planted("p + n", points=[(p, 10 * p) for p in P], p=P, n=N)
    assert "change together" in fit_models(together).warnings[0]
    assert "no formula fits" in only(typed(P, main=[5, 1, 7, 2, 6])).warnings[0]
    assert "repeat more often" in only(typed(P, main=[[1, 2, 3]] * 5)).warnings[0]


def test_a_point_at_zero_is_left_out():
    with pytest.warns(TracetruthWarning, match="1 of the points"):
        assert_same(only(typed([0, *P], main=[2 + p for p in [0, *P]])).formula, "2 + p")


def test_a_time_of_zero_on_one_rank_is_fitted():
    assert_same(only(typed([1, 2, 4, 8, 16], main=[0, 3, 6, 9, 12])).formula, "3 * log2(p)")


def test_five_varying_parameters_are_refused():
    data = Measurements.from_records("abcde", [("main", "time", (size,) * 5, [1]) for size in P])
    with pytest.raises(InputError, match="up to 4 parameters"):
        fit_models(data)


@pytest.mark.parametrize("text", ["p +", "2(p)", "p^x", "q", "1/0", "exp(p)", "p^1.2.3"])
def test_a_wrong_formula_is_refused(text):
    with pytest.raises(InputError):
        parse_formula(text, ["p"])
