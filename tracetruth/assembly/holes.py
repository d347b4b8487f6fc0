"""Calls that have lost their record."""

import numpy as np

from tracetruth.data.columns import NONE, Flags, Ints
from tracetruth.data.grouping import combined, numbered
from tracetruth.data.tables import Visits

USUALLY = 0.75
"""Less than all, since other records may be lost too. A region with fewer need not have one."""


def calls_without_record(visits: Visits, with_record: Ints) -> Ints:
    """The other visits to regions that, on their location, are usually among `with_record`.

    A location's last visit is left out: a recording that stops inside a call has lost nothing before that.
    """
    with_record = with_record[with_record != NONE]
    has_record = np.zeros(len(visits), np.bool_)
    has_record[with_record] = True
    calls = np.flatnonzero(np.isin(visits.region, np.unique(visits.region[with_record])))
    sort = numbered(combined(visits.location[calls], visits.region[calls]))
    is_usual = np.bincount(sort, has_record[calls]) >= USUALLY * np.bincount(sort)
    calls = calls[is_usual[sort] & ~has_record[calls]]
    is_followed: Flags = np.append(visits.location, NONE)[calls + 1] == visits.location[calls]
    return calls[is_followed]
