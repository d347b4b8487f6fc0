"""Random numbers that depend on a seed and a key alone, never on the NumPy or Python version.

The generator is SplitMix64, whose n-th number can be computed directly. Streams with different keys are
independent, so a draw added in one place moves no other.
"""

from collections.abc import Sequence
from hashlib import blake2b
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

T = TypeVar("T")

_STEP = np.uint64(0x9E3779B97F4A7C15)


def key_of(*parts: int | str) -> int:
    """A 64-bit key for a seed and the names of what it is used for."""
    return int.from_bytes(blake2b("\0".join(map(str, parts)).encode(), digest_size=8).digest(), "little")


def uniform_at(key: int | NDArray[np.uint64], positions: NDArray[np.integer]) -> NDArray[np.float64]:
    """The numbers at `positions` in the stream of `key`, each strictly between 0 and 1."""
    bits = np.asarray(key, dtype=np.uint64) + (positions.astype(np.uint64) + np.uint64(1)) * _STEP
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    bits ^= bits >> np.uint64(31)
    return ((bits >> np.uint64(12)).astype(np.float64) + 0.5) / 2.0**52


def to_normal(radius: NDArray[np.float64], angle: NDArray[np.float64]) -> NDArray[np.float64]:
    """Standard normal numbers from two arrays of uniform ones (Box and Muller)."""
    normal: NDArray[np.float64] = np.sqrt(-2 * np.log(radius)) * np.cos(2 * np.pi * angle)
    return normal


class Stream:
    """A sequence of random numbers, such as `Stream(seed, "sizes")`."""

    def __init__(self, *key: int | str) -> None:
        self._key = key_of(*key)
        self._used = 0

    def uniforms(self, count: int, low: float = 0.0, high: float = 1.0) -> NDArray[np.float64]:
        positions = np.arange(self._used, self._used + count)
        self._used += count
        return low + (high - low) * uniform_at(self._key, positions)

    def normals(self, count: int) -> NDArray[np.float64]:
        pairs = self.uniforms(2 * count)
        return to_normal(pairs[0::2], pairs[1::2])

    def integers(self, count: int, low: int, high: int) -> NDArray[np.int64]:
        """`count` whole numbers from `low` to `high`, both included."""
        return low + (self.uniforms(count) * (high - low + 1)).astype(np.int64)

    def uniform(self, low: float = 0.0, high: float = 1.0) -> float:
        return float(self.uniforms(1, low, high)[0])

    def integer(self, low: int, high: int) -> int:
        """A whole number from `low` to `high`, both included."""
        return int(self.integers(1, low, high)[0])

    def choice(self, options: Sequence[T]) -> T:
        return options[self.integer(0, len(options) - 1)]

    def shuffled(self, items: Sequence[T]) -> list[T]:
        return [items[index] for index in np.argsort(self.uniforms(len(items)), kind="stable")]
