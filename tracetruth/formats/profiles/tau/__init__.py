"""TAU profiles: folders of text files, merged XML files, and ParaProf's packed files."""

from pathlib import Path

from tracetruth.data.profile import Profile
from tracetruth.formats.profiles.tau.merged import read_xml_profiles, xml_files
from tracetruth.formats.profiles.tau.packed import is_packed, read_packed
from tracetruth.formats.profiles.tau.reading import profile_of
from tracetruth.formats.profiles.tau.text import profile_files, read_text_profiles
from tracetruth.formats.profiles.tau.writing import write_tau
from tracetruth.formats.registry import FORMATS, Format
from tracetruth.support.errors import InputError


def read_tau(path: Path) -> Profile:
    """A folder of text profiles, or one thread's file."""
    return profile_of(read_text_profiles(profile_files(path), str(path)), str(path))


def read_tau_xml(path: Path) -> Profile:
    """A merged profile, or a folder of snapshots."""
    return profile_of(read_xml_profiles(xml_files(path), str(path)), str(path))


def _packed_files(path: Path) -> list[Path]:
    if path.is_dir():
        return sorted(file for file in path.glob("*.ppk") if not file.name.startswith("."))
    return [path] if path.suffix.lower() == ".ppk" or is_packed(path) else []


def read_ppk(path: Path) -> Profile:
    """A `.ppk` file, or the only one in a folder."""
    files = _packed_files(path) if path.is_dir() else [path]
    if len(files) != 1:
        names = ", ".join(file.name for file in files) or "none"
        raise InputError(f"{path} does not hold exactly one packed profile (it has {names}). Name the file to read.")
    return profile_of(read_packed(files[0]), str(files[0]))


FORMATS.add(
    "tau",
    Format(
        "TAU text profiles",
        Profile,
        lambda path: bool(profile_files(path)),
        read_tau,
        write_tau,
        priority=-2,
        replaces=("profile.[0-9]*.[0-9]*.[0-9]*", "MULTI__*"),
    ),
)
FORMATS.add("ppk", Format("packed TAU profile", Profile, lambda path: bool(_packed_files(path)), read_ppk, priority=-3))
FORMATS.add(
    "tau-xml", Format("merged TAU profile", Profile, lambda path: bool(xml_files(path)), read_tau_xml, priority=-3)
)
