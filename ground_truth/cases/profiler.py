"""A run as a profiler with a filter sees it: a scenario with a `[profiler]` table."""

from dataclasses import replace

from tracetruth.data.profile import Profile
from tracetruth.data.profile_edits import fold
from tracetruth.data.trace import Trace
from tracetruth.ground_truth.case import CASE_MAKERS, Case, CaseMaker
from tracetruth.model.time_profile import time_profile
from tracetruth.scenarios.scenario import Scenario
from tracetruth.support.errors import InputError
from tracetruth.support.text import Settings, validate


class ProfilerTable(Settings):
    exclude: tuple[str, ...] | str = ()
    """Patterns of regions that are not instrumented, so that their time shows in their callers."""


def make_filtered_profile(scenario: Scenario) -> Case:
    profiler = validate(ProfilerTable, scenario.tables["profiler"], f"{scenario.name}, [profiler]")
    tables = {name: table for name, table in scenario.tables.items() if name != "profiler"}
    case = CASE_MAKERS["program"].make(replace(scenario, tables=tables))
    profile = time_profile(case.data) if isinstance(case.data, Trace) else case.data
    assert isinstance(profile, Profile)
    profile = fold(profile, profiler.exclude)
    if hidden := {cause.region for cause in case.truth.causes if cause.region} - set(profile.region_names):
        raise InputError(
            f"{scenario.name}: [profiler] excludes {min(hidden)!r}, where a cause lies. Narrow the pattern."
        )
    resolved = {**(case.truth.model_extra or {}).get("scenario", tables), "profiler": scenario.tables["profiler"]}
    return Case(profile, case.truth.model_copy(update={"scenario": resolved}))


CASE_MAKERS.add("profiler", CaseMaker(make_filtered_profile, priority=1))
