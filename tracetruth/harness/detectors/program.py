"""A detector that is a program: `cmd:PROGRAM ... {data}`."""

import os
import re
import shlex
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from tracetruth.support.errors import InputError

_DATA = re.compile(r"\{data(?::\s*([\w-]+))?\}")
_PLACEHOLDER = re.compile(r"\{(\w+)\}")


@dataclass(frozen=True)
class Program:
    words: tuple[str, ...]
    folder: Path
    """Where the relative paths among the words start from."""

    @classmethod
    def parse(cls, command: str, folder: Path) -> Self:
        """Split a command as a shell would, but expand nothing."""
        try:
            program = cls(tuple(shlex.split(command)), folder.absolute())
        except ValueError as error:
            raise InputError(f"Cannot split the command {command!r} into words: {error}.") from error
        if not any(map(_DATA.search, program.words)):
            raise InputError(f"The command {command!r} never gets the data. Put {{data}} where their folder goes.")
        first = program.arguments(Path())[0]
        if shutil.which(first) is None:
            reason = "is not executable" if Path(first).is_file() else "was not found"
            raise InputError(f"The program {program.words[0]!r} of the command {command!r} {reason}.")
        return program

    @property
    def format(self) -> str | None:
        """The format that `{data:FORMAT}` asks for."""
        return next((name for word in self.words for name in _DATA.findall(word) if name), None)

    @property
    def placeholders(self) -> set[str]:
        """The names in braces, which may be parameters. Those that are never set stay as they are, as awk needs."""
        return {name for word in self.words for name in _PLACEHOLDER.findall(word)} - {"data", "knobs"}

    def filled(self, parameters: Mapping[str, Any]) -> Self:
        """With each parameter's value in the place of its `{NAME}`."""
        words = (_PLACEHOLDER.sub(lambda found: str(parameters.get(found[1], found[0])), word) for word in self.words)
        return replace(self, words=tuple(words))

    def local_paths(self) -> list[Path]:
        """The files and folders that the words name relative to `folder`."""
        values = (_split_option(word)[1] for word in self.words)
        return [self.folder / value for value in values if self._is_local(value)]

    def arguments(self, data: Path, knobs: Sequence[str] = ()) -> list[str]:
        """The words for one case. The program runs in another folder, so relative paths are made absolute."""
        arguments = []
        for position, word in enumerate(self.words):
            option, value = _split_option(word)
            if self._is_local(value) and not (position == 0 and shutil.which(word) and "/" not in word):
                word = option + os.path.normpath(self.folder / value)
            arguments.append(_DATA.sub(lambda _: str(data), word.replace("{knobs}", ",".join(knobs))))
        return arguments

    def _is_local(self, value: str) -> bool:
        # A bare word that happens to name a folder is more likely a subcommand or a module.
        path = os.path.join(self.folder, value)  # noqa: PTH118 (pathlib raises on the long text of `sh -c`)
        exists = os.path.exists if "/" in value else os.path.isfile
        return not value.startswith("/") and exists(path)

    def __call__(self, data: object) -> None:
        raise TypeError("A command runs only through the harness.")


def _split_option(word: str) -> tuple[str, str]:
    option, equals, value = word.partition("=")
    return (option + equals, value) if equals and word.startswith("-") else ("", word)
