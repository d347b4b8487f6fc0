import json

import pytest

TEXT = "PARAMETER p\nPOINTS 10 20 30 40 50\nMETRIC time\nREGION solve\n" + "".join(
    f"DATA {2 + p * p}\n" for p in (10, 20, 30, 40, 50)
)


@pytest.fixture
def file(tmp_path):
    (tmp_path / "input.txt").write_text(TEXT)
    return tmp_path / "input.txt"


def test_model_prints_the_documented_json(cli, file):
    document = json.loads(cli("model", file, "--json", "--predict", "P = 100").out)
    (model,) = document["models"]
    assert (document["format"], model["callpath"], model["metric"]) == (1, "solve", "time")
    assert (model["formula"], model["lead"], model["switches"]) == ("2 + 1 * p^(2)", {"p": [2, 0]}, [])
    assert model["prediction"] == pytest.approx({"value": 10002, "low": 10002, "high": 10002}, rel=1e-3)


def test_saved_models_print_the_same_and_are_not_replaced(cli, file, tmp_path):
    first = cli("model", file, "--save", tmp_path / "models.json", "--plot", tmp_path / "models.svg")
    assert "2 + 1 * p^(2)" in first.out
    assert "<svg" in (tmp_path / "models.svg").read_text()
    assert cli("model", tmp_path / "models.json").out == first.out
    assert cli("model", file, "--save", tmp_path / "models.json").code == 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--predict", "n=5"], "no parameter 'n'"),
        (["--predict", "4096"], "Write it as p=4096"),
        (["--predict", "p=-1"], "above 0"),
        (["--powers", "a"], "not a list of exponents"),
        (["--metric", "tim"], "Did you mean 'time'"),
        (["--scaling", "both"], "no scaling 'both'"),
        (["--budget", "0"], "budget must be above 0"),
    ],
)
def test_wrong_options_are_explained(cli, file, arguments, message):
    outcome = cli("model", file, *arguments)
    assert (outcome.code, outcome.out) == (2, "")
    assert message in outcome.err


def test_extrap_prints_the_usual_layout(cli, file):
    lines = cli("extrap", "--text", file, "--median").out.splitlines()
    assert lines[:3] == [
        "Callpath: solve",
        "\tMetric: time",
        "\t\tMeasurement point: (1.00E+01) Mean: 1.02E+02 Median: 1.02E+02",
    ]
    assert [line.split(":")[0] for line in lines[7:10]] == ["\t\tModel", "\t\tRSS", "\t\tAdjusted R^2"]
    formula = cli("extrap", "--text", file, "--scaling", "strong", "--print", "functions-python").out
    assert eval(formula, {"p": 100}) == pytest.approx(100 * 10002)


def test_extrap_refuses_version_3_files(cli, file):
    assert "Extra-P 3" in cli("extrap", "--extra-p-3", file).err
