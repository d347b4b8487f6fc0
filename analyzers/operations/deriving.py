"""New metrics from those that a profile has."""

import ast
from dataclasses import replace

import numpy as np

from tracetruth.analyzers.operations.formula import (
    applied,
    first_metric,
    not_allowed,
    number_of,
    operation_of,
    parse_formula,
)
from tracetruth.data.columns import Floats
from tracetruth.data.profile import Profile
from tracetruth.support.errors import InputError, unknown_name


def derive(profile: Profile, name: str, formula: str, *, unit: str = "") -> Profile:
    """The profile with a metric such as `PAPI_TOT_INS / PAPI_TOT_CYC`; 0 where the formula has no value.

    It is worked out for each call path. Ratios cannot be summed, so `flatten` first to get them by region.
    """
    values = np.broadcast_to(_value(parse_formula(formula), profile), (len(profile.callpaths), len(profile.locations)))
    return _with_metric(profile, name, values, unit)


def scale(profile: Profile, metric: str, factor: float, *, name: str | None = None, unit: str = "") -> Profile:
    """The profile with a metric multiplied by `factor`, in its place or under a new name."""
    return _with_metric(profile, name or profile.metric_name(metric), profile.metric(metric) * factor, unit)


def log_transform(profile: Profile, *, metric: str = "time", base: float = 10.0, name: str | None = None) -> Profile:
    """The profile with a metric's logarithm, by default as `log_METRIC`; 0 where the metric is not above zero."""
    if base <= 0 or base == 1:
        raise InputError(f"The base of a logarithm is above 0 and is not 1, unlike {base}.")
    values = applied(np.log, [profile.metric(metric)]) / np.log(base)
    return _with_metric(profile, name or f"log_{profile.metric_name(metric)}", values, "")


def _with_metric(profile: Profile, name: str, values: Floats, unit: str) -> Profile:
    units = {metric: known for metric, known in {**profile.units, name: unit}.items() if known}
    longest = None if name == "time" else profile.longest_visit_s
    return replace(
        profile, values={**profile.values, name: np.nan_to_num(values)}, units=units, longest_visit_s=longest
    )


def _value(node: ast.expr, profile: Profile) -> Floats:
    if (number := number_of(node)) is not None:
        return np.array(number)
    if operation := operation_of(node):
        return applied(operation[0], [_value(operand, profile) for operand in operation[1]])
    if not isinstance(node, ast.Name):
        raise not_allowed(node)
    if (metric := first_metric([node.id], profile.values)) is None:
        raise unknown_name("metric", node.id, profile.values)
    return profile.values[metric]
