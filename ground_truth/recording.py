"""Recording a real program: as it is, with planted causes, or as many drawn cases."""

import shlex
import shutil
import tempfile
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from importlib.metadata import version
from math import ceil
from pathlib import Path
from typing import Any

from tracetruth.data.trace import Trace
from tracetruth.data.truth import Truth
from tracetruth.formats.findings import truth_document
from tracetruth.formats.registry import write_into
from tracetruth.ground_truth.real_causes import RealCause, any_cause, check_kinds, real_causes
from tracetruth.ground_truth.real_survey import RealProgram
from tracetruth.ground_truth.real_twins import measured_causes, run_pairs
from tracetruth.model.run import Run
from tracetruth.recorder.launching import Launcher, ending_of, prepare
from tracetruth.recorder.plans import Plan, write_plans
from tracetruth.recorder.raw import NothingRecordedError, Process, early_stop, read_ranks
from tracetruth.recorder.tracing import traced
from tracetruth.scenarios.scenario import Scenario
from tracetruth.support.errors import InputError, TracetruthWarning
from tracetruth.support.hashing import content_hash
from tracetruth.support.output import OWN_PREFIX, json_text, new_folder, refuse_existing, sole_writer
from tracetruth.support.randomness import Stream
from tracetruth.support.text import read_toml

RAW = f"{OWN_PREFIX}.records"
"""The subfolder that the program writes to. It stays if we are killed before the trace is written."""
_KEPT = "kept"
"""In RAW: the runs of a case, until one of them is chosen."""
_OUTPUTS = ("data", "truth.json", "case-[0-9]*")
_CONTROL_SHARE = 0.25
_MOST_SEEDS = 100_000


@dataclass(frozen=True)
class Recording:
    """What `record` wrote."""

    exit_code: int
    """The program's own, from the run that failed if any did. A signal gives 128 plus its number."""
    folders: Mapping[Path, Truth | None]
    """Each folder that has a `data/`, with its truth if it is a case."""


def record(
    command: str | Sequence[str | Path],
    out: str | Path,
    *,
    inject: str | Path | Iterable[Mapping[str, Any]] = (),
    seeds: int | None = None,
    seed: int | None = None,
    pairs: int = 3,
    iteration_region: str | None = None,
    mpicc: str | None = None,
    force: bool = False,
    progress: Callable[[str], None] = lambda _: None,
) -> Recording:
    """Run an unmodified MPI or OpenMP program, and write its trace to `out/data/traces.otf2`.

    Args:
        command: Its words, or one line of them. With none, the records that a killed `record` left become a trace.
        out: A folder that all of the program's nodes can write to.
        inject: `[[cause]]` tables, or a file of them. They are planted, and measured into `out/truth.json`.
        seeds: Record so many cases, each in a folder of its own and a quarter of them without a cause. Without
            `inject`, each has one cause of any kind.
        seed: For what the tables draw and pick; with `seeds`, that of the first case.
        pairs: How often the program is run with and without each cause.
        iteration_region: The region that begins each iteration. By default the loop is found from the calls.
        mpicc: The C compiler of the program's MPI. By default the one beside the launcher, or else on the PATH.
        force: Replace an earlier recording in `out`.
        progress: Is told of each step.

    Example:
        >>> stall = {"kind": "delay", "region": {"pick": "any"}, "ranks": [1], "iterations": [9, 9], "seconds": 0.2}
        >>> record("mpirun -np 4 ./app", "case", inject=[stall]).exit_code  # doctest: +SKIP
        0
    """
    words, out = shlex.split(command) if isinstance(command, str) else [str(word) for word in command], Path(out)
    scenario = _scenario(inject)
    if pairs < 2:
        raise InputError(f"The spread of an impact needs 2 or more pairs of runs, not {pairs}.")
    if seeds is not None and not 1 <= seeds <= _MOST_SEEDS:
        raise InputError(f"The number of seeds must be from 1 to {_MOST_SEEDS:,}, not {seeds:,}.")
    for earlier in (entry for pattern in _OUTPUTS for entry in out.glob(pattern)):
        refuse_existing(earlier, force=force)
    with sole_writer(out):
        output = _Output(out, force)
        if not words:
            return _recovered(output)
        raw, code = _new_raw_folder(out, force), 0
        try:
            session = _Session(prepare(words, raw, mpicc), shlex.join(words), output, pairs, progress)
            if scenario is None and seeds is None:
                session.record_plain()
            else:
                first_seed = seed if seed is not None else scenario.seed if scenario else 1
                session.record_cases(scenario, first_seed, seeds, iteration_region)
        except _RunFailedError as failure:
            code = failure.code
        except (InputError, OSError):
            shutil.rmtree(raw, ignore_errors=True)
            raise
        shutil.rmtree(raw, ignore_errors=True)
    return Recording(code, output.written)


def _scenario(inject: str | Path | Iterable[Mapping[str, Any]]) -> Scenario | None:
    if isinstance(inject, str | Path):
        scenario = Scenario(read_toml(Path(inject)), str(inject))
    elif tables := list(inject):
        scenario = Scenario({"cause": tables}, "inject")
    else:
        return None
    check_kinds(scenario)
    return scenario


@dataclass
class _Output:
    folder: Path
    force: bool
    written: dict[Path, Truth | None] = field(default_factory=dict)

    def write(self, trace: Trace, truth: Truth | None = None, name: str = "") -> None:
        """On a full disk the raw records make room, being larger. Failing that, the trace goes to another disk."""
        with suppress(OSError):
            return self._write(trace, truth, name)
        for path in (self.folder / RAW).glob("*.events"):
            path.unlink()
        try:
            return self._write(trace, truth, name)
        except OSError as error:
            spare = _Output(Path(tempfile.mkdtemp(prefix="tracetruth-")), force=False)
            spare._write(trace, truth, name)
            raise OSError(f"Cannot write to {self.folder}: {error}. The recording is in {spare.folder}.") from error

    def _write(self, trace: Trace, truth: Truth | None, name: str) -> None:
        """The first folder displaces all of an earlier recording, whose truth would not fit."""
        with new_folder(self.folder, force=self.force, replacing=() if self.written else _OUTPUTS) as draft:
            (draft / name / "data").mkdir(parents=True)
            write_into(trace, draft / name / "data", "otf2")
            if truth:
                (draft / name / "truth.json").write_text(json_text(truth_document(truth)), encoding="utf-8")
        self.written[self.folder / name] = truth


def _new_raw_folder(out: Path, force: bool) -> Path:
    raw = (out / RAW).absolute()
    if any(raw.glob("*.events")) and not force:
        raise InputError(
            f"{out} holds the records of a run that was cut off. Make a trace of them with "
            f"`tracetruth record --out {shlex.quote(str(out))}`, or pass --force to drop them."
        )
    shutil.rmtree(raw, ignore_errors=True)
    raw.mkdir()
    return raw


def _recovered(output: _Output) -> Recording:
    raw = output.folder / RAW
    if not any(raw.glob("*.events")):
        raise InputError("Give the command to record, as in: tracetruth record --out DIR -- mpirun -np 4 ./app")
    output.write(traced(read_ranks(raw)).trace)
    shutil.rmtree(raw)
    return Recording(0, output.written)


def _loop_of(program: RealProgram) -> str:
    """Shown because the truth numbers its iterations by this loop."""
    if not (count := program.survey.iterations):
        return (
            "No main loop was found. If it has one, name a region that begins each iteration with --iteration-region."
        )
    return f"Its main loop has {count:,} iterations. If not, name a region that begins each with --iteration-region."


class _RunFailedError(Exception):
    def __init__(self, code: int) -> None:
        self.code = code


@dataclass
class _Session:
    """The runs of one command."""

    launcher: Launcher
    command: str
    output: _Output
    pairs: int
    progress: Callable[[str], None]

    def record_plain(self) -> None:
        ranks = self._run(aloud=True)
        if stop := early_stop(ranks):
            warnings.warn(f"{stop[1]} The trace ends there.", TracetruthWarning, stacklevel=2)
        self.output.write(traced(ranks).trace)

    def record_cases(self, scenario: Scenario | None, first_seed: int, seeds: int | None, loop: str | None) -> None:
        self.progress("Running the program as it is, to find its regions and iterations.")
        healthy = traced(self._whole_run(aloud=seeds is not None))
        program = RealProgram(Run(healthy.trace), healthy.sites, healthy.throttled)
        if loop:
            program = replace(program, run=Run(healthy.trace, program.region_meant_by(loop)))
        self.progress(_loop_of(program))
        scenario = scenario or any_cause(program.survey)
        if seeds is None:
            self._record_case(program, real_causes(scenario.changed({"seed": first_seed}), program), first_seed, "")
            return
        numbers = range(first_seed, first_seed + seeds)
        # In no fixed places, so that a case's name says nothing. A single case is no control.
        controls = set(Stream(first_seed, "controls").shuffled(numbers)[: min(ceil(_CONTROL_SHARE * seeds), seeds - 1)])
        for number in numbers:
            causes = [] if number in controls else real_causes(scenario.changed({"seed": number}), program)
            self._record_case(program, causes, number, f"case-{number:03d}")

    def _record_case(self, program: RealProgram, causes: Sequence[RealCause], seed: int, name: str) -> None:
        is_aloud = iter([not name])  # the output of a single case shows, once
        raw = self.launcher.folder

        def run(plans: Sequence[Plan], keep_as: int | None) -> list[Process]:
            write_plans(raw, plans, program.throttled, with_mpi=program.with_mpi)
            ranks = self._whole_run(aloud=next(is_aloud, False))
            if keep_as is not None:
                (folder := raw / _KEPT / str(keep_as)).mkdir(parents=True)
                for path in raw.glob("*.events"):
                    path.rename(folder / path.name)
            return ranks

        runs = self.pairs * (1 + len(causes))
        self.progress(f"Recording {name or 'the case'}" + (f" and its twins, in {runs} runs." if causes else "."))
        typical, pairs = run_pairs(causes, run, self.pairs if causes else 1)
        ranks = read_ranks(raw / _KEPT / str(typical))
        shutil.rmtree(raw / _KEPT)
        kept = traced(ranks)
        truth = {
            "causes": measured_causes(causes, ranks, kept.start_ns, pairs),
            "runtime_s": kept.trace.runtime_s,
            "ranks": kept.trace.ranks,
            "threads": program.survey.threads,
            "iterations": program.survey.iterations or None,
            "complete": False,
            "healthy_twin": content_hash([self.command, str(Path.cwd()), program.survey.threads])[:12],
            "command": self.command,
            "injected": [dict(cause.table) for cause in causes],
            "seed": seed,
            "version": version("tracetruth"),
        }
        self.output.write(kept.trace, Truth.model_validate(truth), name)

    def _whole_run(self, *, aloud: bool) -> list[Process]:
        ranks = self._run(aloud=aloud)
        if stop := early_stop(ranks):
            self.output.write(traced(ranks).trace)
            raise InputError(
                f"{stop[1]} A case needs whole runs. What was recorded is in {self.output.folder / 'data'}."
            )
        return ranks

    def _run(self, *, aloud: bool) -> list[Process]:
        """One run's records. If the program fails, what it left is written without a truth."""
        code = self.launcher.run(aloud=aloud)
        try:
            ranks = read_ranks(self.launcher.folder)
        except InputError as error:
            message = " ".join(self.launcher.hints if isinstance(error, NothingRecordedError) else ()) or str(error)
            if not code:
                raise InputError(message) from error
            warnings.warn(f"{ending_of(code)} {message}", TracetruthWarning, stacklevel=2)
            raise _RunFailedError(code) from error
        if code:
            warnings.warn(
                f"{ending_of(code)} Its trace holds what was recorded until then.", TracetruthWarning, stacklevel=2
            )
            self.output.write(traced(ranks).trace)
            raise _RunFailedError(code)
        return ranks
