"""One call tree from TAU's timers, which record the same time several times over.

A flat timer holds all of a region's time. Call path timers split it by the last few callers. Samples split a
timer's time by the function that was running.
"""

from collections.abc import Mapping

import numpy as np

from tracetruth.data.columns import Floats
from tracetruth.formats.profiles.tau.timers import SAMPLE

Chain = tuple[str, ...]

_CONTEXT = "[CONTEXT] "
_SAMPLING = (SAMPLE, _CONTEXT, "[SUMMARY]", "[UNWIND]")
# TAU prints 16 digits, so a flat timer and the sum of its call paths differ in the last ones.
_ROUNDING = 1e-12


def call_tree(timers: Mapping[Chain, Floats]) -> dict[Chain, Floats]:
    """Values by whole call path. Each has a row per metric, the calls last, and a column per thread.

    Every region keeps its flat total and its direct callers. A call path that TAU cut short is hung below the most
    frequent caller of its first region.
    """
    measured = {chain: values for chain, values in timers.items() if not any(n.startswith(_SAMPLING) for n in chain)}
    pieces = _without_double_counting(measured)
    homes = _homes(pieces)
    tree = {(*homes.get(chain[0], chain[:1]), *chain[1:]): values for chain, values in pieces.items()}
    for owner, samples in _samples_by_owner(timers).items():
        path = (*homes.get(owner[0], owner[:1]), *owner[1:]) if owner else ()
        tree |= _split_by_samples(path, tree.get(path), samples)
    return tree


def _without_double_counting(timers: Mapping[Chain, Floats]) -> dict[Chain, Floats]:
    """The call path timers, and what is left of each flat timer beside them."""
    in_paths: dict[str, Floats] = {}
    for chain, values in timers.items():
        if len(chain) > 1:
            in_paths[chain[-1]] = in_paths.get(chain[-1], 0.0) + values
    pieces = dict(timers)
    for name, counted in in_paths.items():
        if (name,) in timers:
            rest = timers[name,] - counted
            rest[rest <= _ROUNDING * np.abs(counted)] = 0.0
            pieces[name,] = rest
            if not rest.any():
                del pieces[name,]
    return pieces


def _homes(pieces: dict[Chain, Floats]) -> dict[str, Chain]:
    """The whole call path at which each region is most often called; a root is at home in itself."""
    homes: dict[str, Chain] = {
        chain[0]: chain for chain, values in pieces.items() if len(chain) == 1 and values[-1].any()
    }
    called = {chain[-1] for chain in pieces if len(chain) > 1}
    homes |= {chain[0]: chain[:1] for chain in pieces if chain[0] not in called}
    pending = sorted((chain for chain in pieces if len(chain) > 1), key=lambda chain: -pieces[chain][-1].sum())
    busiest = {chain[-1]: chain for chain in reversed(pending)}
    while pending := [chain for chain in pending if chain[-1] not in homes]:
        ready = [chain for chain in pending if chain[0] in homes]
        # In a recursion the busiest caller is never ready, and the way into it has to do.
        for chain in [chain for chain in ready if busiest[chain[-1]] == chain] or ready[:1]:
            homes[chain[-1]] = (*homes[chain[0]], *chain[1:])
        if not ready:
            homes[pending[0][0]] = pending[0][:1]
    return homes


def _samples_by_owner(timers: Mapping[Chain, Floats]) -> dict[Chain, dict[str, Floats]]:
    owners: dict[Chain, dict[str, Floats]] = {}
    for chain, values in timers.items():
        if chain[-1].startswith(SAMPLE) and len(chain) > 1:
            owner = tuple(name for name in chain if not name.startswith(_SAMPLING))
            owner = owner or tuple(name.removeprefix(_CONTEXT) for name in chain if name.startswith(_CONTEXT))
            samples = owners.setdefault(owner, {})
            samples[chain[-1]] = samples.get(chain[-1], 0.0) + values
    return owners


def _split_by_samples(path: Chain, own: Floats | None, samples: dict[str, Floats]) -> dict[Chain, Floats]:
    """The samples as callees of their timer, scaled down where they add up to more than it measured."""
    if own is None:
        return {}
    total = np.sum(list(samples.values()), axis=0)
    share = np.minimum(np.divide(own, total, out=np.zeros_like(own), where=total > 0), 1.0)
    share[-1] = 0.0  # A sample is not a call.
    return {path: np.maximum(own - share * total, 0.0)} | {(*path, name): share * v for name, v in samples.items()}
