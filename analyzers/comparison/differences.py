"""The differences between two versions that exceed the noise, each as a finding with its cost."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtri

from tracetruth.analyzers.comparison.alignment import Alignment
from tracetruth.analyzers.comparison.example import Example, Excess, course
from tracetruth.analyzers.comparison.table import Table
from tracetruth.data.columns import Flags, Floats
from tracetruth.data.definitions import Paradigm, Role
from tracetruth.data.finding import Finding
from tracetruth.data.region_names import short_name
from tracetruth.support.wording import counted, duration, listed, numbered

SLOWER, FASTER = 1, -1

_FALSE_ALARMS = 0.003
"""The chance that Gaussian noise passes the bar on some location of one region."""
_LEAST_SHARE, _LEAST_SHARE_IF_REPEATED = 0.02, 0.01
"""Of the run. One interruption can add this much to any region, unless each version's median leaves it out."""
_STALL = 3
"""A stall is this many times as long as the region's longest stretch in the other version."""
_LEAST_LONE_STALL = 0.04
"""Of the run, for a stall that no repetition confirms."""
_MORE_OFTEN = 1.05
_MOST_PRICED = 20


class _Candidate(NamedTuple):
    excess: Excess
    columns: Flags
    z: float
    has_moved: bool
    """Whether other locations changed the opposite way."""
    usual_stretch_s: float | None = None
    """For a stall: the longest stretch in the other version."""


@dataclass(frozen=True, eq=False)
class Differences:
    table: Table
    alignment: Alignment
    before: Example
    after: Example

    @cached_property
    def least_s(self) -> float:
        """Nothing smaller is reported."""
        is_repeated = min(np.count_nonzero(self.table.is_after), np.count_nonzero(~self.table.is_after)) > 2
        return (_LEAST_SHARE_IF_REPEATED if is_repeated else _LEAST_SHARE) * self._span_s

    @cached_property
    def _span_s(self) -> float:
        run = self.table.runs[self.before.number]
        return run.runtime_s - run.start_up_s

    @cached_property
    def growth_s(self) -> float:
        """How much longer the later version would run on the same machine, without its start-up."""
        before_s, after_s = self.table.sides(self._spans_s)
        return float(after_s - before_s)

    @cached_property
    def _spans_s(self) -> Floats:
        return np.asarray([run.runtime_s - run.start_up_s for run in self.table.runs] / self.table.run_slowness)

    @cached_property
    def _levelled(self) -> Floats:
        return self.table.levelled(self.table.seconds)

    @cached_property
    def _bar(self) -> float:
        return -float(ndtri(_FALSE_ALARMS / len(self.table.locations)))

    @cached_property
    def hidden_share(self) -> float:
        """The share of the run that the noisiest region can add, on all locations, and still be taken for noise."""
        table = self.table
        error_s = table.standard_error_s(self._levelled.mean(axis=2, keepdims=True), table.is_work)[table.is_work]
        return max(self._bar * float(error_s.max(initial=0)), self.least_s) / max(self._span_s, 1e-12)

    def of_work(self, sign: int) -> list[Finding]:
        """The regions whose own work got slower or faster."""
        example = self.after if sign == SLOWER else self.before
        priced = [(each, cost_s) for each, cost_s in self._priced[sign] if self._holds(each, cost_s, sign)]
        costs_s = np.array([max(cost_s, 0.0) for _, cost_s in priced])
        if len(priced) > 1:
            # Two regions on different ranks can each hide the other's cost, so their joint cost is shared out.
            joint_s = max(example.cost_s([each.excess for each, _ in priced]), 0.0)
            sizes_s = np.array([each.excess.seconds.max() for each, _ in priced])
            weights = sizes_s if joint_s >= costs_s.sum() else costs_s
            costs_s += (joint_s - costs_s.sum()) * weights / max(weights.sum(), 1e-12)
        return [self._work_finding(each, cost_s, sign) for (each, _), cost_s in zip(priced, costs_s, strict=True)]

    def _holds(self, candidate: _Candidate, cost_s: float, sign: int) -> bool:
        """Work that moved between locations is a finding in the direction that it changes the run, if it does."""
        opposite_s = (other_s for each, other_s in self._priced[-sign] if each.excess.unit == candidate.excess.unit)
        return not candidate.has_moved or cost_s >= max([self.least_s, *opposite_s])

    @cached_property
    def _priced(self) -> dict[int, list[tuple[_Candidate, float]]]:
        return {
            sign: [(each, example.cost_s([each.excess])) for each in self._candidates(sign)]
            for sign, example in ((SLOWER, self.after), (FASTER, self.before))
        }

    def _candidates(self, sign: int) -> list[_Candidate]:
        """One or two stalls stand for their region, unless its total rose by far more."""
        found = {each.excess.unit: each for each in self._totals(sign)}
        for stall in self._stalls(sign):
            total = found.get(stall.excess.unit)
            are_few = not stall.excess.stalls or len(stall.excess.stalls.stretches) <= 2 * stall.columns.sum()
            if not total or (are_few and 2 * stall.excess.seconds.sum() > total.excess.seconds[total.columns].sum()):
                found[stall.excess.unit] = stall
        return sorted(found.values(), key=lambda each: -each.excess.seconds.max())[:_MOST_PRICED]

    def _totals(self, sign: int) -> Iterator[_Candidate]:
        table, (example, other) = self.table, (self.after, self.before)[::sign]
        usual_s, changed_s = table.sides(self._levelled)[::sign]
        extra_s, z, clearest = self._tested(self._levelled, table.is_work, sign)
        # A difference must be twice as clear if it leaves the run's length alone, as the scheduler's doings do, or
        # if it shows only once the machine's speed is taken out, since that speed is itself an estimate.
        is_own = table.is_after == (sign == SLOWER)
        shows = np.median(table.seconds[is_own], axis=0) - table.seconds[~is_own].max(axis=0) > extra_s / 4
        is_plain = (shows & (extra_s >= self.least_s)).any(axis=1) & (sign * self.growth_s >= self.least_s)
        units = np.flatnonzero(table.is_work & (clearest >= self._bar * np.where(is_plain, 1, 2)))
        for unit in sorted(units.tolist(), key=lambda unit: -extra_s[unit].max())[:_MOST_PRICED]:
            columns, opposite = _affected(extra_s[unit], z[unit] >= self._bar), z[unit] <= -self._bar
            scale = table.slowness[example.number] * table.repeats[example.number, unit]
            own_s = (changed_s[unit] - usual_s[unit]) * scale * (columns | opposite)
            excess = example.excess(unit, np.minimum(own_s, example.seconds[unit]), other)
            has_moved = bool(-own_s[opposite].sum() > own_s[columns].sum() / 2)
            yield _Candidate(excess, columns, float(clearest[unit]), has_moved)

    def _stalls(self, sign: int) -> Iterator[_Candidate]:
        """Stretches far longer than any of their region in the other version. The noise of a total can hide them."""
        table, example = self.table, self.after if sign == SLOWER else self.before
        is_own, longest_s = table.is_after == (sign == SLOWER), table.longest_s / table.slowness[:, None, :]
        own_s, others_s = longest_s[is_own].max(axis=2), longest_s[~is_own].max(axis=2)
        changed_s, usual_s = np.quantile(own_s, 0.5, axis=0, method="lower"), others_s.max(axis=0)
        least_s = self.least_s
        if len(own_s) == 1:
            interruption_s = float(np.ptp(others_s, axis=0).max())
            least_s = max(_LEAST_LONE_STALL * self._span_s, _STALL * interruption_s)
        has_stalled = (usual_s > 0) & (changed_s >= np.maximum(_STALL * usual_s, usual_s + least_s))
        for unit in np.flatnonzero(has_stalled).tolist():
            above_s = max(_STALL * usual_s[unit], changed_s[unit] / _STALL)
            columns = longest_s[example.number, unit] >= above_s
            if columns.any():
                slowness = float(table.slowness[example.number, columns].min())
                excess = example.stalls(unit, columns, others_s[:, unit].min() * slowness, above_s * slowness)
                if self._is_added(unit, columns, excess.seconds.sum() / slowness, sign):
                    yield _Candidate(excess, columns, np.inf, False, float(usual_s[unit]))

    def _is_added(self, unit: int, columns: Flags, seconds: float, sign: int) -> bool:
        """Whether the unit's total has room for this much more. Inlining or larger tasks only join stretches."""
        table, alignment = self.table, self.alignment
        if table.units[unit].region in {*alignment.inlined.values(), *alignment.extracted.values()}:
            return False
        columns = np.isin(table.ranks, table.ranks[columns]) if table.is_task[unit] else columns
        before_s, after_s = table.sides(self._levelled[:, unit, columns].sum(axis=1))
        return bool(sign * (after_s - before_s) + self._bar * self._error_s[unit, columns].sum() >= seconds)

    @cached_property
    def _error_s(self) -> Floats:
        return self.table.standard_error_s(self._levelled, self.table.is_work)

    def _tested(self, levelled: Floats, among: Flags, sign: int) -> tuple[Floats, Floats, Floats]:
        """The extra time, its z-scores, and each unit's best z-score on a location or over all, where it is large."""
        extra_s, z = [], []
        for values in (levelled, levelled.mean(axis=2, keepdims=True)):
            before_s, after_s = self.table.sides(values)
            extra_s.append(sign * (after_s - before_s))
            z.append(extra_s[-1] / np.maximum(self.table.standard_error_s(values, among), 1e-9))
        is_large = extra_s[0] >= self.least_s
        clearest = np.maximum((z[0] * is_large).max(axis=1), z[1][:, 0] * (extra_s[1][:, 0] >= self.least_s))
        return extra_s[0], z[0], clearest

    def _work_finding(self, candidate: _Candidate, cost_s: float, sign: int) -> Finding:
        if candidate.usual_stretch_s is not None:
            return self._stall_finding(candidate, candidate.usual_stretch_s, cost_s, sign)
        (unit, extra_s, by_iteration, _), columns = candidate.excess, candidate.columns
        before_s, after_s = (float(side[unit, columns].mean()) for side in self.table.sides(self._levelled))
        place = self._place(unit, columns)
        kind, iterations = None, None
        if by_iteration is not None and 2 * by_iteration[-1, columns].sum() < extra_s[columns].sum():
            kind, iterations = course(by_iteration[:-1, columns].sum(axis=1))
        kind = kind or ("degradation" if place["ranks"] is None and place["threads"] is None else "imbalance")
        name, where = short_name(self.table.units[unit].region), _where(place)
        if not before_s or not after_s:
            text = (
                f"{name} is {'new, and takes' if after_s else 'gone, and took'} {duration(before_s + after_s)}{where}."
            )
        else:
            change = f"{after_s / before_s - 1:+.0%}"
            text = f"{name} takes {duration(after_s)}{where}, and took {duration(before_s)} ({change})."
        sentences = [text, self._visits_text(unit), self._history(unit)]
        if 2 * cost_s < abs(after_s - before_s):
            sentences.append("Most of the difference falls in time that was spent waiting.")
        if by_iteration is not None and iterations is None:
            sentences.append("The difference lies outside the main loop.")
        evidence = {"before_s": before_s, "after_s": after_s, "z": round(min(candidate.z, 999), 1)}
        fields = {"kind": kind if sign == SLOWER else None, "iterations": iterations, "evidence": evidence, **place}
        return self._finding(unit, sign, cost_s, " ".join(filter(None, sentences)), **fields)

    def _stall_finding(self, candidate: _Candidate, usual_s: float, cost_s: float, sign: int) -> Finding:
        unit, extra_s, by_iteration, _ = candidate.excess
        place, iterations = self._place(unit, candidate.columns), None
        kind: str | None = "delay"
        if by_iteration is not None and by_iteration[:-1].any():
            kind, iterations = course(by_iteration[:-1].sum(axis=1))
        stalled, other = ("stalls", "Before") if sign == SLOWER else ("stalled", "Now")
        text = (
            f"{short_name(self.table.units[unit].region)} {stalled} for {duration(extra_s.max())}{_where(place)}. "
            f"{other}, its longest stretch of work {'took' if sign == SLOWER else 'takes'} {duration(usual_s)}."
        )
        evidence = {"stalled_s": float(extra_s.max()), "usual_stretch_s": usual_s}
        fields = {
            "kind": (kind or "degradation") if sign == SLOWER else None,
            "iterations": iterations,
            "evidence": evidence,
        }
        return self._finding(unit, sign, cost_s, f"{text} {self._history(unit)}".strip(), **fields, **place)

    def of_loop(self, sign: int) -> list[Finding]:
        """A loop that holds most of the work, and runs more or less often in every repetition."""
        table = self.table
        ratios = sign * table.loop_ratios
        if ratios[table.is_after].min() <= ratios[~table.is_after].max():
            return []
        before, after = table.sides(table.repeats)
        in_loop = np.flatnonzero(
            (before != after) & table.is_work & (table.sides(table.visits)[0] > len(table.locations))
        )
        if not len(in_loop):
            return []
        share = table.usual_s[(before != after)].sum() / table.usual_s.sum()
        ratio = float(np.divide(*table.sides(table.loop_ratios)[::-1]))
        cost_s = sign * (ratio - 1) * share * self._span_s * table.run_slowness[self.after.number]
        paths = [self._path(unit, SLOWER) for unit in in_loop.tolist()]
        levels = takewhile(lambda names: len(set(names)) == 1, zip(*(path[:-1] for path in paths), strict=False))
        around = tuple(names[0] for names in levels) or paths[0][:1]
        counts = self.before.iterations, self.after.iterations
        text = f"The loop in {short_name(around[-1])} runs {ratio:.3g} times as often"
        text += f": {counts[1]:,} iterations for {counts[0]:,}." if sign * (counts[1] - counts[0]) > 0 else "."
        fields: dict[str, Any] = {
            "kind": "degradation" if sign == SLOWER else None,
            "evidence": {"visits_ratio": ratio},
        }
        finding = Finding(region=around[-1], callpath="/".join(around), impact_s=cost_s, explanation=text, **fields)
        return [finding] if cost_s >= self.least_s else []

    def of_the_rest(self, sign: int, rest_s: float) -> list[Finding]:
        """What explains `rest_s`, which no region's amount of work does: less even work, or else the calls."""
        findings: list[Finding] = []
        for finding in (*self._uneven(sign), *self._calls(sign)) if rest_s >= self.least_s else ():
            if rest_s >= self.least_s:
                findings.append(finding.model_copy(update={"impact_s": round(min(finding.impact_s or 0, rest_s), 9)}))
                rest_s -= finding.impact_s or 0
        return findings

    def _uneven(self, sign: int) -> Iterator[Finding]:
        """A region whose totals are the same, but whose slowest location in each iteration is further from the mean."""
        # Only the typical runs are looked into, so the other runs must agree that the length has changed.
        is_own = self.table.is_after == (sign == SLOWER)
        beyond_s = np.median(self._spans_s[is_own]) - self._spans_s[~is_own].max()
        if beyond_s < 2 * self.least_s or not self.after.is_in_step_with(self.before):
            return
        named = {each.excess.unit for side in self._priced.values() for each, _ in side}
        for unit in np.argsort(-self.table.usual_s.max(axis=1))[:_MOST_PRICED].tolist():
            active = self.table.usual_s[unit] > 0
            if unit in named or self.table.usual_s[unit].max() < self.least_s or active.sum() < 2:
                continue
            tables = (each.by_iteration(unit) / self.table.slowness[each.number] for each in (self.before, self.after))
            lost_s = [float((own[:-1, active].max(axis=1) - own[:-1, active].mean(axis=1)).sum()) for own in tables]
            usual_s, changed_s = lost_s[::sign]
            if changed_s - usual_s >= max(self._bar * usual_s, 2 * self.least_s):
                text = (
                    f"{short_name(self.table.units[unit].region)} does as much work as before, but waiting for the "
                    f"slowest in each iteration takes {duration(lost_s[1])}, and took {duration(lost_s[0])}."
                )
                yield self._finding(unit, sign, changed_s - usual_s, text, kind="imbalance" if sign == SLOWER else None)

    def _calls(self, sign: int) -> Iterator[Finding]:
        """Waiting is another region's doing, unless the call is new. A profile cannot tell, so all ranks must agree."""
        table = self.table
        before_visits, after_visits = table.sides(table.visits / table.repeats)
        are_more = (after_visits, before_visits)[::sign][0] > _MORE_OFTEN * (after_visits, before_visits)[::sign][1]
        levelled = table.levelled(table.seconds - table.waiting_s * ~are_more[:, None])
        extra_s, z, clearest = self._tested(levelled, ~table.is_work, sign)
        sent = [table.runs[each.number].sent_bytes for each in (self.before, self.after)[::sign]]
        units = np.flatnonzero(~table.is_work & (clearest >= 2 * self._bar)).tolist()
        for unit in sorted(units, key=lambda unit: -extra_s[unit].max()):
            call, active = table.units[unit].call, levelled[:, unit].any(axis=0)
            columns = _affected(extra_s[unit], z[unit] >= self._bar)
            regions = (region for run in table.runs for name, region in run.regions.items() if name.startswith(call))
            region = next(regions, None)
            is_mpi, is_lock = bool(region and region.paradigm is Paradigm.MPI), "lock" in call or "critical" in call
            cost_s = extra_s[unit, columns].mean() if self.after.run or is_lock else extra_s[unit, active].min()
            if cost_s < self.least_s:
                continue
            before_s, after_s = (float(side[unit, columns].mean()) for side in table.sides(levelled))
            text = f"{call} in {short_name(table.units[unit].region)} takes {duration(after_s)}, "
            text += f"and took {duration(before_s)}. No region's work explains that. {self._visits_text(unit)}"
            kind, resource = ("contention", "lock") if is_lock else ("degradation", None)
            if region and region.role in (Role.TASK_CREATE, Role.TASK_WAIT):
                kind = "task_overhead"
            elif is_mpi and not are_more[unit] and sent[0] and sent[1] and sent[1] > _MORE_OFTEN * sent[0]:
                text += f"The ranks send {(sent[1] / sent[0]) ** sign:.3g} times as many bytes."
            elif is_mpi and not are_more[unit]:
                kind, resource = "contention", "network"
                text += (
                    "It may be the network." if sent[0] is None else "The traffic is the same, so it is the network."
                )
            fields = {"kind": kind if sign == SLOWER else None, "resource": resource, **self._place(unit, columns)}
            evidence = {"call": call, "before_s": before_s, "after_s": after_s}
            yield self._finding(unit, sign, cost_s, text.strip(), evidence=evidence, **fields)

    def _finding(self, unit: int, sign: int, cost_s: float, explanation: str, **fields: Any) -> Finding:
        name = self.table.units[unit].region
        known = (run.regions[name] for run in reversed(self.table.runs) if name in run.regions)
        source: dict[str, Any] = next(({"file": each.file or None, "line": each.line or None} for each in known), {})
        callpath, impact_s = "/".join(self._path(unit, sign)), round(float(cost_s), 9)
        return Finding(region=name, callpath=callpath, impact_s=impact_s, explanation=explanation, **source, **fields)

    def _path(self, unit: int, sign: int) -> tuple[str, ...]:
        """The unit's call path that changed most."""
        change_s: dict[tuple[str, ...], float] = {}
        for direction, example in ((-sign, self.before), (sign, self.after)):
            number = example.number
            for row in np.flatnonzero(self.table.unit_of_row[number] == unit).tolist():
                seconds = self.table.runs[number].seconds[row].sum() / self.table.run_slowness[number]
                path = self.table.paths[number][row]
                change_s[path] = change_s.get(path, 0.0) + direction * seconds
        return max(change_s, key=change_s.__getitem__, default=(self.table.units[unit].region,))

    def _place(self, unit: int, columns: Flags) -> dict[str, tuple[int, ...] | None]:
        """The ranks and threads; None for all ranks, and for all threads that run the unit."""
        locations, runs = self.table.locations, np.asarray(self.table.seconds[:, unit].any(axis=0))
        ranks = {each.rank for each, is_in in zip(locations, columns, strict=True) if is_in}
        threads = {each.thread for each, is_in in zip(locations, columns, strict=True) if is_in}
        running = {each.thread for each, own in zip(locations, runs, strict=True) if own and each.rank in ranks}
        return {
            "ranks": None if ranks == {each.rank for each in locations} else tuple(sorted(ranks)),
            "threads": None if threads >= running else tuple(sorted(threads)),
        }

    def _visits_text(self, unit: int) -> str:
        before, after = (float(side[unit]) for side in self.table.sides(self.table.visits / self.table.repeats))
        if not (before and after) or max(before, after) <= _MORE_OFTEN * min(before, after):
            return ""
        return f"It is called {counted(round(after), 'time')}, and was called {counted(round(before), 'time')}."

    def _history(self, unit: int) -> str:
        name, alignment = self.table.units[unit].region, self.alignment

        def names(sentence: str, of: dict[str, str]) -> Sequence[str]:
            own = [short_name(other) for other, region in of.items() if region == name]
            return [sentence.format(listed(own, 3))] if own and own != [short_name(name)] else []

        return " ".join(
            [
                *names("It was named {}.", alignment.renamed),
                *names("The earlier time includes {}, which is now inlined.", alignment.inlined),
                *names("The later time includes {}, which was taken out of it.", alignment.extracted),
            ]
        )


def _affected(extra_s: Floats, is_clear: Flags) -> Flags:
    """The locations whose common extra time, with none elsewhere, fits best."""
    order = np.argsort(-extra_s)
    fit = np.maximum(np.cumsum(extra_s[order]), 0) ** 2 / np.arange(1, len(order) + 1)
    affected: Flags = (extra_s >= extra_s[order[fit.argmax()]]) | (is_clear & (extra_s >= extra_s.max() / 3))
    return affected


def _where(place: dict[str, tuple[int, ...] | None]) -> str:
    parts = [numbered(noun[:-1], members) for noun, members in place.items() if members is not None]
    return f" on {', '.join(parts)}" if parts else ""
