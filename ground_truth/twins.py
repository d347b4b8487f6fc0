"""Measuring what each cause costs, by running the program again with it fixed."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from statistics import stdev

from tracetruth.data.truth import TrueCause
from tracetruth.simulator.cause import Cause, Effect
from tracetruth.simulator.engine.running import Run, run
from tracetruth.simulator.engine.setup import Setup

# Below this share of the runtime a stall would be a decoy, which no detector may report anyway.
_REAL_STALL_SHARE = 0.005
_MOST_NOISE_DRAWS = 20
# Where one draw has this many stalls, as in a very large run, no draw will have none: only the last is worth making.
_HOPELESS_STALLS = 40
_REPEATED_PAIRS = 3


class Twins:
    """The runs of one program with each combination of its causes present or fixed."""

    def __init__(self, setup: Setup, plain: Run, effects: Sequence[Effect], causes: Sequence[Cause]) -> None:
        """`plain` is the run of `setup` itself."""
        self._survey = plain.survey
        self._causes = causes
        self._runtimes = [(setup, plain.runtime_s)]
        self._setup = setup
        for effect in effects:
            self._setup = effect.present(self._setup, self._survey)
        self._all = range(len(causes))
        self.run = plain if self.setup(self._all) == setup else run(self.setup(self._all))
        """With every cause present."""
        while self.noise_made_a_stall and self._setup.noise_draw + 1 < _MOST_NOISE_DRAWS:
            is_hopeless = (self.run.noise_stalls_s >= _REAL_STALL_SHARE * self.run.runtime_s).sum() >= _HOPELESS_STALLS
            draw = _MOST_NOISE_DRAWS - 1 if is_hopeless else self._setup.noise_draw + 1
            self._setup = replace(self._setup, noise_draw=draw)
            self.run = run(self.setup(self._all))
        self._runtimes.append((self.setup(self._all), self.run.runtime_s))

    @property
    def noise_made_a_stall(self) -> bool:
        """If so, the run has a real problem that its truth would not list."""
        return self.run.worst_noise_stall_s >= _REAL_STALL_SHARE * self.run.runtime_s > 0

    def setup(self, present: Collection[int]) -> Setup:
        """The setup with the causes at these positions present, and the others fixed."""
        setup = self._setup
        for index, cause in enumerate(self._causes):
            setup = (cause.present if index in present else cause.fixed)(setup, self._survey)
        return setup

    def measured_causes(self) -> list[TrueCause]:
        return [
            cause.describe(self._survey).model_copy(update=self._impacts(index))
            for index, cause in enumerate(self._causes)
        ]

    def _impacts(self, index: int) -> dict[str, float]:
        others = set(self._all) - {index}
        impacts = {"impact_s": self._difference(self._all, others), "impact_alone_s": self._difference({index}, ())}
        if self.run.order_matters and self._setup.noise.level:
            draws = range(_MOST_NOISE_DRAWS, _MOST_NOISE_DRAWS + _REPEATED_PAIRS)
            repeats = [self._difference(self._all, others, draw) for draw in draws]
            impacts["impact_spread_s"] = stdev([impacts["impact_s"], *repeats])
        return {name: round(seconds, 9) for name, seconds in impacts.items()}

    def _difference(self, present: Collection[int], in_twin: Collection[int], noise_draw: int | None = None) -> float:
        pair = [self.setup(present), self.setup(in_twin)]
        if noise_draw is not None:
            pair = [replace(setup, noise_draw=noise_draw) for setup in pair]
        return self._runtime_s(pair[0]) - self._runtime_s(pair[1])

    def _runtime_s(self, setup: Setup) -> float:
        for known, runtime_s in self._runtimes:
            if known == setup:
                return runtime_s
        self._runtimes.append((setup, run(setup).runtime_s))
        return self._runtimes[-1][1]
