"""Timing noise like a real machine's: correlated, heavy-tailed, with interruptions by the operating system.

Work noise is keyed by the logical piece of work and jitter by core and time, so that twins differ little.
"""

import math
from collections.abc import Iterator
from itertools import chain, count, repeat
from typing import Annotated

import numpy as np
from pydantic import Field, NonNegativeFloat

from tracetruth.data.columns import Floats, Ints
from tracetruth.support.limits import Limit
from tracetruth.support.randomness import Stream, key_of, to_normal, uniform_at
from tracetruth.support.text import Settings

Share = Annotated[float, Field(ge=0, le=1)]

NEVER_NS = 1 << 62
_BLOCK = 32
# A Pareto tail of this index has a mean and a variance, but no higher moments.
_TAIL_INDEX = 2.5
_OUTLIER_SIGMAS = 4.0
# More than a simulated day by default. A time in the wrong unit would otherwise fill the memory with them.
_INTERRUPTIONS = Limit("interruptions of one core", "TRACETRUTH_MAX_INTERRUPTIONS", 1_000_000)


class Noise(Settings):
    """A scenario's `[noise]` table."""

    level: Annotated[float, Field(ge=0, le=20)] = 1.0
    """Multiplies `sigma`, `jitter_s` and `launch_skew_s`; 0 switches all noise off."""
    sigma: Annotated[float, Field(ge=0, le=1)] = 0.015
    """The relative standard deviation of a piece of work, outliers aside."""
    correlation: Annotated[float, Field(ge=0, lt=1)] = 0.4
    """Between one execution of a region and its next on that rank."""
    common: Share = 0.2
    """The share of the variance that all ranks have in common."""
    outliers: Share = 0.04
    """The share of pieces that take at least four standard deviations longer, with a Pareto tail."""
    jitter_hz: Annotated[float, Field(ge=0, le=1e5)] = 10.0
    jitter_s: NonNegativeFloat = 30e-6
    """The shortest interruption. Their lengths have a Pareto tail too."""
    launch_skew_s: NonNegativeFloat = 1e-3
    """Ranks leave MPI_Init up to this far apart."""


QUIET = Noise(level=0)


class NoiseSource:
    """The noise of one run. It is drawn for all ranks at once, a block at a time, which is far cheaper."""

    def __init__(self, noise: Noise, key: tuple[int, ...], ranks: int) -> None:
        self._noise = noise
        self._sigma = noise.sigma * noise.level
        self._interrupts = bool(noise.jitter_hz and noise.jitter_s and noise.level)
        self._key = key
        self._ranks = ranks
        self._factor_blocks: dict[tuple[str, int], list[Floats]] = {}
        self._last_state: dict[tuple[str, int], Floats] = {}
        self._item_blocks: dict[tuple[str, int, int], list[float]] = {}
        self._jitter_blocks: dict[tuple[int, int], Ints] = {}

    def launch_skews_ns(self) -> list[int]:
        widest_ns = self._noise.launch_skew_s * self._noise.level * 1e9
        return [round(skew) for skew in Stream(*self._key, "launch").uniforms(self._ranks, 0, widest_ns)]

    def factors(self, region: str, rank: int, thread: int) -> Iterator[float]:
        """What each successive piece of a region's work on one location is multiplied by."""
        return chain.from_iterable(self._factor_series(region, rank, thread)) if self._sigma else repeat(1.0)

    def item_factor(self, region: str, rank: int, item: int) -> float:
        """The factor for a numbered piece of work, such as a task, whichever thread runs it and whenever."""
        if not self._sigma:
            return 1.0
        key = region, rank, item // _BLOCK
        if key not in self._item_blocks:
            draws = Stream(*self._key, "item", *key).uniforms(4 * _BLOCK).reshape(4, _BLOCK)
            self._item_blocks[key] = self._to_factors(to_normal(draws[0], draws[1]), draws[2], draws[3]).tolist()
        return self._item_blocks[key][item % _BLOCK]

    def interruptions(self, rank: int, thread: int) -> Iterator[list[int]]:
        """The start and length of each interruption of one core, in nanoseconds."""
        if not self._interrupts:
            yield from repeat([NEVER_NS, 0])
        for block in count():
            # One by one, since a short run needs few of them.
            yield from map(np.ndarray.tolist, self._jitter_block(thread, block)[rank])

    def factor_table(self, region: str, least: int) -> Floats:
        """By rank, the first `least` or more of its first thread's `factors`."""
        if not self._sigma:
            return np.broadcast_to(1.0, (self._ranks, least))
        return np.hstack([self._factor_block(region, 0, block) for block in range(-(-least // _BLOCK))])

    def interruption_table(self, least: int) -> Ints:
        """By rank, the first `least` or more of its first thread's `interruptions`."""
        if not self._interrupts:
            return np.full((self._ranks, least, 2), NEVER_NS)
        drawn = sum(thread == 0 for thread, _ in self._jitter_blocks)
        return np.hstack([self._jitter_block(0, block) for block in range(max(-(-least // _BLOCK), drawn))])

    def _factor_series(self, region: str, rank: int, thread: int) -> Iterator[list[float]]:
        return (self._factor_block(region, thread, block)[rank].tolist() for block in count())

    def _factor_block(self, region: str, thread: int, block: int) -> Floats:
        """Blocks must be asked for in their order."""
        blocks = self._factor_blocks.setdefault((region, thread), [])
        if block == len(blocks):
            blocks.append(self._draw_factors(region, thread, block))
        return blocks[block]

    def _jitter_block(self, thread: int, block: int) -> Ints:
        if (thread, block) not in self._jitter_blocks:
            self._jitter_blocks[thread, block] = self._draw_interruptions(thread, block)
        return self._jitter_blocks[thread, block]

    def _uniforms(self, kinds: int, rows: int, *key: int | str) -> Floats:
        # Laid out row by row, so that a rank's numbers do not depend on how many ranks there are.
        draws = uniform_at(key_of(*self._key, *key), np.arange(rows * kinds * _BLOCK))
        return draws.reshape(rows, kinds, _BLOCK).swapaxes(0, 1)

    def _draw_factors(self, region: str, thread: int, block: int) -> Floats:
        noise = self._noise
        own = self._uniforms(4, self._ranks, "work", region, thread, block)
        shared = self._uniforms(2, 1, "common", region, block)
        shocks = math.sqrt(1 - noise.common) * to_normal(*own[:2]) + math.sqrt(noise.common) * to_normal(*shared)
        state = self._last_state.get((region, thread))
        for step in range(_BLOCK):
            if state is not None:
                shocks[:, step] = noise.correlation * state + math.sqrt(1 - noise.correlation**2) * shocks[:, step]
            state = self._last_state[region, thread] = shocks[:, step]
        return self._to_factors(shocks, own[2], own[3])

    def _to_factors(self, normal: Floats, is_outlier: Floats, tail: Floats) -> Floats:
        outliers = (is_outlier < self._noise.outliers) * _OUTLIER_SIGMAS * tail ** (-1 / _TAIL_INDEX)
        factors: Floats = np.exp(self._sigma * normal) + self._sigma * outliers
        return factors

    def _draw_interruptions(self, thread: int, block: int) -> Ints:
        seconds = block * _BLOCK / self._noise.jitter_hz
        _INTERRUPTIONS.check(block * _BLOCK, f"Are all times in seconds? After {seconds:,.0f} s, this run")
        offset, tail = self._uniforms(2, self._ranks, "jitter", thread, block)
        period_ns = 1e9 / self._noise.jitter_hz
        starts = (block * _BLOCK + np.arange(_BLOCK) + offset) * period_ns
        lengths = self._noise.jitter_s * self._noise.level * 1e9 * tail ** (-1 / _TAIL_INDEX)
        # However it is set, the operating system leaves the program half of the core, so that work ends.
        return np.stack([starts, np.minimum(lengths, period_ns / 2)], axis=-1).astype(np.int64)
