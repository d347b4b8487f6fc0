"""What the threads add to a call-path profile."""

import numpy as np

from tracetruth.analyzers.tasks.code import Setting
from tracetruth.analyzers.tasks.paths import Paths
from tracetruth.analyzers.tasks.serial import serial_stretches
from tracetruth.analyzers.tasks.series import Account, imbalance_impact_ns
from tracetruth.data.columns import NONE, Floats, Ints
from tracetruth.data.trace import Trace
from tracetruth.model.threads import BARRIERS, constructs
from tracetruth.model.time_profile import sum_by_callpath


def thread_metrics(trace: Trace) -> dict[str, Floats]:
    """Seconds by call path and location. docs/openmp.md says what each metric means."""
    account = Account(Paths(trace))
    paths, rows = account.paths, account.rows
    callpath = np.array([code.callpath for code in account.codes])
    shape = len(trace.callpaths), len(trace.definitions.locations)
    until_next_ns = trace.events.until_next_ns()

    def of_rows(values_ns: Floats) -> Floats:
        table = np.zeros(shape)
        np.add.at(table, (callpath[rows["code"].to_numpy()], rows["location"].to_numpy()), values_ns / 1e9)
        return table

    def of_stretches(events: Ints) -> Floats:
        events = events[trace.running[events] != NONE]
        return sum_by_callpath(trace, trace.running[events], until_next_ns[events]) / 1e9

    idle = of_stretches(np.flatnonzero(paths.threads.blocked))
    in_barrier = constructs(trace, BARRIERS)[trace.callpaths.region, None]
    is_serial = np.array([code.setting == Setting.SERIAL for code in account.codes])[rows["code"].to_numpy()]
    serial = of_stretches(serial_stretches(paths)["event"].to_numpy())
    serial += of_rows(rows["execution"].to_numpy() * is_serial)
    return {
        "critical_path_execution": of_rows(rows["path"].to_numpy()),
        "critical_path_suspension": of_rows(rows["suspension"].to_numpy()),
        "critical_path_delaying": of_rows(rows["delaying"].to_numpy()),
        "imbalance_impact": of_rows(np.asarray(imbalance_impact_ns(paths, rows), dtype=np.float64)),
        "idle": idle,
        "wait_at_thread_barrier": idle * in_barrier,
        "wait_for_lock": of_stretches(paths.threads.lock_waits),
        "task_management": of_rows(rows["management"].to_numpy()),
        "serial": serial,
    }
