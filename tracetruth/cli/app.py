"""The `tracetruth` program: its commands, its warnings and its exit codes."""

import io
import os
import sys
import warnings
from importlib.metadata import version
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from tracetruth.support.errors import InputError, TracetruthWarning
from tracetruth.support.registry import import_modules

BAD_INPUT = 2
_JOBS = {
    "Start here": ("demo", "list"),
    "Find out why a run is slow": (
        "record",
        "analyze",
        "compare",
        "replay",
        "profile",
        "dynamics",
        "lost-cycles",
        "rules",
    ),
    "Model many runs": ("model", "extrap", "causal", "causal-check", "causal-model", "trials"),
    "Make runs with known problems": ("simulate", "fit-machine", "fit-noise", "workshop"),
    "Test a detector": ("score", "bench", "reproduce", "curve", "search", "merge", "export", "paper"),
}
_OTHER_JOBS = "Other"


class _CommandsByJob(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        placed = {name for names in _JOBS.values() for name in names}
        width = max(map(len, self.commands))
        formatter.write("\nCommands:\n")
        for job, names in {**_JOBS, _OTHER_JOBS: sorted(self.commands.keys() - placed)}.items():
            commands = {name: self.commands[name] for name in names if name in self.commands}
            with formatter.section(job):
                formatter.write_dl([(name.ljust(width), one.get_short_help_str(200)) for name, one in commands.items()])


app = typer.Typer(
    cls=_CommandsByJob,
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"tracetruth {version('tracetruth')}")
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """Make runs with known performance problems, diagnose runs, and score detectors against the truth."""


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    print(f"warning: {message}", file=sys.stderr)


def main(arguments: list[str] | None = None) -> None:
    import_modules("tracetruth.cli.commands")
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A name that the terminal cannot show is no reason to fail.
        sys.stdout.reconfigure(errors="backslashreplace")
    with warnings.catch_warnings():
        warnings.simplefilter("default", TracetruthWarning)
        warnings.showwarning = _show_warning
        try:
            app(arguments, prog_name="tracetruth")
        except BrokenPipeError:
            # The reader, such as `head`, has seen enough. Keep Python from complaining as it flushes on exit.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        except (InputError, OSError) as error:
            print(f"error: {error}", file=sys.stderr)
            sys.exit(BAD_INPUT)
