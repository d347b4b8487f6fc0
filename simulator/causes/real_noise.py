"""Noise as recordings of real applications show it, step by step: it belongs to the core more than to the code.

The logarithm of a step's work is the sum of: the run's own level; its core's level, which wanders and has slow
spells, and which each region feels more or less; and the region's own scatter, with a heavy tail.
`whatif/noise_fit.py` estimates these from repetitions of a healthy run.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Annotated, Any

import numpy as np
from pydantic import Field, model_validator

from tracetruth.data.columns import Flags, Floats
from tracetruth.data.truth import Background, unsteady_machine
from tracetruth.simulator.cause import EFFECTS, Effect
from tracetruth.simulator.engine.setup import Setup
from tracetruth.simulator.engine.survey import Survey, Tally
from tracetruth.simulator.engine.work import OUTSIDE_LOOP, Site, Work
from tracetruth.support.errors import InputError, known_name
from tracetruth.support.randomness import Stream
from tracetruth.support.text import plain_keys

Share = Annotated[float, Field(ge=0, le=1)]
Sigma = Annotated[float, Field(ge=0, le=2)]

_APPLICATIONS = ("comd", "comd-4", "miniamr", "npb-mg")
_VALUES = {
    "run_sigma": (0.026, 0.021, 0.031, 0.223),
    "core_sigma": (0.048, 0.131, 0.114, 0.119),
    "correlation": (0.242, 0.134, 0.0, 0.44),
    "common": (0.308, 0.185, 0.495, 0.29),
    "slow_share": (0.003, 0.057, 0.017, 0.128),
    "slow_steps": (1.0, 2.222, 1.667, 5.0),
    "slow_factor": (1.233, 1.272, 1.167, 1.34),
    "slow_together": (0.0, 0.0, 0.0, 0.467),
    "response_sigma": (0.452, 0.209, 0.213, 0.181),
    "region_sigma": (0.097, 0.328, 0.066, 0.043),
    "outliers": (0.007, 0.0, 0.029, 0.061),
    "outlier_excess": (0.149, 1.473, 0.092, 0.101),
}
FITTED = {name: {key: row[column] for key, row in _VALUES.items()} for column, name in enumerate(_APPLICATIONS)}
"""What `fit-noise` gives for three healthy runs of each, on a virtual machine. `comd-4` has four ranks on two cores."""

OUTLIER_SIGMAS = 3.0
# Work that is half as long again as in the steps around it, by this share of the run, is a real stall.
_STALL_FACTOR, _STALL_SHARE = 1.5, 0.005
# A region whose own scatter costs this share of the run cannot be told from one whose load wanders.
_WANDERING_SHARE = 0.02


@EFFECTS.register("real_noise")
class RealNoise(Effect):
    """Cores that wander and have slow spells, and work with a heavy tail. Sigmas are of the logarithm of a time."""

    like: str | None = None
    """A name in `FITTED`, which gives the values that are left out. With no values at all, it is `npb-mg`."""
    run_sigma: Sigma = 0.0
    """Between repetitions of the whole run."""
    core_sigma: Sigma = 0.0
    """Of a core's speed from step to step, slow spells aside."""
    correlation: Annotated[float, Field(ge=0, lt=1)] = 0.0
    """Between a core's speed in one step and in the next."""
    common: Share = 0.0
    """The share of that variance which all cores have in common."""
    slow_share: Annotated[float, Field(ge=0, le=0.5)] = 0.0
    """The share of its steps that a core spends in slow spells."""
    slow_steps: Annotated[float, Field(ge=1)] = 5.0
    """The mean length of a spell."""
    slow_factor: Annotated[float, Field(ge=1, le=100)] = 1.3
    slow_together: Share = 0.0
    """The share of those steps in which all cores are slow."""
    response_sigma: Sigma = 0.0
    """How much regions differ in how strongly they feel their core's speed."""
    region_sigma: Sigma = 0.0
    """Of one region's work in one step, beyond its core's speed."""
    outliers: Share = 0.0
    """The share of those that lie beyond three sigmas."""
    outlier_excess: Sigma = 0.0
    """How far beyond, on average. The tail is exponential in the logarithm, and so a power law in time."""

    @model_validator(mode="before")
    @classmethod
    def _with_fitted_values(cls, table: Any) -> Any:
        if not isinstance(table, Mapping):
            return table
        table = plain_keys(table)
        like = table.get("like", "npb-mg" if table.keys() == {"kind"} else None)
        return table if like is None else FITTED[known_name("fitted noise", str(like), FITTED)] | table

    def check(self, survey: Survey) -> None:
        if not survey.iterations:
            raise InputError("Real noise varies from step to step, so the program needs a loop of mpi.iterations().")

    def present(self, setup: Setup, survey: Survey) -> Setup:
        for region in survey.tallies:
            setup = setup.with_work_change(_Noisy(region, self._draw(setup, survey)))
        return setup

    def background(self, setup: Setup, survey: Survey) -> list[Background]:
        """What this noise really does to the run, so that a detector which reports it raises no false alarm."""
        from scipy.ndimage import median_filter

        draw, found = self._draw(setup, survey), []
        for region, tallies in survey.tallies.items():
            if _scatter_cost_s(draw, region, tallies) >= _WANDERING_SHARE * survey.runtime_s:
                found.append(Background(kind="imbalance", region=region, ranks=None, threads=None))
            factors = _factors(draw, region)
            around = median_filter(factors, size=(1, 1, 5), mode="mirror")
            for tally in tallies:
                own, usual = factors[tally.rank, tally.thread], around[tally.rank, tally.thread]
                for step in np.flatnonzero(own >= _STALL_FACTOR * usual).tolist():
                    lost_s = tally.by_iteration_ns.get(step, 0) / 1e9 * (own[step] - usual[step])
                    if lost_s >= _STALL_SHARE * survey.runtime_s:
                        place = {"region": region, "ranks": (tally.rank,), "iterations": (step, step)}
                        found.append(Background.model_validate({"kind": "delay", **place}))
        return [*unsteady_machine(survey.ranks * survey.threads), *found]

    def _draw(self, setup: Setup, survey: Survey) -> "_Draw":
        return _Draw(self, setup.seed, survey.ranks, survey.threads, survey.iterations)


@dataclass(frozen=True)
class _Draw:
    noise: RealNoise
    seed: int
    ranks: int
    threads: int
    steps: int


@dataclass(frozen=True)
class _Noisy:
    region: str
    draw: _Draw

    @cached_property
    def _table(self) -> list[list[list[float]]]:
        table: list[list[list[float]]] = _factors(self.draw, self.region).tolist()
        return table

    def apply(self, work: Work, site: Site) -> Work:
        by_step = self._table[site.rank][site.thread % self.draw.threads]
        if site.iteration == OUTSIDE_LOOP:
            # One step's factor in every round of a set-up loop would be an imbalance that the truth does not list.
            return work.scaled(sum(by_step) / len(by_step))
        return work.scaled(by_step[min(site.iteration, len(by_step) - 1)])


def _factors(draw: _Draw, region: str) -> Floats:
    """What the region's work is multiplied by, by rank, thread and step."""
    response, scatter = _of_region(draw, region)
    run = draw.noise.run_sigma * Stream(draw.seed, "real noise", "run").normals(1)[0]
    factors: Floats = np.exp(run + response * _core_levels(draw) + scatter)
    return factors


def _of_region(draw: _Draw, region: str) -> tuple[float, Floats]:
    """How strongly it feels its core's speed, and its own scatter."""
    noise, stream = draw.noise, Stream(draw.seed, "real noise", "region", region)
    response = max(0.0, 1 + noise.response_sigma * stream.normals(1)[0])
    count = draw.ranks * draw.threads * draw.steps
    usual = noise.region_sigma * stream.normals(count)
    tail = OUTLIER_SIGMAS * noise.region_sigma - noise.outlier_excess * np.log(stream.uniforms(count))
    scatter = np.where(stream.uniforms(count) < noise.outliers, tail, usual)
    return response, scatter.reshape(draw.ranks, draw.threads, draw.steps)


def _scatter_cost_s(draw: _Draw, region: str, tallies: list[Tally]) -> float:
    """What the region's scatter adds to the slowest location of each step, beyond the mean."""
    factors = np.exp(_of_region(draw, region)[1])[[one.rank for one in tallies], [one.thread for one in tallies]]
    work_s = np.array([[one.by_iteration_ns.get(step, 0) for step in range(draw.steps)] for one in tallies]) / 1e9
    return float((work_s.mean(axis=0) * (factors.max(axis=0) - factors.mean(axis=0))).sum())


@lru_cache(maxsize=4)
def _core_levels(draw: _Draw) -> Floats:
    noise, stream = draw.noise, Stream(draw.seed, "real noise", "cores")
    cores = draw.ranks * draw.threads
    # Row 0 is what all cores have in common.
    level = stream.normals((cores + 1) * draw.steps).reshape(cores + 1, draw.steps)
    for step in range(1, draw.steps):
        level[:, step] = noise.correlation * level[:, step - 1] + math.sqrt(1 - noise.correlation**2) * level[:, step]
    wander = noise.core_sigma * (math.sqrt(noise.common) * level[:1] + math.sqrt(1 - noise.common) * level[1:])
    together = noise.slow_share * noise.slow_together
    alone = (noise.slow_share - together) / (1 - together)
    is_slow = _spells(stream, 1, draw, together) | _spells(stream, cores, draw, alone)
    levels: Floats = wander + math.log(noise.slow_factor) * is_slow
    return levels.reshape(draw.ranks, draw.threads, draw.steps)


def _spells(stream: Stream, rows: int, draw: _Draw, share: float) -> Flags:
    """A two-state Markov chain for each row, which is on for `share` of the steps."""
    chance = stream.uniforms(rows * draw.steps).reshape(rows, draw.steps)
    ends = 1 / draw.noise.slow_steps
    begins = ends * share / (1 - share)
    is_on = chance < share
    for step in range(1, draw.steps):
        is_on[:, step] = np.where(is_on[:, step - 1], chance[:, step] >= ends, chance[:, step] < begins)
    return is_on
