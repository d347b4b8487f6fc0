import json
from dataclasses import replace

import numpy as np
import pytest
from scaling_helpers import N, P, planted, typed

from tracetruth.analyzers.scaling.modeler import fit_models
from tracetruth.analyzers.scaling.prediction import predict
from tracetruth.formats.registry import read, write
from tracetruth.formats.sweeps.saved_models import load_models, save_models
from tracetruth.formats.sweeps.sources import read_measurements
from tracetruth.support.errors import InputError, TracetruthWarning
from tracetruth.support.randomness import Stream

TEXT = "PARAMETER p\nPOINTS 2 4\nMETRIC time\nREGION main\nDATA 1.5 2.5\nDATA 3 4\n"
FILES = ["extrap-text", "extrap-json", "extrap-jsonl", "scaling-csv"]


@pytest.fixture
def parse(tmp_path):
    def run(text, **options):
        (tmp_path / "input").write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_measurements(tmp_path / "input", **options)

    return run


@pytest.mark.parametrize("format", [*FILES, "extrap-cube"])
def test_what_is_written_is_recognised_and_read_back(tmp_path, format):
    formulas = {"main": "1", "main->a, b; c": "p + n"}
    data = replace(planted(formulas, noise=0.1, repetitions=2, p=P[:2], n=[0.5, 2]), target={"p": 4096})
    write(data, tmp_path / "out", format=format)
    again = read(tmp_path / "out")
    assert (again.parameters, again.target, again.records()) == (data.parameters, data.target, data.records())


@pytest.mark.parametrize(
    "text",
    [
        TEXT,
        TEXT.replace("\n", "\r\n").encode("utf-16"),
        "\ufeff# run 3\n\n  parameter p \npoints (2) (4)\nmetric time\nregion main\ndata\t1,5 2,5\ndata 3; 4 # slow",
        '{"parameters":{"p":2};"metric":"time";"callpath":"main";"value":[1.5;2.5]}\n'
        '{"parameters":{"p":4};"metric":"time";"callpath":"main";"value":[3;"4"]}',
        '```json\n{"params":{"p":2},"metric":"time","callpath":"main","value":[1.5,2.5]}\n'
        '{"params":{"p":4},"metric":"time","callpath":"main","value":[3,4]}\n```\n',
        "Scaling runs\n\nP;Region;Run;time\n2;main;1;1,5\n2;main;2;2,5\n4;main;1;3\n4;main;2;4\n",
        "region,p,run 1,run 2\nmain,2,1.5,2.5\nmain,4,3,4\n",
        "region,p,run 1 (s),run 2 (s)\nmain,2,1.5,2.5\nmain,4,3,4\n",
        ",p,callpath,value\n0,2,main,1.5\n1,2,main,2.5\n2,4,main,3\n3,4,main,4\n",
    ],
)
def test_files_as_people_write_them(parse, tmp_path, text):
    assert parse(text).records() == [("main", "time", (2,), [1.5, 2.5]), ("main", "time", (4,), [3, 4])]
    assert read(tmp_path / "input").records() == parse(text).records()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TEXT + "DATA 5\n", "line 7.*more DATA lines"),
        (TEXT.removesuffix("DATA 3 4\n"), "ends after 1 DATA lines"),
        (TEXT.replace("2.5", "fast"), "line 5: 'fast' is not a number"),
        (TEXT.replace("3 4", "1,234 4"), "line 6: the comma"),
        (TEXT.replace("REGION", "REGIN"), "Did you mean 'REGION'"),
        ('{"params": {"p": 2}, "value": 1}\n{"params": {"n": 2}, "value": 1}', "line 2 has the parameters n"),
        (
            '{"parameters": ["p"], "measurements": {"a": {"t": [{"point": [1, 2], "values": [1]}]}}}',
            "one number for each",
        ),
        (b"\x11\0\0\0\0\0\0\0EXTRAP_EXPERIMENT\0", "binary Extra-P 3 experiment"),
        ("Dear reader", "holds no scaling experiment"),
    ],
)
def test_bad_files_get_the_place_and_the_cause(parse, text, message):
    with pytest.raises(InputError, match=message):
        parse(text)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("format", [*FILES, "models"])
def test_damaged_files_are_read_or_refused(tmp_path, parse, format):
    data = planted("p", repetitions=2, p=P[:3])
    write(fit_models(data) if format == "models" else data, tmp_path / "out", format=format)
    text, stream, refused = next((tmp_path / "out").iterdir()).read_text(), Stream(1, format), 0
    for _ in range(60):
        start = stream.integer(0, len(text))
        try:
            parse(
                text[:start]
                + stream.choice(["", "[", '"', "x", "-", "\n", "null"])
                + text[start + stream.integer(0, 9) :]
            )
        except InputError:
            refused += 1
    assert refused


def test_a_wide_table_has_a_metric_per_column(parse):
    data = parse("library,ranks,time_s,flops,date\na,2,1.5,10,Mon\na,4,2.5,20,Tue\nb,2,3.5,10,Wed\nb,4,4.5,20,Thu\n")
    assert (data.parameters, data.time_metric) == (("ranks",), "time_s")
    assert set(data.series) == {(name, metric) for name in "ab" for metric in ("time_s", "flops")}
    assert parse("cost,width\n1.5,2\n2.5,4\n", parameters=["Width"]).points.tolist() == [[2], [4]]


@pytest.mark.filterwarnings("ignore:.*taking column 1")
def test_a_column_without_a_name_is_the_parameter_only_if_no_other_can_be(parse):
    assert parse(",width,time\n0,2,1.5\n1,4,2.5\n").points.tolist() == [[2], [4]]
    assert parse(",solve,io\n2,1.5,0.1\n4,2.5,0.1\n").points.tolist() == [[2], [4]]


@pytest.mark.filterwarnings("ignore:.*a row of units")
@pytest.mark.parametrize("header", ["p,time (ms)", "p,run 1 [ms]", "p,time\n-,ms", "p,value\n-,[ms]"])
def test_a_unit_of_time_stays_in_the_metrics_name(parse, header):
    assert parse(f"{header}\n2,1.5\n4,2.5\n").time_metric == "time (ms)"


def test_a_rare_spelling_of_a_call_path_is_the_usual_one(parse):
    with pytest.warns(TracetruthWarning, match="'Solve' is read as 'solve'"):
        data = parse("p,region,time\n2,Solve,1\n" + "".join(f"{p},solve,1\n" for p in P))
    assert data.series == (("solve", "time"),)


@pytest.mark.parametrize("comment", ["# TARGET p=4096 h=1e-05", "#target: P = 4096, h = 0.00001"])
def test_the_target_in_a_comment(parse, comment):
    assert parse(f"PARAMETER p h\nPOINTS (2 1)\n{comment}\nDATA 1\n").target == {"p": 4096, "h": 1e-5}


def test_strong_scaling_sums_over_the_ranks(parse):
    assert parse(TEXT, scaling="strong").values.tolist() == [[[3, 5], [12, 16]]]


def test_saved_models_predict_the_same(tmp_path):
    steps = typed(range(1, 11), flat=[1] * 10, step=[1, 1.1, 1, 1.1, 1, 9, 9.2, 9, 9.1, 9])
    for number, data in enumerate([steps, planted("2 + p * n", noise=0.1, p=P, n=N)]):
        models, file = fit_models(data, measure="median"), tmp_path / f"{number}.json"
        save_models(models, file)
        again = read(file)
        assert [model.text(17) for model in again] == [model.text(17) for model in models]
        assert np.array(predict(again, at={"p": 999})) == pytest.approx(np.array(predict(models, at={"p": 999})))
    file.write_text(json.dumps({**json.loads(file.read_text()), "format": 2}))
    with pytest.raises(InputError, match="Upgrade"):
        load_models(file)


def test_saved_models_are_not_summed_over_the_ranks_twice(parse, tmp_path):
    save_models(fit_models(parse(TEXT, scaling="strong")), tmp_path / "models.json")
    assert read_measurements(tmp_path / "models.json", scaling="strong").values.tolist() == [[[3, 5], [12, 16]]]


def test_all_that_extra_p_reads_has_its_call_paths(shared_data):
    scaling, checked = shared_data / "public" / "scaling", 0
    for listing in scaling.glob("*/expected-extrap.txt"):
        for block in listing.read_text().split("# extrap ")[1:]:
            command, *lines = block.strip().splitlines()
            expected = {tuple(part.strip() for part in line.split("|")[:2]) for line in lines if "|" in line}
            found = set(read(scaling / command.split()[2]).series)
            assert {name for name in expected if name[1] not in ("min_time", "max_time")} <= found, command
            checked += 1
    assert checked > 60


def test_cube_folders_give_extra_ps_values(shared_data):
    folder = shared_data / "public" / "scaling" / "extrap-cubeset"
    models = fit_models(folder / "simple_threaded")
    assert models.find("main->foo").text() == "0 + 2.475 * f^(1)"
    assert models.find("main->foo", "visits").text() == "4"
    assert [21.5, 21.5, 1.15] in read(folder / "allowed_formats").points.tolist()
    with pytest.raises(InputError, match="Every run needs the same ones"):
        read(folder / "negative_example")
