"""Time in which a team's threads cannot work: serial code, and queues for a lock."""

from collections.abc import Iterator

import numpy as np

from tracetruth.analyzers.profile_causes.breakdown import Breakdown
from tracetruth.analyzers.profile_causes.uses import Use
from tracetruth.data.columns import Floats, Ints
from tracetruth.data.definitions import Role
from tracetruth.data.finding import Finding

_CONFIDENCE = 0.9


def serial_code(run: Breakdown, time: Floats) -> Iterator[Finding]:
    """Sharing it among the team would save all but one thread's part. Code that makes tasks runs beside them."""
    profile = run.profile
    creations = [path for path in profile.callpaths if profile.region(path[-1]).role is Role.TASK_CREATE]
    producers = {path[:length] for path in creations for length in range(len(path))}
    beside_tasks = run.rows(Use.ONE_THREAD) & np.array([_is_in(path, producers, run) for path in profile.callpaths])
    for name, rows in run.regions(run.is_serial & ~beside_tasks).items():
        serial = np.array([time[rows][:, team].sum() for team in run.teams])
        savings = serial * (1 - 1 / np.array(list(map(len, run.teams))))
        if savings.max() > 0:
            worst = run.teams[savings.argmax()]
            yield run.finding(
                "serialization",
                rows,
                float(savings.max()),
                ranks=tuple(run.ranks[2 * savings >= savings.max()].tolist()),
                confidence=_CONFIDENCE,
                explanation=f"One thread runs {name} for {serial.max() / run.runtime:.0%} of the run, while the other "
                f"{len(worst) - 1} of its team {'idles' if len(worst) == 2 else 'idle'}.",
                advice=f"Share the work of {name} among the threads.",
            )


def _is_in(path: tuple[str, ...], producers: set[tuple[str, ...]], run: Breakdown) -> bool:
    """Whether the `single` or `master` block around this call path makes tasks."""
    blocks = (
        at for at, name in enumerate(path, 1) if run.profile.region(name).role in (Role.SINGLE_SBLOCK, Role.MASTER)
    )
    return bool(producers) and any(path[:at] in producers for at in blocks)


def lock_queues(run: Breakdown, time: Floats) -> Iterator[Finding]:
    """The wait to enter a critical section or to get a lock, charged to the code that holds it."""
    waits: dict[str, list[tuple[int, Ints]]] = {}
    for row in np.flatnonzero(run.rows(Use.LOCK_WAIT)).tolist():
        holder = _holder(run, row)
        waits.setdefault(run.profile.callpaths[run.owners[holder[0]]][-1], []).append((row, holder))
    for name, parts in waits.items():
        waited = time[[row for row, _ in parts]].sum(axis=0)
        means = np.array([waited[team].mean() * (len(team) > 1) for team in run.teams])
        yield run.finding(
            "contention",
            np.concatenate([holder for _, holder in parts]),
            float(means.max()),
            resource="lock",
            ranks=tuple(run.ranks[2 * means >= means.max()].tolist()),
            confidence=_CONFIDENCE,
            explanation=f"Threads queue for the lock around {name}, for {means.max() / run.runtime:.0%} of the run.",
            advice=f"Hold the lock for less of {name}, or give each thread its own data.",
        )


def _holder(run: Breakdown, wait: int) -> Ints:
    """The longest call path within a critical section. For a lock call, the code around it has to do."""
    paths = run.profile.callpaths
    inside = [row for row in np.flatnonzero(run.is_work) if paths[row][: len(paths[wait])] == paths[wait]]
    return np.array([max(inside, key=lambda row: run.time[row].sum(), default=wait)])
