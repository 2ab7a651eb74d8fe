"""Finding the sheet's samples among a table's names, which tools decorate."""

import re
from collections import Counter
from collections.abc import Collection, Sequence

from metalica_grid.io.tables.numbers import is_number
from metalica_grid.io.tables.text import is_missing

_SUFFIX = re.compile(
    r"[-_.](abundance|coverage|rpks?|cpm|relab|taxonomic|profiled?|bugs_list|metaphlan\d?|"
    r"humann\d?|kneaddata|bracken|pathabundance|genefamilies|fastq|fq|gz|tsv|txt)$",
    re.IGNORECASE,
)
# Of a sample's several columns: Bracken's counts, Kraken's whole clades, and peak areas.
_MAIN_COLUMNS = frozenset({"num", "all", "area"})

Words = tuple[str, ...]


class SampleMatcher:
    """Gives the sheet's ID for each position that has one. An ID may be claimed twice."""

    def __init__(self, ids: Collection[str], pattern: str | None = None) -> None:
        self.ids = {sample for sample in ids if not is_missing(sample)}
        self._before, _, self._after = (pattern or "*").partition("*")
        dotted = {one: re.sub(r"[^\w.]", ".", one) for one in self.ids}
        as_r_writes = {one: re.sub(r"^(?=\d)", "X", text) for one, text in dotted.items()}
        uses = Counter(as_r_writes.values())
        self._known = {name: one for one, name in as_r_writes.items() if uses[name] == 1}
        self._known |= {one: one for one in self.ids}
        words = {one: _words(one) for one in self.ids}
        alike = Counter(words.values())
        self._by_words = {own: one for one, own in words.items() if own and alike[own] == 1}
        self._lengths = sorted(set(map(len, self._by_words)), reverse=True)

    def __call__(self, names: Sequence[str]) -> dict[int, str]:
        named = {
            at: name.removeprefix(self._before).removesuffix(self._after)
            for at, name in enumerate(names)
            if name.startswith(self._before) and name.endswith(self._after)
        }
        found = {at: sample for at, name in named.items() if (sample := self._plain(name))}
        taken = set(found.values())
        rest = {at: _words(name) for at, name in named.items() if at not in found}
        by_words = {at: self._by_words.get(words) for at, words in rest.items()}
        found |= {at: sample for at, sample in by_words.items() if sample and sample not in taken}
        left = {at: name for at, name in named.items() if at not in found and not is_number(name)}
        paths = {at: re.split(r"[/\\]", name) for at, name in left.items()}
        ends = {at: _words(path[-1]) if path[1:] else rest[at] for at, path in paths.items()}
        decorated = self._decorated(ends)
        # Among plain names, "S1_blank" is some other sample. Only a common habit is a tool's.
        if len(set(decorated.values())) > len(set(found.values())):
            taken = set(found.values())
            found |= {at: sample for at, sample in decorated.items() if sample not in taken}
        return found

    def exactly(self, name: str) -> str | None:
        """Find the ID that a name spells, with nothing added."""
        return self._known.get(name) or self._by_words.get(_words(name))

    def count(self, names: Sequence[str]) -> int:
        return len(set(self(names).values()))

    def _plain(self, name: str) -> str | None:
        while name not in self._known and (shorter := _SUFFIX.sub("", name)) != name:
            name = shorter
        return self._known.get(name)

    def _decorated(self, names: dict[int, Words]) -> dict[int, str]:
        held = {at: parts for at, words in names.items() if (parts := self._within(words))}
        habits = Counter(decoration for _, decoration in held.values())
        claims = Counter(sample for sample, _ in held.values())
        commonest = max(habits.values(), default=0)
        # In 01_4.mzML, either number may be the injection's.
        numbered = (at for at, (one, _) in held.items() if one.isdigit())
        seconds = {self._by_words.get(names[at][1:2]) for at in numbered}
        if commonest < max(2, len(claims) / 2) or len(seconds - {None}) > max(1, len(claims) / 2):
            return {}
        main = {sample for sample, words in held.values() if not _MAIN_COLUMNS.isdisjoint(words)}
        return {
            at: sample
            for at, (sample, words) in held.items()
            if habits[words] >= max(2, commonest / 4)
            and (claims[sample] == 1 or sample not in main or not _MAIN_COLUMNS.isdisjoint(words))
        }

    def _within(self, words: Words) -> tuple[str, Words] | None:
        """Find the first ID in a name, and the words around it. Counters after it may vary."""
        for start in range(len(words)):
            for length in self._lengths:
                sample = self._by_words.get(words[start : start + length])
                # ASV_12 is not sample 12.
                if sample and not (start and sample.isdigit()):
                    after = (re.sub(r"\d+", "", word) for word in words[start + length :])
                    return sample, (*words[:start], "", *after)
        return None


def _words(name: str) -> Words:
    """Split a name, whatever its letter case, separators and leading zeros. Signs count.

    Letters and digits are words of their own, so that JH-001 is JH001.
    """
    unpadded = re.sub(r"(?<!\d)0+(?=\d)", "", name.casefold())
    return tuple(re.findall(r"(?<=[_. ])-(?=\d)|[^\W\d_]+|\d+|[+-]$", unpadded))
