"""The `tracetruth` program: its commands, its warnings and its exit codes."""

import io
import os
import sys
import warnings
from importlib.metadata import version
from typing import Annotated, Any

import typer
from typer.models import CommandInfo

from tracetruth.support.errors import InputError, TracetruthWarning
from tracetruth.support.registry import import_modules

BAD_INPUT = 2
_MAIN_COMMANDS = ("demo", "list", "simulate", "replay", "analyze", "profile", "score", "bench")

app = typer.Typer(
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


def _place_in_help(command: CommandInfo) -> tuple[int, str]:
    name = command.name or getattr(command.callback, "__name__", "")
    return _MAIN_COMMANDS.index(name) if name in _MAIN_COMMANDS else len(_MAIN_COMMANDS), name


def main(arguments: list[str] | None = None) -> None:
    import_modules("tracetruth.cli.commands")
    app.registered_commands.sort(key=_place_in_help)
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
