"""The record of what became of every sample, subject and feature."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import NamedTuple

from metalica_grid.core.errors import some

_NOUN = re.compile(
    r"^((?:\w+ )??(?:sample|subject|visit|feature|variable|name|row|value|gap|pair|layer|link|kind"
    r"|unit|covariate|column))s\b(?!')"
)
_VERB = re.compile(
    r"\b(are|have|follow|lack|give|get|match|lie|count|align|adjust|join|make|change)\b"
)
_IRREGULAR = {"are": "is", "have": "has", "match": "matches"}


class Entry(NamedTuple):
    scope: str  # "sheet", a layer or an alignment
    number: float
    what: str
    names: list[str]

    @property
    def drops_features(self) -> bool:
        return self.what.startswith("features") and self.what.endswith("left out")

    @property
    def words(self) -> str:
        """`what` is kept in the plural, so that runs can be compared by it."""
        if self.number != 1 or not _NOUN.match(self.what):
            return self.what
        words = _NOUN.sub(r"\1", self.what.replace(" or annotations", " or annotation"))
        return _VERB.sub(lambda verb: _IRREGULAR.get(verb[0], f"{verb[0]}s"), words)

    def __str__(self) -> str:
        counted = f"{self.scope}: {self.number:,.10g} {self.words}"
        names = [_shortened(name) for name in self.names]
        examples = some(names, most=5 if sum(map(len, names[:5])) <= 80 else 2)
        return f"{counted} ({examples})" if examples else counted


@dataclass
class Audit:
    entries: list[Entry] = field(default_factory=list)

    def count(self, scope: str, number: float, what: str) -> None:
        self.entries.append(Entry(scope, float(number), what, []))

    def name(self, scope: str, names: Collection[str], what: str) -> None:
        """Record those to which something happened, if there are any."""
        if len(names):
            self.entries.append(Entry(scope, len(names), what, sorted(map(str, names))))


def _shortened(name: str) -> str:
    return name if len(name) <= 40 else f"...{name[-37:]}"
