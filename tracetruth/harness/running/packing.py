"""A detector in the form in which it is sent to its own process, on this machine or another."""

import pickle
import pkgutil
import site
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import cloudpickle

from tracetruth.ground_truth.scoring import Coverage
from tracetruth.harness.detectors.detector import Detector
from tracetruth.harness.detectors.program import Program
from tracetruth.harness.running.calling import call_function, call_program
from tracetruth.support.errors import InputError


@dataclass(frozen=True)
class PackedDetector:
    """A detector as it travels. Only its own sandbox unpacks, and so imports, its code."""

    name: str
    coverage: Coverage
    format: str | None
    code: bytes
    program: Program | None
    parameters: Mapping[str, Any]
    """Sent with each call, so that all values of a sweep share one process."""

    @classmethod
    def of(cls, detector: Detector, *, travelling: bool = False) -> Self:
        """`travelling` says that it will run on a machine that has only the installed packages."""
        program = detector.function.filled(detector.parameters) if isinstance(detector.function, Program) else None
        code = pickle.dumps(call_program) if program else _pickled(detector, travelling)
        return cls(detector.name, detector.coverage, detector.format, code, program, detector.parameters)


@dataclass(frozen=True)
class _Reference:
    """Is unpickled as whatever `module:name` is."""

    name: str

    def __reduce__(self) -> tuple[Any, tuple[str]]:
        return pkgutil.resolve_name, (self.name,)


def _pickled(detector: Detector, travelling: bool) -> bytes:
    """By name where the other process can import it. Else, as for a test module or a notebook, as code."""
    function: Any = detector.function
    home = getattr(function.func if isinstance(function, partial) else function, "__module__", None) or "__main__"
    package = home.partition(".")[0]
    name, by_value = getattr(function, "__name__", ""), None
    if not _is_importable(package, travelling):
        by_value = sys.modules.get(package) or sys.modules.get(home)
    elif getattr(getattr(sys.modules.get(home), name, None), "function", None) is function:
        # Our decorator has put a Detector under the function's name, where pickle would not recognise it.
        function = _Reference(f"{home}:{name}")
    if by_value:
        cloudpickle.register_pickle_by_value(by_value)
    try:
        code: bytes = cloudpickle.dumps(partial(call_function, function))
    except (pickle.PicklingError, TypeError, ValueError, AttributeError) as error:
        raise InputError(
            f"The detector {detector.name} cannot be sent to a process of its own: {error}. "
            "Put it in an installed package, or load what it needs inside the function."
        ) from error
    finally:
        if by_value:
            cloudpickle.unregister_pickle_by_value(by_value)
    return code


def _is_importable(package: str, travelling: bool) -> bool:
    if package in ("tracetruth", "__main__"):
        return package == "tracetruth"
    spec = next(filter(None, (finder.find_spec(package, None) for finder in sys.meta_path)), None)
    installed = (*site.getsitepackages(), site.getusersitepackages())
    return spec is not None and (not travelling or str(spec.origin).startswith(installed))
