"""A table of runs, and which of its columns the experimenter set."""

from dataclasses import dataclass

import pandas as pd


@dataclass(frozen=True, eq=False)
class Experiment:
    """A table of runs, with the columns that the experimenter set."""

    table: pd.DataFrame
    """One row per run, one column per variable."""
    knobs: tuple[str, ...] = ()
    """The columns that were set rather than measured. Nothing in the table causes them."""
