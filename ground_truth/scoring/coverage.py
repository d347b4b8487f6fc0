"""What a detector claims to handle. It is judged on that alone."""

from collections.abc import Iterable
from typing import Any

from pydantic import ValidationInfo, field_validator

from tracetruth.data.finding import KINDS
from tracetruth.support.errors import unknown_name
from tracetruth.support.text import Settings, as_word

FIELDS = ("kind", "region", "resource", "ranks", "threads", "iterations", "between", "impact_s")
INPUTS = ("trace", "profile", "measurements", "series", "table", "pair")

_CHOICES = {"kinds": tuple(KINDS), "inputs": INPUTS, "fields": FIELDS}


class Coverage(Settings):
    """The kinds of cause, sorts of input and fields of a finding that a detector covers. None means all."""

    kinds: tuple[str, ...] | None = None
    inputs: tuple[str, ...] | None = None
    fields: tuple[str, ...] | None = None

    @field_validator("kinds", "inputs", "fields", mode="before")
    @classmethod
    def _known_names(cls, names: Any, info: ValidationInfo) -> Any:
        names = names.split(",") if isinstance(names, str) else names
        if not isinstance(names, Iterable):
            return names
        what = str(info.field_name)
        tidy = {as_word(str(name)) for name in names} - {""}
        for name in sorted(tidy.difference(_CHOICES[what])):
            raise unknown_name(what.removesuffix("s"), name, _CHOICES[what])
        return tuple(sorted(tidy))

    def has_kind(self, kind: str | None) -> bool:
        return self.kinds is None or kind is None or kind in self.kinds

    def has_field(self, name: str) -> bool:
        return self.fields is None or name in self.fields

    def has_input(self, name: str) -> bool:
        """Whether it can take this sort of data. A trace can be summed into a profile, or into series."""
        return (
            self.inputs is None
            or name in self.inputs
            or (name == "trace" and bool({"profile", "series"} & set(self.inputs)))
        )

    def __and__(self, other: "Coverage") -> "Coverage":
        """What both cover."""
        either_limited = self.inputs is not None or other.inputs is not None
        inputs = tuple(name for name in INPUTS if self.has_input(name) and other.has_input(name))
        return Coverage(
            kinds=_common(self.kinds, other.kinds),
            inputs=inputs if either_limited else None,
            fields=_common(self.fields, other.fields),
        )

    def __str__(self) -> str:
        limits = [f"{what}: {', '.join(names) or 'none'}" for what, names in self if names is not None]
        return "; ".join(limits) or "everything"


def _common(first: tuple[str, ...] | None, second: tuple[str, ...] | None) -> tuple[str, ...] | None:
    if first is None or second is None:
        return second if first is None else first
    return tuple(name for name in first if name in second)


EVERYTHING = Coverage()
