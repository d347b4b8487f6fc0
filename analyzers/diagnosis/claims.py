"""What the stages of the diagnosis take and give: the work that is still unexplained, and claims on it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from tracetruth.analyzers.analysis import Thresholds
from tracetruth.analyzers.diagnosis.parts import Part
from tracetruth.analyzers.diagnosis.table import Search, Table
from tracetruth.analyzers.signals.noise import calm_noise
from tracetruth.data.columns import Ints
from tracetruth.data.finding import Finding
from tracetruth.model.pricing import Change
from tracetruth.model.run import Run


@dataclass(frozen=True, eq=False)
class Claim:
    """A possible cause and its fix. It becomes a finding if the fix saves enough wall time."""

    finding: Finding
    fix: Change
    explains: Change | None = None
    """The work to hide from later stages, if `fix` only stands in for a new schedule, which a change cannot express."""
    part: str = "finding"
    """What it is in the account of lost time."""


@dataclass(frozen=True, eq=False)
class Unexplained:
    """A run, less the work that earlier stages have claimed. So one cause gives one finding."""

    run: Run
    thresholds: Thresholds
    parts: Sequence[Part]
    cost_ns: Ints
    """Of each stretch."""

    @cached_property
    def tables(self) -> dict[Part, Table]:
        tables = [part.table(self.cost_ns, self.thresholds) for part in self.parts]
        steps = [each[each.all(axis=1)] for table in tables[:1] for each in table.witnesses()]
        noises = [np.median(calm_noise(np.log(each))) for each in steps if len(each) and each.shape[1] > 3]
        noise = float(np.median(noises or 0))
        return {part: replace(table, noise=noise) for part, table in zip(self.parts, tables, strict=True)}

    @property
    def loops(self) -> list[Part]:
        """The parts by region that have iterations, and the main part of a run without a loop."""
        steps = (self.run.iterations, *self.run.loops.others)
        return [part for part in self.parts if not part.by_path and part.iterations in steps]

    def without(self, claims: Sequence[Claim]) -> "Unexplained":
        if not claims:
            return self
        cost_ns = self.cost_ns.copy()
        for claim in claims:
            (claim.explains or claim.fix).apply(cost_ns)
        return replace(self, cost_ns=cost_ns)

    def placed(self, part: Part, finding: Finding, rows: Ints) -> Finding:
        """With its time in seconds. Only the chosen loop's iterations keep their numbers."""
        first, last = finding.iterations or (0, part.iterations.count - 1)
        known: dict[str, object] = {"interval_s": part.interval_s(rows, first, last)}
        if part.iterations is not self.run.iterations:
            loop = {"loop": part.iterations.region, "loop_iterations": [first, last]} if part.iterations.region else {}
            known |= {"iterations": None, "evidence": finding.evidence | loop}
        return finding.model_copy(update=known)


Stage = Callable[[Unexplained], Iterable[Claim]]


def in_each_part(search: Search, *, by_path: bool = False) -> Stage:
    """A stage that searches the table of each part: by region, or else by call path."""

    def stage(left: Unexplained) -> Iterator[Claim]:
        for part in (part for part in left.parts if part.by_path == by_path):
            table = left.tables[part]
            for suspect in search(table):
                blamed = suspect.rows[(suspect.excess_s > 0).any(axis=1)]
                finding = left.placed(part, suspect.finding, blamed if len(blamed) else suspect.rows)
                if suspect.code in part.pooled:
                    finding = finding.model_copy(update={"threads": None})
                fix = part.change_for(suspect, table, left.cost_ns)
                if np.any(fix.removed_ns):
                    yield Claim(finding, fix, part=suspect.part)

    return stage
