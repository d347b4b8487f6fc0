import pytest

from tracetruth.ground_truth.stored_keys import FOLDER, answer_key, stored_key
from tracetruth.scenarios.scenario import SHIPPED, shipped_scenarios


@pytest.mark.parametrize("scenario", shipped_scenarios())
def test_a_shipped_scenario_reproduces_its_answer_key(scenario):
    assert answer_key(scenario) == stored_key(scenario), "The exam has moved. If that was meant, run `make keys`."


def test_every_scenario_has_a_name_of_its_own_and_every_key_a_scenario():
    names = sorted(path.stem for path in SHIPPED.rglob("*.toml"))
    assert names == sorted(path.stem for path in FOLDER.glob("*.json"))
