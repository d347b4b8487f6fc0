"""What a cause is: a pair of pure changes to a setup, with it present and with it fixed."""

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from tracetruth.data.finding import Members, Span, Word
from tracetruth.data.region_names import known_region
from tracetruth.data.truth import TrueCause
from tracetruth.simulator.engine.setup import Setup
from tracetruth.simulator.engine.survey import Survey
from tracetruth.simulator.engine.work import Site
from tracetruth.simulator.program import Function, ProgramFunction
from tracetruth.support.errors import InputError, known_name, unknown_name
from tracetruth.support.registry import Registry
from tracetruth.support.text import Settings, as_word, validate
from tracetruth.support.wording import numbered


class Effect(Settings):
    """A change to a run that is not a problem, such as a warm-up. It is in every twin, and not in the truth.

    `survey` is that of the program before any cause or effect.
    """

    kind: Word

    def check(self, survey: Survey) -> None:
        """Raise an InputError if it matches nothing in the program."""

    @abstractmethod
    def present(self, setup: Setup, survey: Survey) -> Setup: ...


class Cause(Effect):
    """A problem. Its impact is the runtime with it present, minus the runtime with it fixed."""

    def fixed(self, setup: Setup, survey: Survey) -> Setup:
        """By default the injection is left out."""
        return setup

    @abstractmethod
    def describe(self, survey: Survey) -> TrueCause:
        """Its entry in the truth, without the impacts. A field that is not set is not scored."""


class InRegion(Effect):
    """The part of a cause or effect that says where and when. None means all."""

    region: str
    ranks: Members | None = None
    threads: Members | None = None
    iterations: Span | None = None

    def check(self, survey: Survey) -> None:
        if self.region not in survey.tallies:
            if self.region not in survey.regions:
                known_region(self.region, survey.tallies)
            raise unknown_name("work of its own in the region", self.region, survey.tallies)
        _check_members("rank", self.ranks, survey.ranks_in(self.region), self.region)
        _check_members("thread", self.threads, survey.threads_in(self.region), self.region)
        if self.iterations:
            first, last = self.iterations
            found = survey.iterations_in(self.region, self.ranks)
            if last >= survey.iterations or not any(first <= number <= last for number in found):
                runs = f"runs in {numbered('iteration', found)}" if found else "is outside the main loop"
                raise InputError(f"There are no iterations {first} to {last} of {self.region!r}: it {runs}.")

    def covers(self, site: Site) -> bool:
        return (
            (self.ranks is None or site.rank in self.ranks)
            and (self.threads is None or site.thread in self.threads)
            and (self.iterations is None or self.iterations[0] <= site.iteration <= self.iterations[1])
        )

    def span(self, survey: Survey) -> tuple[int, int] | None:
        """The first and last iteration, or None for a program without a main loop."""
        return self.iterations or ((0, survey.iterations - 1) if survey.iterations else None)

    def located(self, survey: Survey, **fields: Any) -> TrueCause:
        """An entry for the truth with this place; `fields` add to it or replace parts of it."""
        region = survey.regions[self.region]
        place = {
            "kind": self.kind,
            "region": self.region,
            "ranks": sorted(set(self.ranks or survey.ranks_in(self.region))),
            "threads": self.threads,
            "iterations": self.span(survey) if survey.iterations_in(self.region) else None,
            **({"file": region.file, "line": region.line} if region.file else {}),
        }
        return TrueCause.model_validate({**place, **fields})


def _check_members(noun: str, wanted: Sequence[int] | None, found: Sequence[int], region: str) -> None:
    if wanted is not None and not wanted:
        raise InputError(f"The list of {noun}s is empty. Leave it out to mean all of them.")
    if missing := set(wanted or ()) - set(found):
        raise InputError(f"{region!r} does not run on {numbered(noun, missing)}, only on {numbered(noun, found)}.")


_PACKAGE = "tracetruth.simulator.causes"
CAUSES: Registry[type[Cause]] = Registry("cause", _PACKAGE, group="tracetruth.causes")
"""By kind, or by `kind/variant` where a table's `resource` or `variant` chooses among several."""
EFFECTS: Registry[type[Effect]] = Registry("effect", _PACKAGE, group="tracetruth.effects")

_NATURAL_CAUSES: dict[ProgramFunction, Callable[[Setup], Sequence[Cause]]] = {}


def by_nature(causes: Callable[[Setup], Sequence[Cause]]) -> Callable[[Function], Function]:
    """A decorator that states the problems which a program has by itself, so that its truth lists them."""

    def decorate(program: Function) -> Function:
        _NATURAL_CAUSES[program] = causes
        return program

    return decorate


def natural_causes(setup: Setup) -> Sequence[Cause]:
    return _NATURAL_CAUSES.get(setup.program, lambda _: ())(setup)


def parse_cause(table: Mapping[str, Any], source: str) -> Cause:
    kind = as_word(str(table.get("kind", "")))
    if not kind:
        raise InputError(f"{source} has no kind. The choices are: {', '.join(CAUSES)}.")
    kind = known_name("cause", kind, {name.partition("/")[0] for name in CAUSES} | ({kind} & set(CAUSES)))
    variant = table.get("variant", table.get("resource"))
    variants = [name.partition("/")[2] for name in CAUSES if name.startswith(f"{kind}/")]
    if variants and variant is None and kind not in CAUSES:
        raise InputError(f"{source}: {kind} needs a resource or variant. The choices are: {', '.join(variants)}.")
    model = CAUSES.find(f"{kind}/{as_word(str(variant))}" if variants and variant else kind)
    return validate(model, {key: value for key, value in table.items() if key != "variant"}, source)


def parse_effect(table: Mapping[str, Any], source: str) -> Effect:
    return validate(EFFECTS.find(as_word(str(table.get("kind", "")))), table, source)
