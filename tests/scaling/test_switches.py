import pytest
from scaling_helpers import N, planted, typed

from tracetruth.analyzers.analysis import analyze
from tracetruth.analyzers.scaling.modeler import fit_models
from tracetruth.analyzers.scaling.prediction import predict
from tracetruth.data.measurements import Measurements

TEN = [2**power for power in range(1, 11)]


def sides(measurements, **options):
    return [[switch.between for switch in model.switches] for model in fit_models(measurements, **options)]


def test_a_jump_lies_between_its_two_points():
    (model,) = fit_models(typed(TEN, main=[10 + p if p < 64 else 3 * (10 + p) for p in TEN]))
    assert model.text() == "10 + 1 * p^(1) for p <= 32; 30 + 3 * p^(1) for p >= 64"
    assert round(model.switches[0].jump, 6) == 3


def test_three_switches_are_found():
    steps = [5] * 4 + [20] * 4 + [9] * 4 + [40] * 4
    assert sides(typed(range(1, 17), main=steps)) == [[(4, 5), (8, 9), (12, 13)]]


def test_a_switch_is_placed_exactly_in_a_long_series():
    assert sides(typed(range(1, 101), main=[p + 50 * (p > 37) for p in range(1, 101)])) == [[(37, 38)]]


def test_a_switch_in_one_of_two_parameters():
    records = [("main", "time", (n, p), [n * (p if p < 32 else 4 * p)]) for p in TEN[:8] for n in N]
    (model,) = fit_models(Measurements.from_records(["n", "p"], records))
    assert [switch[:2] for switch in model.switches] == [("p", (16, 32))]
    assert model({"n": 100, "p": 1000}).round() == 400_000


def test_smooth_curves_have_no_switch():
    formulas = {f"f{index}": text for index, text in enumerate(["5 + p", "1 + 900 / p + 0.1 * p", "log2(p)"] * 30)}
    assert not any(sides(planted(formulas, noise=0.05, p=TEN)))
    assert sides(typed(TEN, main=[1 + 9 * p / (p + 30) for p in TEN])) == [[]]


def test_a_jump_that_repetitions_show_by_chance_is_no_finding():
    def waits(jump):
        repetitions = [[0.7 * level, level, 1.3 * level] for level in [1] * 5 + [jump] * 5]
        repetitions[1] = [0.7, 1, 5]  # A stall: 7 times the fastest run.
        return repetitions

    assert sides(typed(TEN, main=waits(5))) == [[(32, 64)]]
    assert analyze(typed(TEN, main=waits(5))) == []
    assert [finding.between for finding in analyze(typed(TEN, main=waits(20)))] == [(32, 64)]


def test_switches_can_be_turned_off():
    assert sides(typed(TEN, main=[1] * 5 + [9] * 5), switches=False) == [[]]


def test_the_real_protocol_switch_is_found(shared_data):
    (finding,) = analyze(shared_data / "measured" / "pingpong-eager-4096.jsonl")
    assert (finding.kind, finding.region) == ("algorithm_switch", "round_trip")
    assert (finding.parameter, finding.between) == ("bytes", (2048, 4096))


def test_each_piece_gets_its_own_formula_in_two_parameters_and_the_last_one_predicts():
    def time(p, n):
        return 5 * n + p * n if p <= 16 else 100 * n if p <= 256 else 200 * n + p * n

    points = [(2**power, n) for power in range(1, 13) for n in N]
    records = [("solve", "time", point, [time(*point) * off for off in (0.995, 1, 1.005)]) for point in points]
    models = fit_models(Measurements.from_records(["p", "n"], records))
    assert models.find("solve")({"p": 3, "n": 1000}) == pytest.approx(8000)
    assert predict(models, at={"p": 65536, "n": 50})[0].value == pytest.approx(65736 * 50)


@pytest.mark.parametrize("odd", range(8))
def test_one_odd_point_is_no_switch(odd):
    assert sides(typed(TEN[:8], main=[(10 + p) * (1.6 if p == TEN[odd] else 1) for p in TEN[:8]])) == [[]]
