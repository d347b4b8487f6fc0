"""From what `--detector` is given to a detector."""

import inspect
import re
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import Field

from tracetruth.ground_truth.scoring.coverage import INPUTS, Coverage
from tracetruth.harness import defaults
from tracetruth.harness.cases import input_name, inputs_in
from tracetruth.harness.detectors.detector import DETECTORS, Detector, summary_line
from tracetruth.harness.detectors.program import Program
from tracetruth.support.errors import InputError, known_name
from tracetruth.support.registry import import_object
from tracetruth.support.text import check_format, plain_keys, read_toml, validate

DETECTOR_FORMAT = 1
PARAMETER_PREFIX = "detector."
DetectorSpec = str | Path | Detector | Callable[[Any], Any]

_NAMED = re.compile(r"([\w.+-]+)\s*=\s*(.+)", re.DOTALL)


class _DetectorFile(Coverage):
    format: int = DETECTOR_FORMAT
    name: str = ""
    description: str = ""
    command: str = ""
    function: str = ""
    reads: str | None = None
    parameters: dict[str, Any] = Field(default_factory=dict)


def is_parameter(key: str) -> bool:
    return key.strip().lower().startswith(PARAMETER_PREFIX)


def split_settings(settings: Mapping[str, Any] | None) -> tuple[dict[str, Any], dict[str, Any]]:
    """Those for the scenarios, and by its own name each `detector.NAME`."""
    given = dict(settings or {})
    parameters = {key.partition(".")[2].strip(): given.pop(key) for key in list(given) if is_parameter(key)}
    return given, parameters


def with_parameters(detector: Detector, parameters: Mapping[str, Any]) -> Detector:
    """The detector with these values for its keyword arguments, or for the `{NAME}`s of its command."""
    if not parameters:
        return detector
    if isinstance(detector.function, Program):
        names = sorted(detector.function.placeholders)
    else:
        arguments = list(inspect.signature(detector.function).parameters.values())[1:]
        takes_any = any(argument.kind is argument.VAR_KEYWORD for argument in arguments)
        names = list(parameters) if takes_any else [argument.name for argument in arguments]
    if not names:
        raise InputError(
            f"{detector.name} has no parameters, so {', '.join(parameters)} cannot be set. Give its function keyword "
            "arguments, or put {NAME} in its command. Of several detectors, the first gets the parameters."
        )
    known = {known_name(f"parameter of {detector.name} named", key, names): value for key, value in parameters.items()}
    return replace(detector, parameters={**detector.parameters, **known})


def load_detectors(
    specs: DetectorSpec | Iterable[DetectorSpec] | None, parameters: Mapping[str, Any] | None = None
) -> list[Detector]:
    """The `parameters` are the first's alone, so that tuning a method never detunes what it is compared with."""
    listed = [specs] if isinstance(specs, str | Path) or callable(specs) else list(specs or ())
    detectors = [load_detector(spec) for spec in listed or [defaults.DETECTOR]]
    for name, count in Counter(detector.name for detector in detectors).items():
        if count > 1:
            raise InputError(f"{count} detectors are named {name!r}. Name each, as in --detector NAME=module:function.")
    return [with_parameters(detectors[0], parameters or {}), *detectors[1:]]


def load_detector(spec: DetectorSpec) -> Detector:
    """A registered name, `module:function`, `cmd:PROGRAM ... {data}` or a TOML file, each perhaps after `NAME=`."""
    if callable(spec):
        found = _declared(spec)
        reference = _reference(found.function)
        found = replace(found, name=found.name or reference, spec=found.spec or reference, is_object=not found.spec)
    else:
        text = str(spec).strip()
        named = _NAMED.fullmatch(text)
        found = _from_text(named[2] if named else text)
        found = replace(found, name=named[1] if named else found.name or text, spec=text)
    if missing := found.missing():
        raise InputError(f"The detector {found.name} cannot run: {missing}.")
    return _with_inputs(found)


def _from_text(text: str) -> Detector:
    if text.lower().startswith("cmd:"):
        program = Program.parse(text[len("cmd:") :], Path())
        return Detector(program, format=program.format)
    if text.lower().endswith(".toml"):
        return _from_file(Path(text))
    if ":" in text:
        return _imported(text, Path())
    if text.lower().endswith(".rules"):
        from tracetruth.harness.detectors.shipped.rule_files import rule_file_detector

        return rule_file_detector(Path(text))
    if Path(text).is_file() and text.lower() not in DETECTORS:
        raise InputError(f"Say how to run {text}: as {text}:FUNCTION if it is Python, or as 'cmd:{text} {{data}}'.")
    found = DETECTORS.find(text)
    return replace(_declared(found), name=next(name for name in DETECTORS if name.lower() == text.lower()))


def _imported(reference: str, folder: Path) -> Detector:
    module, _, function = reference.rpartition(":")
    path = Path(module.strip())
    found = import_object(f"{path.name}:{function}", folder / path.parent)
    imported = getattr(sys.modules.get(path.stem), "__file__", None) if path.suffix == ".py" else None
    if imported and (folder / path).is_file() and not (folder / path).samefile(imported):
        raise InputError(f"The module name {path.stem!r} is already that of {imported}. Rename {folder / path}.")
    if not callable(found):
        raise InputError(f"{reference} is not a function.")
    return replace(_declared(found), module=path.name.removesuffix(".py"))


def _from_file(path: Path) -> Detector:
    document = plain_keys(read_toml(path))
    check_format(document, DETECTOR_FORMAT, str(path))
    file = validate(_DetectorFile, document, str(path))
    if bool(file.command) == bool(file.function):
        raise InputError(f"{path} needs either command or function, and not both.")
    if file.command:
        program = Program.parse(file.command.removeprefix("cmd:"), path.parent)
        found = Detector(program, format=program.format)
    else:
        found = _imported(file.function, path.parent)
    declared = {name: getattr(file, name) for name in Coverage.model_fields if name in file.model_fields_set}
    return replace(
        with_parameters(found, file.parameters),
        name=file.name or path.stem,
        description=file.description or found.description,
        coverage=found.coverage.model_copy(update=declared),
        format=file.reads or found.format,
    )


def _declared(function: Detector | Callable[[Any], Any]) -> Detector:
    return function if isinstance(function, Detector) else Detector(function, description=summary_line(function))


def _reference(function: Callable[[Any], Any]) -> str:
    named = function if hasattr(function, "__name__") else type(function)
    return f"{named.__module__}:{named.__name__}"


def _with_inputs(found: Detector) -> Detector:
    """A detector that declares no inputs takes those that its format, or its parameter's annotation, stands for."""
    implied = inputs_in(found.format) if found.format else _annotated_inputs(found.function)
    if found.coverage.inputs is not None or not implied:
        return found
    return replace(found, coverage=found.coverage.model_copy(update={"inputs": tuple(implied)}))


def _annotated_inputs(function: Callable[[Any], Any]) -> list[str]:
    if not inspect.isfunction(function):
        return []
    first = next(iter(inspect.signature(function).parameters.values()), None)
    words = re.findall(r"[A-Z]\w+", str(first.annotation)) if first else []
    return sorted({name for name in map(input_name, words) if name in INPUTS})
