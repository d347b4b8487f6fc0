"""Fitting the effect `real_noise` to repetitions of a healthy run."""

from collections.abc import Iterable
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np

from tracetruth.data.columns import NONE, Flags, Floats
from tracetruth.data.trace import Trace
from tracetruth.formats.registry import read
from tracetruth.model.run import Run
from tracetruth.scenarios.scenario import path_or_recording
from tracetruth.simulator.causes.real_noise import OUTLIER_SIGMAS
from tracetruth.support.errors import InputError

FEWEST_STEPS = 10
# Smaller regions show the tracer's overhead more than the machine.
_LEAST_SHARE_OF_WORK = 0.005
_SLOW_FACTOR = 1.2
_MAD_TO_SIGMA = 1.4826


def fit_noise(runs: Iterable[Trace | str | Path], *, iteration_region: str | None = None) -> dict[str, Any]:
    """The `[[effect]]` table that gives a simulated program the noise of your machine.

    Args:
        runs: Two or more traces, or their paths, of the same healthy run. What they have in common is the
            program's; the rest is noise.
        iteration_region: A region that is entered once in each time step, if the loop is not found by itself.

    >>> noise = fit_noise(["comd-01", "comd-02"], iteration_region="advancePosition")
    >>> case = simulate("halo-healthy", settings={"effect": [noise]})
    """
    work = _steady_regions([_work_by_step(run, iteration_region) for run in runs])
    weights = work.sum(axis=(0, 2, 3)) / work.sum()
    levels = _without_program(np.log(work))
    core = np.median(levels, axis=1)
    run_sigma = np.average(levels.mean(axis=(2, 3)), axis=1, weights=weights).std(ddof=1)
    core -= core.mean(axis=(1, 2), keepdims=True)
    levels -= levels.mean(axis=(2, 3), keepdims=True)
    response = (levels * core[:, None]).sum(axis=(0, 2, 3)) / ((core**2).sum() or 1)
    fitted = {
        "run_sigma": min(run_sigma, 2),
        # As the regions with most of the work feel it, since that is what costs time.
        **_of_cores(core * np.average(response, weights=weights)),
        "response_sigma": min(response.std() / (abs(response.mean()) or 1), 2),
        **_of_regions(levels - response[:, None, None] * core[:, None], weights),
    }
    return {"kind": "real_noise", **{name: round(float(value), 3) for name, value in fitted.items()}}


def _work_by_step(source: Trace | str | Path, iteration_region: str | None) -> dict[str, Floats]:
    """Each region's seconds by location and step."""
    trace = source if isinstance(source, Trace) else read(path_or_recording(source))
    if not isinstance(trace, Trace):
        raise InputError(f"{source} is not a trace, and only a trace shows the noise from step to step.")
    run = Run(trace, iteration_region)
    if (steps := run.iterations.count) < FEWEST_STEPS:
        raise InputError(
            f"{source} has {steps} time steps, and a fit needs {FEWEST_STEPS}. If it has more, name a region that is "
            "entered once in each as the iteration region."
        )
    events, region, step = run.trace.events, run.work.of_stretch, run.iterations.of_event
    seconds = np.zeros((len(run.work.names), len(run.trace.definitions.locations), steps))
    counted = (region != NONE) & (step != NONE)
    np.add.at(
        seconds, (region[counted], events.location[counted], step[counted]), events.until_next_ns()[counted] / 1e9
    )
    # The first step warms the caches, and the last may be cut short.
    return dict(zip(run.work.names, seconds[:, :, 1:-1], strict=True))


def _steady_regions(runs: list[dict[str, Floats]]) -> Floats:
    """By run, region, location and step, for the larger regions that work everywhere in every step."""
    if len(runs) < 2:
        raise InputError("A fit needs two or more repetitions of the run, to tell the noise from the program.")
    shapes = sorted({next(iter(run.values())).shape for run in runs})
    if len(shapes) > 1:
        sizes = " and ".join(f"{locations} ranks or threads by {steps + 2} steps" for locations, steps in shapes)
        raise InputError(f"These are not repetitions of one run: they have {sizes}.")
    least_s = _LEAST_SHARE_OF_WORK * sum(seconds.sum() for seconds in runs[0].values())
    names = [
        name
        for name, seconds in runs[0].items()
        if seconds.sum() >= least_s and all(name in run and run[name].all() for run in runs)
    ]
    if not names:
        raise InputError("These runs have no region in common that works on every rank and thread in every step.")
    return np.array([[run[name] for name in names] for run in runs])


def _without_program(levels: Floats) -> Floats:
    """Less each region's usual level on each location, and less its course in time if the runs agree on one."""
    levels = levels - np.median(levels, axis=(0, 3), keepdims=True)
    for region in range(levels.shape[1]):
        own = levels[:, region] - levels[:, region].mean(axis=(1, 2), keepdims=True)
        courses = own.mean(axis=1)
        if np.mean([_correlation(*pair) for pair in combinations(courses, 2)]) > 0.5:
            levels[:, region] -= np.median(own, axis=(0, 1))
    return levels


def _of_cores(core: Floats) -> dict[str, float]:
    """`core` is by run, location and step."""
    from scipy.ndimage import median_filter

    smooth = median_filter(core, size=(1, 1, 3), mode="nearest")
    usual = np.quantile(smooth, 1 / 3, axis=(1, 2), keepdims=True)
    is_slow: Flags = smooth > usual + np.log(_SLOW_FACTOR)
    spells = np.count_nonzero(np.diff(is_slow.astype(int), prepend=0) == 1)
    height = core[is_slow].mean() - core[~is_slow].mean() if spells else 0.0
    wander = core - height * is_slow
    wander -= wander.mean(axis=(1, 2), keepdims=True)
    cores = core.shape[1]
    common = (cores * wander.mean(axis=1).var() / (wander.var() or 1) - 1) / (cores - 1) if cores > 1 else 0.0
    return {
        "core_sigma": wander.std(),
        "correlation": np.clip(_correlation(wander[..., 1:], wander[..., :-1]), 0, 0.99),
        "common": np.clip(common, 0, 1),
        "slow_share": min(is_slow.mean(), 0.5),
        "slow_steps": is_slow.sum() / spells if spells else 1.0,
        "slow_factor": np.exp(max(height, 0)),
        "slow_together": is_slow.all(axis=1).mean() / is_slow.mean() if spells and cores > 1 else 0.0,
    }


def _of_regions(own: Floats, weights: Floats) -> dict[str, float]:
    """`own` is what the cores leave unexplained, by run, region, location and step."""
    own = own - np.median(own, axis=(0, 2, 3), keepdims=True)
    sigma = np.average(_MAD_TO_SIGMA * np.median(np.abs(own), axis=(0, 2, 3)), weights=weights)
    excess = np.maximum(own - OUTLIER_SIGMAS * sigma, 0)
    outliers = np.average((excess > 0).mean(axis=(0, 2, 3)), weights=weights)
    return {
        "region_sigma": min(sigma, 2),
        "outliers": outliers,
        "outlier_excess": min(np.average(excess.mean(axis=(0, 2, 3)), weights=weights) / (outliers or 1), 2),
    }


def _correlation(first: Floats, second: Floats) -> float:
    """Of two arrays whose means are zero."""
    return float((first * second).sum() / (np.sqrt((first**2).sum() * (second**2).sum()) or 1))
