"""CUBE 4 profiles (`.cubex`), as Score-P and Scalasca write them."""

from pathlib import Path

from tracetruth.data.profile import Profile
from tracetruth.formats.profiles.cube.reading import is_cubex, read_cubex
from tracetruth.formats.profiles.cube.writing import write_cubex
from tracetruth.formats.registry import FORMATS, Format
from tracetruth.support.errors import InputError

USUAL_NAME = "profile.cubex"


def _files_in(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob("*.[cC][uU][bB][eE][xX]") if not path.name.startswith("."))


def _recognises(path: Path) -> bool:
    return bool(_files_in(path)) if path.is_dir() else path.suffix.lower() == ".cubex" or is_cubex(path)


def read_cube(path: Path) -> Profile:
    """A `.cubex` file, or the one in a folder; among several, `profile.cubex`."""
    if not path.is_dir():
        return read_cubex(path)
    files = [path / USUAL_NAME] if (path / USUAL_NAME).is_file() else _files_in(path)
    if len(files) != 1:
        names = ", ".join(file.name for file in files) or "none"
        raise InputError(f"{path} does not hold exactly one CUBE profile (it has {names}). Name the file to read.")
    return read_cubex(files[0])


def write_cube(profile: Profile, folder: Path) -> None:
    write_cubex(profile, folder / USUAL_NAME)


FORMATS.add(
    "cube", Format("CUBE 4 profile (.cubex)", Profile, _recognises, read_cube, write_cube, priority=-1, default=True)
)
