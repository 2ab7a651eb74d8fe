"""Variables' names: matching them across tables, and shortening them for display."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property
from unicodedata import normalize
from zlib import crc32

_RANK = re.compile(r"^[a-z]__", re.IGNORECASE)  # also the authors' prefixes for layers
_PRIMES = str.maketrans({"\u2032": "'", "\u2019": "'", '"': "''"})
_HMDB = re.compile(r"hmdb0*(\d+)")
_LAYER = re.compile(r"^\w+:(?=\S)")
_ANY_RANK = re.compile(r"^([a-z]|sk|D_\d+)?__", re.IGNORECASE)
_ROOT = re.compile(r"Archaea|Bacteria|Eukaryota|Fungi|Root|Viruses", re.IGNORECASE)
_NO_NAME = re.compile(r"[a-z]|(NA|Other|Unknown|Unclassified|Unassigned)$")
LONGEST_LABEL = 120  # only such names as a whole ASV's sequence are longer


class Finder:
    """Finds variables by name, whatever its case, separators, lineage or HMDB version."""

    def __init__(self, names: Sequence[str], *labels: Mapping[str, str]) -> None:
        self._exact = {name: at for at, name in enumerate(names)}
        self._names, self._labels = names, labels

    @cached_property
    def _spellings(self) -> tuple[dict[str, list[int]], dict[str, list[int]]]:
        """By their keys: the whole ones, and their parts. An exact name needs neither."""
        whole, short = defaultdict(list), defaultdict(list)
        for at, name in enumerate(self._names):
            for spelling in {name, *(one.get(name, name) for one in self._labels)}:
                whole[name_key(spelling)].append(at)
                for part in _parts(spelling):
                    short[name_key(part)].append(at)
        return whole, short

    def __call__(self, name: str) -> list[int]:
        """List the positions of the variables that go by this name. An exact one wins."""
        if name in self._exact:
            return [self._exact[name]]
        if key := name_key(name):
            whole, short = self._spellings
            for table, asked in ((whole, key), (short, key), (whole, name_key(last_rank(name)))):
                if asked in table:
                    return sorted(set(table[asked]))
        return []


def name_key(name: str) -> str:
    """Drop separators, but none that tells 2.7.1.11 from 2.7.11.1, (+) from (-), or 3' from 3."""
    plain = _RANK.sub("", normalize("NFKC", name).strip()).casefold()
    plain = re.sub(
        r"(?:(?<=\d)|(?<=\b[no]))'+", lambda k: "prime" * len(k[0]), plain.translate(_PRIMES)
    )
    plain = re.sub(r"\([-−–]\)", "minus", plain.replace("(+)", "plus"))
    plain = re.sub(r"(?<!\d) | (?!\d)", "", re.sub(r"[\W_]+", " ", plain))
    return _HMDB.sub(r"hmdb\1", plain)


def _parts(name: str) -> set[str]:
    """A lineage's last rank, and the ID and the description of `PWY-5173: superpathway ...`."""
    return {last_rank(name), _LAYER.sub("", name), *name.split(": ", 1)}


def last_rank(name: str) -> str:
    ranks = [rank.strip() for rank in re.split(r"[|;]", name)]
    named = [rank for rank in ranks if _RANK.sub("", rank)]
    return named[-1] if named and all(map(_RANK.match, filter(None, ranks))) else name


def labels_for(names: Sequence[str], table: Mapping[str, str]) -> dict[str, str]:
    """Give each variable the label of its ID in a table. The very same spelling wins."""
    find = Finder(names)
    near = {names[at]: table[key] for key in sorted(table) for at in find(key)}
    return near | {name: table[name] for name in names if name in table}


def readable(names: Sequence[str], labels: Mapping[str, str]) -> list[str]:
    """Give each variable its label, or else the shortest end of its name that tells it apart."""
    choices = [
        [labels[name], f"{labels[name]} ({name})"] if labels.get(name) else _endings(name)
        for name in names
    ]
    uses = Counter(one for own in choices for one in own)
    return [
        _shortened(next((one for one in own if one and uses[one] == 1), name))
        for name, own in zip(names, choices, strict=True)
    ]


def _shortened(label: str) -> str:
    """The checksum tells apart sequences that differ only in the middle."""
    if len(label) <= LONGEST_LABEL:
        return label
    return f"{label[:30]}…{label[-15:]} ({crc32(label.encode()):08x})"


def _endings(name: str) -> list[str]:
    """List a lineage's last rank, its last two, and so on. Any other name is its own last rank."""
    ranks = [rank.strip() for rank in re.split(r"[|;]", name) if rank.strip()]
    if not ranks or not (_ROOT.match(ranks[0]) or all(map(_ANY_RANK.match, ranks))):
        ranks = [name]
    words = [" ".join(_ANY_RANK.sub("", rank).replace("_", " ").split()) for rank in ranks]
    words = list(filter(None, words))
    # An epithet, or a word such as "uncultured", means nothing without the rank above it.
    starts = [at for at, word in enumerate(words) if not at or not _NO_NAME.match(word)]
    return [" ".join(words[at:]) for at in reversed(starts)]
