"""Which of a table's rows or columns are features, and what they are called."""

import re
from collections import Counter
from collections.abc import Callable, Collection
from fnmatch import fnmatchcase

from metalica_grid.core.audit import Audit
from metalica_grid.core.errors import InputError, some, suggest
from metalica_grid.core.settings import LayerTable
from metalica_grid.io.abundances.layout import TableLayout
from metalica_grid.io.abundances.ranks import at_one_rank, is_lineage

# A name is no feature if it has one of these words, and no others but the fillers.
_BOOKKEEPING = frozenset(
    """
    unmapped unintegrated ungrouped unclassified unknown unassigned unidentified unannotated
    other others remainder total totals sum reads readcount depth size libsize otus numotus
    label class group age bmi sex gender well position run order injection barcode code plate batch
    id sample index number volume dilution assigned hits ambiguous multimapping feature tic nonchim
    """.split()  # noqa: SIM905
)
_FILLERS = frozenset(
    """
    grand read count counts num no n of bar library lib sequencing seq raw filtered mapped
    taxa species genera abundance factor years not area row column intensity
    """.split()  # noqa: SIM905
)
_CATCH_ALL = re.compile(r"-1|uniref\d+_unknown|__[a-z_]+", re.IGNORECASE)  # mOTUs, HUMAnN, HTSeq
_STRATUM = re.compile(r"\|([gs]__[^|]*|unclassified(\.t__[^|]*)?)$|\.g__.*\.s__")


def choose_features(
    layout: TableLayout,
    samples: list[int],
    table: LayerTable,
    layer: str,
    audit: Audit,
    sheet_columns: Collection[str],
    in_use: Collection[str],
) -> dict[int, str]:
    """Name the features by position. Whatever is left out is audited once, with its reason."""
    source = table.described(f"the {layer} table")
    names = {at: name for at, (name, _) in enumerate(layout.features)}
    _check_named(table, list(names.values()), layout.titles, source)
    audit.count(layer, len(names), "features are read")

    def leave_out(why: str, applies: Callable[[int, str], object]) -> None:
        gone = [at for at, name in names.items() if name not in table.keep and applies(at, name)]
        audit.name(layer, [names[at] or layout.features[at][1] for at in gone], why)
        if len(gone) == len(names):
            raise InputError(
                f"{source} holds only {some(names.values(), most=3)}, and those "
                f"{why.removesuffix(', and are left out')}. Give a table of real features' totals."
            )
        for at in gone:
            del names[at]

    if table.columns:
        why = "features are not among the layer's columns"
        leave_out(why, lambda _, name: not fits_any(name, table.columns))
    leave_out(
        "rows are one organism's part of a community total, and are left out",
        lambda _, name: _STRATUM.search(name) and not is_lineage(name),
    )

    def is_annotation(at: int, name: str) -> bool:
        unwanted = not name or name in table.ignore or name.lower() in in_use
        return unwanted or layout.is_text(at, samples)

    leave_out("annotations or unnamed features are left out", is_annotation)
    leave_out(
        "rows are totals, catch-alls or bookkeeping, and are left out",
        lambda _, name: name not in table.columns and _is_bookkeeping(name),
    )
    # Unless the sheet holds the whole layer.
    if not all(name.lower() in sheet_columns for name in names.values()):
        leave_out(
            "features are columns of the sheet too, and are left out",
            lambda _, name: name not in table.columns and name.lower() in sheet_columns,
        )
    ranked = at_one_rank(names, layout, samples, table.rank, source, layer, audit)
    return _told_apart(ranked, layout, source, layer, audit)


def fits_any(name: str, patterns: Collection[str]) -> bool:
    return name in patterns or any(fnmatchcase(name, pattern) for pattern in patterns)


def _check_named(table: LayerTable, names: list[str], titles: Collection[str], source: str) -> None:
    for name in table.ignore:
        if name not in names and name not in titles:
            raise InputError(f"{source} has no '{name}' to ignore. {suggest(name, names)}")
    for pattern in [*table.columns, *table.non_detects]:
        if not any(fits_any(name, [pattern]) for name in names):
            raise InputError(f"{source} has no feature like '{pattern}'. {suggest(pattern, names)}")


def _is_bookkeeping(name: str) -> bool:
    head = re.sub(r"^([A-Z]+|UniRef\w+):.*", r"\1", name)  # HUMAnN's "UNMAPPED: NO_NAME"
    plain = re.sub(r"\b[a-z]__|[(<][^()]*%\)?$", " ", head)
    words = set(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", plain).lower()))
    of_books = words & _BOOKKEEPING and words <= _BOOKKEEPING | _FILLERS
    return bool(_CATCH_ALL.fullmatch(head) or of_books)


def _told_apart(
    names: dict[int, str], layout: TableLayout, source: str, layer: str, audit: Audit
) -> dict[int, str]:
    """Give repeated names the annotation in which they differ, such as the ion mode."""
    uses = Counter(names.values())
    repeated = [at for at, name in names.items() if uses[name] > 1]
    for title, notes in layout.annotations.items() if repeated else ():
        longer = {at: f"{names[at]} ({notes[at]})" for at in repeated}
        if len(set(longer.values())) < len(longer):
            continue
        if 2 * len(repeated) > len(names):
            raise InputError(
                f"{source} splits most features by '{title}', as it does '{names[repeated[0]]}'. "
                "Give the unstratified table, or choose a column of distinct names with names."
            )
        audit.name(layer, longer.values(), f"repeated names are told apart by '{title}'")
        return names | longer
    return names
