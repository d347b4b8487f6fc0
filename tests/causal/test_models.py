import json

import numpy as np
import pandas as pd
import pytest
from causal_helpers import MEASURED, STORED_MODEL

from tracetruth.analyzers.causal.models.checks import abnormal_runs
from tracetruth.analyzers.causal.models.files import load_model, save_model
from tracetruth.analyzers.causal.models.model import Scaled, combine_models, extend_model, fit_model, split_model
from tracetruth.analyzers.causal.models.prediction import Upgrade, predict, rank_factors, rank_upgrades
from tracetruth.ground_truth.case import simulate
from tracetruth.support.errors import InputError, TracetruthWarning
from tracetruth.support.randomness import Stream

ROWS = 500


def runs(power=1.0, slowest_hz=1.0, key=0):
    """operations = 100 n^power, and seconds = operations / clock."""
    stream = Stream(key)
    n, clock = 10 ** stream.uniforms(ROWS, 0, 2), slowest_hz * 10 ** stream.uniforms(ROWS, 0, 1)
    operations = 100 * n**power * np.exp(0.05 * stream.normals(ROWS))
    seconds = operations / clock * np.exp(0.02 * stream.normals(ROWS))
    return pd.DataFrame({"n": n, "clock": clock, "operations": operations, "seconds": seconds})


def near(value):
    return pytest.approx(value, rel=0.05)


@pytest.fixture(scope="module")
def model():
    return fit_model(runs(), knobs=["n", "clock"])


def test_what_if(model):
    answer = predict(model, "seconds", set={"n": 10, "Clock": 2})
    assert (answer.value, answer.warnings) == (near(500), ())
    assert answer.high / answer.low == near(np.exp(2 * 1.645 * np.hypot(0.05, 0.02)))


def test_an_unknown_variable_is_averaged_over(model):
    assert predict(model, "seconds", set={"n": 10}).mean == near(1000 * 0.9 / np.log(10))


def test_seeing_tells_about_causes_and_setting_does_not(model):
    assert predict(model, "n", given={"operations": 5000}).value == near(50)
    assert predict(model, "n", set={"operations": 5000}).value == predict(model, "n").value


def test_outside_the_measured_range_there_is_a_warning(model):
    with pytest.warns(TracetruthWarning) as caught:
        assert predict(model, "seconds", set={"n": 1000, "clock": 2}).value == near(50_000)
    assert "n = 1000 is outside the measured range" in str(caught[0].message)


@pytest.mark.parametrize(("value", "message"), [("many", "is a number"), (-1, "cannot reach"), ("nan", "cannot reach")])
def test_a_wrong_setting_is_refused(model, value, message):
    with pytest.raises(InputError, match=message):
        predict(model, "seconds", set={"n": value})


@pytest.mark.parametrize("mode", ["process", "measurement"])
def test_a_prediction_matches_the_intervention_that_was_run(mode):
    settings, change = {"experiment.noise_mode": mode}, {"type": "double", "operations": 5e5}
    fitted = fit_model(simulate("quicksort", settings=settings).data)
    actual = simulate("quicksort", settings={**settings, "experiment.set": change}).data.table["seconds"]
    assert predict(fitted, "seconds", set=change).value == near(actual.median())


def test_twice_the_log_range_is_four_times_the_variance(model):
    shares = {factor.variable: factor.share for factor in rank_factors(model, "seconds")}
    assert list(shares) == ["n", "clock"]
    assert shares == pytest.approx({"n": 0.8, "clock": 0.2}, abs=0.04)


@pytest.mark.filterwarnings("ignore:With ")
def test_upgrades_are_ranked_by_gain_per_cost(model):
    found = rank_upgrades(
        model, "seconds", upgrades=[Upgrade("clock", Scaled(2), cost=10), Upgrade("operations", Scaled(0.9))]
    )
    assert [(str(entry.upgrade), entry.gain) for entry in found] == [
        ("operations*0.9", near(0.1)),
        ("clock*2", near(0.5)),
    ]


def test_an_upgrade_comes_on_top_of_what_is_set(model):
    start = {"operations": Scaled(0.9)}
    (found,) = rank_upgrades(model, "seconds", upgrades=[Upgrade("operations", Scaled(0.9))], set=start)
    assert found.gain == near(0.1)


def test_an_abnormal_run_is_flagged_where_the_fault_began(model):
    table = runs(key=1)
    table.loc[7, ["operations", "seconds"]] *= 2
    assert [(run.row, run.variable) for run in abnormal_runs(model, table)] == [(7, "operations")]


def test_an_application_is_predicted_on_a_system_that_it_never_ran_on(model):
    application, _ = split_model(fit_model(runs(power=0.5, slowest_hz=100, key=2), knobs=["n", "clock"]), ["clock"])
    _, system = split_model(model, ["clock"])
    assert predict(combine_models(application, system), "seconds", set={"n": 25, "clock": 5}).value == near(100)


def test_a_new_variable_comes_between_old_ones():
    old = fit_model(runs().drop(columns="operations"), knobs=["n", "clock"])
    assert old.graph.parents("seconds") == ["n", "clock"]
    assert extend_model(old, runs()).graph.parents("seconds") == ["clock", "operations"]


def test_a_saved_model_gives_the_same_answers(model, tmp_path):
    save_model(model, tmp_path / "m.json")
    assert predict(load_model(tmp_path / "m.json"), "seconds") == predict(model, "seconds")
    document = json.loads((tmp_path / "m.json").read_text())
    document["mechanisms"][0]["curve"]["terms"] = [9999]
    (tmp_path / "m.json").write_text(json.dumps(document))
    with pytest.raises(InputError, match="damaged"):
        load_model(tmp_path / "m.json")


def test_a_model_of_format_1_still_predicts_the_runs_that_it_was_fitted_to():
    stored = load_model(STORED_MODEL)
    table = pd.read_csv(MEASURED)
    found = abnormal_runs(stored, table, deviations=0)
    assert np.median([abs(run.value / run.expected - 1) for run in found if run.variable == "seconds"]) < 0.1
