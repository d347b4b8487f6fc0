"""One profile from several, matched by call path, rank and thread."""

from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np

from tracetruth.data.columns import Floats
from tracetruth.data.definitions import Location
from tracetruth.data.profile import Profile
from tracetruth.support.errors import InputError, known_name

_WAYS: dict[str, Callable[..., Floats]] = {
    "mean": np.nanmean,
    "median": np.nanmedian,
    "sum": np.nansum,
    "min": np.nanmin,
    "max": np.nanmax,
}


def merge(trials: Iterable[Profile], *, how: str = "mean") -> Profile:
    """All the trials' metrics, call paths and threads: repetitions, runs with different counters, or parts of one.

    Where several trials have a metric on a thread, `how` combines them: mean, median, sum, min or max.
    """
    trials, combine = list(trials), _WAYS[known_name("way to merge", how, _WAYS)]
    if not trials:
        raise InputError("There are no trials to merge.")
    frame = _frame(trials)
    values = {}
    for metric in dict.fromkeys(metric for trial in trials for metric in trial.values):
        stack = np.stack([_placed(trial, metric, frame) for trial in trials if metric in trial.values])
        stack[:, np.isnan(stack).all(axis=0)] = 0.0
        values[metric] = combine(stack, axis=0)
    return replace(frame, values=values)


def difference(profile: Profile, baseline: Profile) -> Profile:
    """`profile` less `baseline`, in the metrics that both have.

    Runs on different threads are compared by their means across threads, and the result has one thread.
    """
    metrics = [metric for metric in profile.values if metric in baseline.values]
    if not metrics:
        raise InputError("The two profiles have no metric in common.")
    if _columns(profile).keys() != _columns(baseline).keys():
        profile, baseline = _mean_thread(profile), _mean_thread(baseline)
    frame = _frame([profile, baseline])
    return replace(frame, values={m: _placed(profile, m, frame) - _placed(baseline, m, frame) for m in metrics})


def _columns(profile: Profile) -> dict[tuple[int, int], int]:
    return {(location.rank, location.thread): column for column, location in enumerate(profile.locations)}


def _mean_thread(profile: Profile) -> Profile:
    values = {metric: table.mean(axis=1, keepdims=True) for metric, table in profile.values.items()}
    return replace(profile, locations=(Location(0),), values=values, longest_visit_s=None)


def _frame(trials: list[Profile]) -> Profile:
    """A profile without values that has room for all of theirs, and the metadata that they agree on."""
    locations = {(at.rank, at.thread): at for trial in trials for at in trial.locations}
    return Profile(
        tuple(dict.fromkeys(path for trial in trials for path in trial.callpaths)),
        tuple(locations[key] for key in sorted(locations)),
        {},
        {name: region for trial in trials for name, region in trial.regions.items()},
        {metric: unit for trial in trials for metric, unit in trial.units.items()},
        {key: text for key, text in trials[0].metadata.items() if all(t.metadata.get(key) == text for t in trials)},
    )


def _placed(trial: Profile, metric: str, frame: Profile) -> Floats:
    """A call path that the trial lacks took no time. A thread that it lacks was not measured, and is NaN."""
    row_of, column_of = {path: row for row, path in enumerate(frame.callpaths)}, _columns(frame)
    columns = [column_of[key] for key in _columns(trial)]
    table = np.full((len(row_of), len(column_of)), np.nan)
    table[:, columns] = 0.0
    table[np.ix_([row_of[path] for path in trial.callpaths], columns)] = trial.values[metric]
    return table
