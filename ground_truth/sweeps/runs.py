"""The runs of a program at the points of a sweep."""

import inspect
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from tracetruth.data.measurements import CALLS
from tracetruth.data.profile import Profile
from tracetruth.ground_truth.sweeps.causes import Times
from tracetruth.model.time_profile import time_profile
from tracetruth.scenarios.runs import setup_of
from tracetruth.scenarios.scenario import Scenario
from tracetruth.scenarios.sweeps import RANKS, SweepTable
from tracetruth.simulator.cause import Effect
from tracetruth.simulator.causes.scaled_work import ScaledWork
from tracetruth.simulator.causes.scaling import SweepCause
from tracetruth.simulator.engine.running import run
from tracetruth.simulator.engine.setup import Setup
from tracetruth.simulator.engine.survey import Survey
from tracetruth.simulator.machine.noise import QUIET
from tracetruth.simulator.sweeps.formulas import noise_factors
from tracetruth.support.randomness import Stream, key_of

_SIZE = "n"

Scale = Mapping[str, float]


def plain_setup(scenario: Scenario, point: Scale) -> Setup:
    """`p` is the number of ranks. Any other parameter is the program's own, except an `n` that it does not have."""
    whole = {name: int(value) if float(value).is_integer() else value for name, value in point.items()}
    if _SIZE in whole and not _takes_size(setup_of(scenario)):
        del whole[_SIZE]
    return setup_of(scenario.changed({f"program.{'ranks' if name == RANKS else name}": whole[name] for name in whole}))


def _takes_size(setup: Setup) -> bool:
    return _SIZE in inspect.signature(setup.program).parameters


@dataclass(frozen=True)
class SweepRuns:
    scenario: Scenario
    """Without its `[sweep]`."""
    sweep: SweepTable
    survey: Survey
    """Of the smallest run, which names the regions."""
    effects: tuple[Effect, ...]
    causes: tuple[SweepCause, ...]

    def setup(self, point: Scale, without: Iterable[SweepCause] = ()) -> Setup:
        """The work is that of the smallest run, scaled by the problem size, and shared if scaling is strong."""
        setup = plain_setup(self.scenario, point)
        smallest = {name: values[0] for name, values in self.sweep.levels.items()}
        if "launch_skew_s" not in setup.noise.model_fields_set:
            # A sweep's runs are short. The skew would swamp their first synchronisation, as it does not in real runs.
            setup = replace(setup, noise=setup.noise.model_copy(update={"launch_skew_s": 0.0}))
        factor = point[_SIZE] / smallest[_SIZE] if _SIZE in point and not _takes_size(setup) else 1.0
        if self.sweep.scaling == "strong" and RANKS in point:
            factor *= smallest[RANKS] / point[RANKS]
        for region in self.survey.tallies if factor != 1 else ():
            setup = setup.with_work_change(ScaledWork(region, factor))
        for effect in self.effects:
            setup = effect.present(setup, self.survey)
        # Switches first, so that they scale the region's own work and not a bug's.
        for cause in sorted(self.causes, key=lambda cause: cause.kind):
            setup = setup if cause in without else cause.at_point(setup, point, self.survey)
        return setup

    def repetition(self, point: Scale, number: int) -> Setup:
        return replace(self.setup(point), noise_draw=key_of(*map(str, point.values()), number) >> 1)

    def disturbed(self, profile: Profile, point: Scale, number: int) -> Profile:
        """With the noise from job to job, which one simulated run cannot show: other nodes, other neighbours."""
        stream = Stream(self.scenario.seed, "between runs", *map(str, point.values()), number)
        factors = noise_factors(stream, len(profile.callpaths), self.sweep.noise, self.sweep.distribution)
        return replace(profile, values={**profile.values, "time": profile.values["time"] * factors[:, None]})


def mean_times(profile: Profile) -> Times:
    names = (CALLS.join(callpath) for callpath in profile.callpaths)
    return dict(zip(names, np.mean(profile.values["time"], axis=1).tolist(), strict=True))


def times_of(setup: Setup) -> Times:
    """Without noise, so that no chance stall becomes part of the truth."""
    return mean_times(time_profile(run(replace(setup, noise=QUIET)).trace))
