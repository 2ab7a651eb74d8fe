"""Finding a study's variables under the names that tables of knowledge use.

Every rule is one of spelling or nomenclature. Names that are merely alike never match.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache

from metalica_grid.core.names import last_rank, name_key

# How two names can match, surest first.
HOW = NAME, ID, SYNONYM, CHEMISTRY, MIXTURE, GENUS = (
    "by name",
    "by an ID within a name",
    "by a synonym",
    "as the same compound",
    "as part of a mixture",
    "only by genus",
)

_ID = re.compile(
    r"(?<![A-Za-z0-9])([KCR]\d{5}|HMDB\d+|(?:CHEBI|RHEA)[:_]\d+|UniRef\d+_[A-Z0-9]+)(?![0-9A-Za-z])"
    r"|^([A-Z0-9.+-]*RXN[A-Z0-9.+-]*)(?=:|$)"  # MetaCyc's reactions
    r"|(?<![\w.])(?:X|EC[:_. ]?)?(\d\.\d+\.\d+\.n?\d+)(?!\.?\d)"
    r"|EC_(\d_\d+_\d+_\d+)(?!\d)"
)
_PLATFORM = re.compile(
    r"^(\w{2,}__|\w+_[Mm]etabolites_|(?!([ACGU][DMT]P|[DN]AD|DL)_)[A-Z]{2,}_)(?=.)"
)
_STEREO = re.compile(r"^(?:(DL|[DL])[-_ ]|[(\[]([RS])[)\]]-)")
_BRACKETED = re.compile(r"(.*\S) \(([^()]*)\)$")
_is_an_isomers = re.compile(
    r"(\d*[EZRSDL]|cis|trans|alpha|beta|gamma|[αβγ]|n-\d|[,/ -]| or )+"
).fullmatch
_HANDS = {
    "S": "L",
    "R": "D",
    "DL": "",
}  # as they are for lactate, malate and the like, but not cysteine
_SYSTEMATIC = {
    "methanoate": "formate",
    "ethanoate": "acetate",
    "propanoate": "propionate",
    "butanoate": "butyrate",
    "pentanoate": "valerate",
    "hexanoate": "caproate",
    "octanoate": "caprylate",
    "2methylpropionate": "isobutyrate",
    "3methylbutyrate": "isovalerate",
}
_TAXON = re.compile(
    r"\[?([A-Z][a-z]+)\]?(?:_[A-Z]+\b|_[A-Z]+(?=[_ ]))?(?:[_ .]+([a-z]+)(?![a-z]*\d))?"
)
_NO_EPITHET = frozenset({"sp", "spp", "unclassified", "uncultured", "group", "sensu"})

Key = tuple[str, ...]


class Matcher:
    """Gives the variables that a name stands for, each with the surest way in which it does."""

    def __init__(
        self,
        names: Sequence[str],
        layers: Sequence[str],
        labels: Mapping[str, str],
        synonyms: Iterable[tuple[str, str]] = (),
    ) -> None:
        self._index: dict[Key, dict[int, str]] = defaultdict(dict)
        self._synonyms: dict[str, set[str]] = defaultdict(set)
        for first, second in synonyms:
            self._synonyms[name_key(first)].add(second)
            self._synonyms[name_key(second)].add(first)
        for at, (name, layer) in enumerate(zip(names, layers, strict=True)):
            for spelling in {name.removeprefix(f"{layer}:"), labels.get(name, name)}:
                for key, how in _keys_of_variable(spelling, layer):
                    self._index[key].setdefault(at, how)
        self.find = cache(self._find)

    def _find(self, name: str) -> dict[int, str]:
        found: dict[int, str] = {}
        keys = [*_keys_of_entry(name), *self._through_synonyms(name)]
        for key, how in keys:
            for at, own in self._index.get(key, {}).items():
                weaker = max(how, own, key=HOW.index)
                found[at] = min(weaker, found.get(at, weaker), key=HOW.index)
        return found

    def _through_synonyms(self, name: str) -> Iterator[tuple[Key, str]]:
        """A synonym of a genus serves each of its species."""
        others = set(self._synonyms.get(name_key(last_rank(name)), ()))
        genus, epithet = _binomial(name)
        others |= {f"{one} {epithet}" for one in self._synonyms.get(genus.lower(), ()) if epithet}
        for other in others:
            yield from (
                (key, max(how, SYNONYM, key=HOW.index)) for key, how in _keys_of_entry(other)
            )


def ids_in(name: str) -> list[str]:
    """List the KO, EC, reaction and compound IDs within a name, each spelled in one way."""
    return [name_key("".join(groups)) for groups in _ID.findall(name)]


def _keys_of_variable(name: str, layer: str) -> Iterator[tuple[Key, str]]:
    for spelling in (name, last_rank(name), *name.split(": ", 1)):
        yield ("name", name_key(spelling)), NAME
    yield from ((("id", one), ID) for one in ids_in(name))
    if layer == "taxa":
        genus, epithet = _binomial(name)
        if genus:
            yield ("species", genus, epithet) if epithet else ("genus", genus), NAME
            yield ("of genus", genus), NAME if not epithet else GENUS
    elif layer == "genes":
        words = _words(re.sub(r"^X(?=\d)", "", name))  # as R writes a name that starts with a digit
        yield from ((("pathway", *words[:size]), ID) for size in range(2, min(len(words), 8) + 1))
    else:
        whole = _PLATFORM.sub("", name)
        found = _BRACKETED.fullmatch(whole)  # a remark, such as the ion mode, or else which isomer
        parts = (found[1] if found and not _is_an_isomers(found[2]) else whole).split("/")
        for part in parts:
            stereo, compound = _compound(part)
            how = MIXTURE if len(parts) > 1 else CHEMISTRY
            yield from ((("compound", compound, one), how) for one in (stereo, "any"))


def _keys_of_entry(name: str) -> Iterator[tuple[Key, str]]:
    yield from ((("name", name_key(one)), NAME) for one in (name, last_rank(name)) if name_key(one))
    yield from ((("id", one), ID) for one in ids_in(name))
    genus, epithet = _binomial(name)
    if epithet:
        yield ("species", genus, epithet), NAME
        yield ("genus", genus), GENUS
    elif genus:
        is_plain = name_key(last_rank(name)) == genus.lower()
        yield ("of genus", genus) if is_plain else ("genus", genus), NAME if is_plain else GENUS
    pathway, _, description = name.partition(": ")
    if re.fullmatch(r"[A-Z0-9+-]{3,}", pathway):
        # GLYCOLYSIS also starts other IDs, so it needs its description's first word.
        more = [] if "PWY" in pathway else _words(description)[:1]
        if "PWY" in pathway or more:
            yield ("pathway", *_words(pathway), *more), ID
    # Brackets may hold other spellings, as in "L-Lactate ([S]-Lactate, Lactate)", but also other
    # compounds, as in "Sulfate (Sulfite)". An abbreviation is taken for the same.
    main, others = found.groups() if (found := _BRACKETED.fullmatch(name)) else (name, "")
    main, others = (name, "") if _is_an_isomers(others) else (main, others)
    for spelling in filter(None, [main, *others.split(", ")]):
        stereo, compound = _compound(spelling)
        if compound != _compound(main)[1] and not re.fullmatch("[A-Z]{3,}", spelling):
            continue
        forms = (stereo, "") if stereo else ("any",)
        yield from ((("compound", compound, one), CHEMISTRY) for one in forms)


def _words(name: str) -> list[str]:
    return re.findall(r"[a-z0-9]+", name.lower())


def _binomial(name: str) -> tuple[str, str]:
    """Give a taxon's genus and epithet, without its strain or the letters that GTDB adds."""
    short = last_rank(name)
    if re.match(r"[^gst]__", short):
        return "", ""
    # Greengenes gives a species without its genus.
    genus = re.search(r"g__([^;|]+)[;|] ?s__[a-z]", name)
    short = (f"{genus[1]} " if genus else "") + re.sub(r"^([a-z]__)?(Candidatus[_ ])?", "", short)
    if not (found := _TAXON.match(short)) or found[2] == "bacterium":  # which follows a family
        return "", ""
    return found[1], "" if found[2] in (None, *_NO_EPITHET) else found[2]


def _compound(name: str) -> tuple[str, str]:
    """Give a compound's handedness, if it has one, and one name for its acid and its salt."""
    marked = _STEREO.match(name.strip())
    key = name_key(name.strip()[marked.end() if marked else 0 :]).replace("icacid", "ate")
    for systematic, usual in _SYSTEMATIC.items():
        key = re.sub(rf"(?<!m){systematic}$", usual, key)
    hand = (marked[1] or marked[2]) if marked else ""
    hand = {"R": "S", "S": "R"}.get(hand, hand) if key in ("cysteine", "cystine") else hand
    return _HANDS.get(hand, hand), key
