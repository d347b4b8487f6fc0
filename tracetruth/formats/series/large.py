"""A table of millions of rows, as a program writes it, read a part at a time by pandas' own parser."""

from pathlib import Path

import pandas as pd

from tracetruth.data.phase_profile import PhaseProfile
from tracetruth.formats.series.columns import EXPECTED, TEXT, Plan, plan_columns
from tracetruth.formats.series.reading import profile_from
from tracetruth.formats.tables import find_column, parse_table
from tracetruth.support.errors import InputError
from tracetruth.support.limits import UNPACKED_BYTES
from tracetruth.support.text import first_text

LARGE_BYTES = 1 << 20
_SAMPLE_BYTES = 1 << 18
_CELLS_AT_A_TIME = 1 << 21


def read_large(path: Path) -> PhaseProfile | None:
    """None unless the file is large, and so plain that pandas reads its start just as the careful reader does."""
    sample = first_text(path, _SAMPLE_BYTES).rpartition("\n")[0] if path.stat().st_size >= LARGE_BYTES else ""
    if not sample:
        return None
    start = parse_table(sample + "\n", str(path), expected=EXPECTED, text=TEXT)
    types = {name: str if find_column([name], *TEXT) else float for name in start.columns}
    profile, plan = None, None
    try:
        rows = max(_CELLS_AT_A_TIME // len(types), len(start))
        with pd.read_csv(path, dtype=types, chunksize=rows, skip_blank_lines=False, index_col=False) as parts:
            for part in parts:
                part = part.set_axis(part.index + 2).dropna(how="all")
                plan = plan or _plan_if_alike(start, part, path)
                if plan is None:
                    return None
                more = profile_from(_trimmed(part), plan, str(path))
                profile = more if profile is None else _merged(profile, more, path)
    except InputError:
        raise
    except ValueError:
        # Something further down is not plain after all; the careful reader will take it, or say what it is.
        return None
    return profile


def _trimmed(part: pd.DataFrame) -> pd.DataFrame:
    names = [name for name in part.columns if find_column([name], *TEXT)]
    return part.assign(**{name: part[name].map({t: t.strip() for t in part[name].dropna().unique()}) for name in names})


def _plan_if_alike(start: pd.DataFrame, part: pd.DataFrame, path: Path) -> Plan | None:
    try:
        pd.testing.assert_frame_equal(start, part[: len(start)], check_dtype=False, check_names=False, atol=0)
    except AssertionError:
        return None
    plan = plan_columns(start, str(path))
    # Both counting rows and taking differences need the whole table.
    is_numbered = "iteration" in plan.keys or plan.values[0].iteration is not None
    return plan if is_numbered and not plan.values[0].is_clock else None


def _merged(profile: PhaseProfile, more: PhaseProfile, path: Path) -> PhaseProfile:
    size = 8 * len({*profile.values, *more.values}) * len({*profile.regions, *more.regions})
    size *= len({*profile.locations, *more.locations}) * len({*profile.iterations, *more.iterations})
    UNPACKED_BYTES.check(size, str(path))
    return profile.merged(more)
