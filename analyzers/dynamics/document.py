"""The dynamics of a run as a JSON document. Iterations have the profile's own numbers."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from tracetruth.analyzers.dynamics.hypotheses import Dynamics, Hypothesis
from tracetruth.analyzers.dynamics.scale_space import Feature

DYNAMICS_FORMAT = 1
MOST_MATCHES = 10


def dynamics_document(described: Sequence[Dynamics], search: str | None = None) -> dict[str, Any]:
    """`search` adds the most outstanding matches of a shape: peak, valley, rise, fall, or letters such as DABC."""
    return {"format": DYNAMICS_FORMAT, "properties": [_property(dynamics, search) for dynamics in described]}


def _property(dynamics: Dynamics, search: str | None) -> dict[str, Any]:
    numbers, wavelets, space = dynamics.iterations, dynamics.variability, dynamics.scale_space
    entry = {
        "metric": dynamics.metric,
        "region": dynamics.region,
        "unit": dynamics.unit,
        "behaviours": [asdict(behaviour) for behaviour in dynamics.behaviours],
        "tree": _node(dynamics.tree),
        "wavelets": {
            "relative": wavelets.relative,
            "energy_by_scale": {str(scale): share for scale, share in wavelets.energy_by_scale.items()},
            "scale": wavelets.scale,
            "intervals": [[numbers[first], numbers[last]] for first, last in wavelets.intervals],
            "period": wavelets.period and numbers[wavelets.period] - numbers[0],
        },
        "letters": space.letters,
        "peaks": [_feature(peak, numbers) for peak in space.peaks()],
        "outstanding_valley": _feature(space.outstanding_valley(), numbers),
        "largest_rise": _feature(space.largest_rise(), numbers),
        "change_points": [numbers[point] for point in dynamics.change_points],
    }
    if search is not None:
        entry["matches"] = [_feature(match, numbers) for match in space.search(search)[:MOST_MATCHES]]
    return entry


def _node(hypothesis: Hypothesis) -> dict[str, Any]:
    return {
        "name": hypothesis.name,
        "holds": hypothesis.holds,
        "refinements": [_node(finer) for finer in hypothesis.refinements],
    }


def _feature(feature: Feature | None, numbers: Sequence[int]) -> dict[str, Any] | None:
    if feature is None:
        return None
    return {
        "letters": feature.letters,
        "iterations": [numbers[feature.first], numbers[feature.last]],
        "extreme": numbers[feature.extreme],
        "size": feature.size,
        "stability": feature.stability,
    }
