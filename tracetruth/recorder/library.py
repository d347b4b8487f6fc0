"""Building the preloaded library with the user's own compiler, and keeping it for the next time."""

import hashlib
import os
import platform
import re
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

from tracetruth.support.errors import InputError

SOURCES = Path(__file__).parent / "native"
_MPI_SOURCES = ("calls.c", "mpi.c")
_FLAGS = ("-std=gnu11", "-O2", "-fPIC", "-shared", "-pthread", "-fvisibility=hidden", "-fasynchronous-unwind-tables")
_PROTOTYPE = re.compile(r"\bint\s+PMPI_(\w+)\s*\(([^()]*)\)")
_QUERY = re.compile(
    r"T_\w+|\w+_([cf]|f08)2([cf]|f08)|Pcontrol|Initialized|Finalized|Query_thread|Is_thread_main|Topo_test"
    r"|Comm_(rank|size|remote_size|test_inter)|Type_(size\w*|get_\w+)|Cart(dim_get|_rank|_coords|_shift|_get)"
    r"|Get_(count|elements|address|version|library_version|processor_name)\w*|Test_cancelled|Group_\w+"
)
"""Calls that only look up a local value. They take less time than recording them would."""


def built_library(compiler: str, *, with_mpi: bool) -> Path:
    """The library for this compiler and the MPI that it stands for, from the cache if it is there."""
    sources = [path for path in sorted(SOURCES.glob("*.c")) if with_mpi or path.name not in _MPI_SOURCES]
    # With its line markers, the header also says which installation a wrapper script has chosen.
    header = _compile([compiler, "-E", "-x", "c", "-"], "#include <mpi.h>\n") if with_mpi else ""
    functions = _plain_wrappers(header)
    recipe = [os.path.realpath(compiler), *platform.libc_ver(), platform.machine(), header, functions, *_FLAGS]
    recipe += [path.read_text(encoding="utf-8") for path in (*sources, SOURCES / "recorder.h")]
    library = _cache() / f"libtracetruth-{hashlib.sha256('|'.join(recipe).encode()).hexdigest()[:16]}.so"
    if not library.exists():
        with tempfile.TemporaryDirectory(dir=library.parent) as scratch:
            draft = Path(scratch, library.name)
            Path(scratch, "functions.h").write_text(functions, encoding="utf-8")
            _compile([compiler, *_FLAGS, "-I", scratch, "-o", str(draft), *map(str, sources), "-ldl"])
            draft.replace(library)
    return library


def _cache() -> Path:
    folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "tracetruth", "recorder").absolute()
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot keep the recorder in {folder}: {error.strerror}. Set XDG_CACHE_HOME.") from error
    return folder


def _plain_wrappers(header: str) -> str:
    lines = []
    for name, parameters in dict(_PROTOTYPE.findall(re.sub(r"(?m)^#.*", "", header))).items():
        if not _QUERY.fullmatch(name):
            names = [] if parameters.strip() in ("", "void") else [f"a{n}" for n in range(parameters.count(",") + 1)]
            words = ", ".join(f"word {each}" for each in names) or "void"
            lines.append(f"PLAIN({name}, ({words}), {', '.join(names) or 0})\n")
    return "".join(lines)


def _compile(command: Sequence[str], source: str = "") -> str:
    done = subprocess.run(command, input=source, capture_output=True, text=True, errors="replace", check=False)
    if done.returncode:
        complaint = "\n".join((done.stderr or done.stdout).strip().splitlines()[:12])
        raise InputError(f"{command[0]} cannot build the recorder, which needs a C compiler and MPI 3:\n{complaint}")
    return done.stdout


def llvm_openmp() -> str | None:
    """LLVM's OpenMP runtime. It runs programs that GCC built and, unlike GCC's own, reports to tools."""
    loaded = [Path(each) for each in os.environ.get("LD_LIBRARY_PATH", "").split(":") if each]
    folders = [*loaded, *Path("/usr/lib").glob("*-linux-gnu"), Path("/usr/lib64"), Path("/usr/lib")]
    if clang := shutil.which("clang"):
        folders.append(Path(clang).resolve().parents[1] / "lib")
    found = (folder / name for folder in folders for name in ("libomp.so.5", "libomp.so"))
    return next((str(path.absolute()) for path in found if path.exists()), None)
