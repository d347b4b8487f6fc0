"""Where each location's time went, by user region."""

import numpy as np

from tracetruth.analyzers.profile_causes.uses import WORKING, stated_uses
from tracetruth.data.columns import NONE, Floats
from tracetruth.data.definitions import Paradigm
from tracetruth.data.profile import Profile
from tracetruth.report import colours


def breakdown_view(data: Profile, metric: str, first: str | None = None) -> dict[str, tuple[str, Floats]]:
    """For each entry of the legend, its colour and its value by location. The entries add up to the whole metric."""
    values, groups = np.nan_to_num(data.metric(metric)), _groups(data)
    totals = {group: np.zeros(len(data.locations)) for group in groups}
    for group, row in zip(groups, values, strict=True):
        totals[group] += row
    ranked = sorted((name for name in totals if name not in colours.GROUPS), key=lambda name: -totals[name].sum())
    ranked = [name for name in ranked if totals[name].any()]
    fills = colours.region_colours(ranked, [first] if first else []) | colours.GROUPS
    totals[colours.OTHER] = np.sum([totals[name] for name in ranked if name not in fills], axis=0)
    order = sorted(fills, key=lambda name: name != first)
    return {name: (fills[name], totals[name]) for name in order if np.any(totals.get(name, 0))}


def _groups(data: Profile) -> list[str]:
    """The work in an OpenMP construct counts for the user region around it, as it does in findings."""
    owners: list[str] = []
    groups = []
    for path, parent, use in zip(data.callpaths, data.parents, stated_uses(data), strict=True):
        paradigm = data.region(path[-1]).paradigm
        owners.append(path[-1] if paradigm is Paradigm.USER or parent == NONE else owners[parent])
        groups.append(colours.MPI if paradigm is Paradigm.MPI else owners[-1] if use in WORKING else colours.RUNTIME)
    return groups
