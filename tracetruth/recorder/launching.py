"""Running the user's command with the library preloaded, on this node and on those that a launcher reaches."""

import os
import re
import shutil
import signal
import subprocess
import sys
import threading
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from tracetruth.recorder.library import built_library, llvm_openmp
from tracetruth.support.errors import InputError, TracetruthWarning
from tracetruth.support.limits import Limit

RECORDS = Limit("records", "TRACETRUTH_MAX_RECORDS", 20_000_000)
"""Of one run. Recording stops there, since the trace is put together in memory."""
_MPIRUN = re.compile(r"(?:mpirun|mpiexec|orterun|prterun)(.*)")
_OPEN_MPI_EXPORTS = "OMPI_MCA_mca_base_env_list"
_SHELL_CODE_OF_SIGNALS = 128


@dataclass(frozen=True)
class Launcher:
    """A command that is ready to be recorded, again and again."""

    command: tuple[str, ...]
    environment: Mapping[str, str]
    folder: Path
    """Where each run finds its plans and leaves its records."""
    stdin_start: int | None
    hints: tuple[str, ...]
    """What might keep the command from being recorded."""

    def run(self, *, aloud: bool) -> int:
        """Run it once, and return its exit code as a shell would. Unless `aloud`, only a failed run's output shows."""
        for old in self.folder.glob("*.events"):
            old.unlink()
        if self.stdin_start is not None:
            os.lseek(0, self.stdin_start, os.SEEK_SET)
        sys.stdout.flush()
        log = self.folder / "output"
        with log.open("wb") as file:
            output = None if aloud else file
            # Open descriptors stay open, for a shell's `<(...)` and for a resource manager's channels.
            process = subprocess.Popen(
                self.command, env=self.environment, stdout=output, stderr=output, close_fds=False
            )
            with _passing_signals_to(process) as received:
                code = process.wait()
        code = -received[0] if received else code
        if code:
            with log.open(encoding="utf-8", errors="replace") as text:
                shutil.copyfileobj(text, sys.stderr)
        return code if code >= 0 else _SHELL_CODE_OF_SIGNALS - code


def ending_of(code: int) -> str:
    """How a run with this exit code ended."""
    if code - _SHELL_CODE_OF_SIGNALS in set(signal.Signals):
        sent = signal.Signals(code - _SHELL_CODE_OF_SIGNALS)
        return f"The program was ended by {sent.name} ({signal.strsignal(sent)})."
    return f"The program exited with code {code}."


@contextmanager
def _passing_signals_to(process: subprocess.Popen[bytes]) -> Iterator[list[int]]:
    """Ctrl-C or a batch system's time limit ends the program, and leaves us to write what was recorded."""
    received: list[int] = []

    def pass_on(number: int, _: object) -> None:
        received.append(number)
        process.terminate()

    numbers = (
        (signal.SIGINT, signal.SIGTERM, signal.SIGHUP) if threading.current_thread() is threading.main_thread() else ()
    )
    before = {each: signal.signal(each, pass_on) for each in numbers if signal.getsignal(each) != signal.SIG_IGN}
    try:
        yield received
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def prepare(command: Sequence[str], folder: Path, mpicc: str | None = None) -> Launcher:
    """Check the command, and build what it needs. `folder` must exist, and be visible to all nodes."""
    if sys.platform != "linux":
        raise InputError("Recording needs Linux.")
    if not shutil.which(command[0]):
        raise InputError(f"There is no program {command[0]!r} to run, or it is not executable.")
    programs = {word: _libraries_of(path) for word in command if (path := shutil.which(word))}
    libraries = "".join(filter(None, programs.values()))
    # It may follow `env`, `time` and the like.
    mpirun = next((word for word in programs if _MPIRUN.fullmatch(Path(word).name)), None)
    library = _library(mpirun, mpicc, uses_mpi="libmpi" in libraries or bool(mpirun))
    if not re.search("[ :]", str(folder)):  # which LD_PRELOAD takes for separators
        library = Path(shutil.copy(library, folder))
    preloads = [str(library)]
    hints = [
        f"{word} is linked statically, so nothing can be preloaded into it. Link it dynamically."
        for word, linked in programs.items()
        if linked is None
    ]
    if not re.search(r"libi?omp5?\.", libraries) and (runtime := llvm_openmp()):
        preloads.append(runtime)
    elif "libgomp" in libraries:
        message = "OpenMP is not recorded, as GCC's runtime reports nothing. Install LLVM's libomp (Debian: libomp5)."
        warnings.warn(message, TracetruthWarning, stacklevel=2)
    ours = {
        "LD_PRELOAD": " ".join([*os.environ.get("LD_PRELOAD", "").split(), *preloads]),
        "TRACETRUTH_RECORD_INTO": str(folder),
        "TRACETRUTH_RECORD_AT_MOST": str(RECORDS.value),
    }
    words, environment = list(command), {**os.environ, **ours}
    if mpirun:
        words, environment = _exported(words, mpirun, environment, list(ours))
    return Launcher(tuple(words), environment, folder, _stdin_position(), tuple(hints))


def _libraries_of(program: str) -> str | None:
    """What `ldd` lists: nothing for a script, and None for a static binary."""
    with suppress(OSError), Path(program).open("rb") as file:
        if file.read(4) == b"\x7fELF":
            done = subprocess.run(["ldd", program], capture_output=True, text=True, errors="replace", check=False)
            return done.stdout if "=>" in done.stdout else None
    return ""


def _library(mpirun: str | None, mpicc: str | None, *, uses_mpi: bool) -> Path:
    if mpicc and not shutil.which(mpicc):
        raise InputError(f"There is no MPI compiler {mpicc!r}.")
    # `mpirun.mpich` goes with the `mpicc.mpich` beside it.
    launcher = Path(shutil.which(mpirun or "") or "")
    beside = str(launcher.with_name(_MPIRUN.sub(r"mpicc\1", launcher.name))) if mpirun else None
    if compiler := next(filter(None, map(shutil.which, filter(None, (mpicc, beside, "mpicc")))), None):
        return built_library(compiler, with_mpi=True)
    if uses_mpi:
        raise InputError(
            "There is no mpicc to build the recorder with. Load your MPI's module, install its development package "
            "(Debian: libopenmpi-dev), or name the compiler with --mpicc."
        )
    if compiler := shutil.which("cc") or shutil.which("gcc"):
        return built_library(compiler, with_mpi=False)
    raise InputError("There is no C compiler (mpicc, cc or gcc) to build the recorder with.")


def _exported(
    command: list[str], launcher: str, environment: dict[str, str], names: Sequence[str]
) -> tuple[list[str], dict[str, str]]:
    """MPICH and Slurm pass the whole environment to other nodes. Open MPI must be told, in one of two ways only."""
    if "-x" in command and _OPEN_MPI_EXPORTS not in environment and _is_open_mpi(launcher):
        at = command.index(launcher) + 1
        return [*command[:at], *(word for name in names for word in ("-x", name)), *command[at:]], environment
    exports = filter(None, (environment.get(_OPEN_MPI_EXPORTS), *names))
    return command, {**environment, _OPEN_MPI_EXPORTS: ";".join(exports)}


def _is_open_mpi(launcher: str) -> bool:
    version = subprocess.run([launcher, "--version"], capture_output=True, text=True, errors="replace", check=False)
    return "open-mpi" in version.stdout.lower().replace(" ", "-")


def _stdin_position() -> int | None:
    """Each run reads a redirected file from the same place. A pipe or a terminal has no position."""
    try:
        return os.lseek(0, 0, os.SEEK_CUR)
    except OSError:
        return None
