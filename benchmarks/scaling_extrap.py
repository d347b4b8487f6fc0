"""The real Extra-P, in an environment of its own because it needs NumPy 1.

python benchmarks/scaling_extrap.py install

The other scaling benchmarks call `extrap_models`, which runs this same file with that environment's Python.
"""

import hashlib
import json
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

REQUIREMENT = "extrap==4.2.5"
PEERS = Path(__file__).resolve().parents[1] / ".peers"
PYTHON = PEERS / "extrap" / "bin" / "python"
CACHE = PEERS / "extrap-results"


def install():
    subprocess.run([sys.executable, "-m", "venv", PEERS / "extrap"], check=True)
    subprocess.run([PYTHON, "-m", "pip", "install", "--quiet", REQUIREMENT], check=True)


def extrap_models(measurements, at=(), *, modeler="default", options=None, format="extrap-json", cached=True):
    """Extra-P's `models`, each with its lead, switch and values at the points `at`, and its `modelling_s`."""
    from tracetruth.formats.registry import write

    if not PYTHON.exists():
        sys.exit("Extra-P is not installed. Run: python benchmarks/scaling_extrap.py install")
    request = json.dumps(
        {"at": [list(map(float, point)) for point in at], "modeler": modeler, "options": options or {}}
    )
    content = repr((REQUIREMENT, request, format, measurements.parameters, measurements.records()))
    stored = CACHE / f"{hashlib.sha256(content.encode()).hexdigest()[:20]}.json"
    if not (cached and stored.exists()):
        with tempfile.TemporaryDirectory() as scratch:
            write(measurements, scratch, format=format)
            path = scratch if format == "extrap-cube" else next(Path(scratch).iterdir())
            result = subprocess.run([PYTHON, __file__, "model", path, request], check=True, stdout=subprocess.PIPE)
        CACHE.mkdir(exist_ok=True)
        stored.write_bytes(result.stdout)
    result = json.loads(stored.read_text())
    by_name = {(model["callpath"], model["metric"]): model for model in result["models"]}
    return {**result, "models": [by_name[name] for name in measurements.series]}


def _model(path, request):
    from extrap.fileio.file_reader.cube_file_reader2 import CubeFileReader2
    from extrap.fileio.file_reader.json_file_reader import JsonFileReader
    from extrap.modelers.model_generator import ModelGenerator

    warnings.simplefilter("ignore")
    experiment = (CubeFileReader2 if Path(path).is_dir() else JsonFileReader)().read_experiment(path)
    generator = ModelGenerator(experiment, modeler=request["modeler"])
    for name, value in request["options"].items():
        setattr(getattr(generator.modeler, "single_parameter_modeler", generator.modeler), name, value)
    started = time.process_time()
    generator.model_all()
    modelling_s = time.process_time() - started
    models = [
        {
            "callpath": callpath.name,
            "metric": metric.name,
            **_describe(model, len(experiment.parameters), request["at"]),
        }
        for (callpath, metric), model in generator.models.items()
    ]
    print(json.dumps({"modelling_s": modelling_s, "models": models}))


def _describe(model, parameters, at):
    function = getattr(model, "segment_models", [model])[-1].hypothesis.function
    factors = [[] for _ in range(parameters)]
    for term in function.compound_terms:
        for parameter, compound in getattr(term, "parameter_term_pairs", [(0, term)]):
            exponents = {simple.term_type: float(simple.exponent) for simple in compound.simple_terms}
            factors[parameter].append([exponents.get("polynomial", 0), exponents.get("logarithm", 0)])
    return {
        "lead": [max(own, default=[0, 0]) for own in factors],
        "switch": [float(point.coordinate[0]) for point in getattr(model, "changing_points", [])],
        "values": [float(function.evaluate(point[0] if parameters == 1 else dict(enumerate(point)))) for point in at],
    }


if __name__ == "__main__":
    if sys.argv[1:] == ["install"]:
        install()
    elif sys.argv[1:2] == ["model"]:
        _model(sys.argv[2], json.loads(sys.argv[3]))
    else:
        sys.exit(__doc__)
