"""A plain table holds no run to diagnose, so `analyze` says which command takes it."""

from typing import NoReturn

from tracetruth.analyzers.analysis import ANALYZERS, AnalysisOptions, Analyzer
from tracetruth.data.experiment import Experiment
from tracetruth.support.errors import InputError


def _point_to_causal(experiment: Experiment, options: AnalysisOptions) -> NoReturn:
    raise InputError(
        f"This is a plain table, with the columns {', '.join(map(str, experiment.table.columns))}, and not a trace, "
        "profile, sweep or series. To find what causes what in it, run: tracetruth causal TABLE --knobs NAME,NAME"
    )


ANALYZERS.add("table", Analyzer("nothing in a plain table, which `causal` takes", Experiment, _point_to_causal))
