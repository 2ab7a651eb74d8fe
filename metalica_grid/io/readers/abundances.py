"""One layer's table of abundances, joined to the sheet by sample ID."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from metalica_grid.core.arrays import Floats
from metalica_grid.core.audit import Audit
from metalica_grid.core.errors import InputError, some, suggest
from metalica_grid.core.settings import LayerTable
from metalica_grid.io.readers import biom
from metalica_grid.io.readers.cells import Cells, read_cells
from metalica_grid.io.readers.orientation import Matcher, id_columns, matches, orientation
from metalica_grid.io.readers.profilers import measured_features, sample_matcher
from metalica_grid.io.readers.text import is_missing, is_number, parse_numbers

MOST_CELLS = 50_000_000


@dataclass(frozen=True)
class Abundances:
    """Samples and features are sorted, so that their order in the file cannot matter."""

    samples: list[str]  # the sheet's IDs
    features: list[str]
    values: Floats  # (sample, feature), NaN where missing


@dataclass(frozen=True)
class _Layout:
    """A table's labels, each with its place in the file, and a way to read chosen values."""

    samples: Sequence[tuple[str, str]]
    features: Sequence[tuple[str, str]]
    is_text: Callable[[int, list[int]], bool]  # whether a feature has only text for these samples
    read: Callable[[list[int], list[int]], Floats]
    place: Callable[[int, int], str]


def open_table(table: LayerTable, layer: str) -> Any:
    """Read a layer's file, before it is known which of its labels are samples."""
    if isinstance(table.file, Path) and table.file.name.lower().endswith(biom.SUFFIXES):
        return biom.read_biom(table.file)
    return read_cells(table.file, table.described(f"the {layer} table"), worksheet=table.worksheet)


def count_matches(opened: Any, ids: Collection[str]) -> int:
    """Count the sheet's IDs that a table has as samples, in rows or in columns."""
    match = sample_matcher(ids)
    if isinstance(opened, Cells):
        return max(matches(opened.header.cells, match), *id_columns(opened, match).values())
    return matches(list(map(str, opened.ids())), match)


def read_abundances(
    table: LayerTable,
    layer: str,
    ids: Collection[str],
    audit: Audit,
    not_features: Collection[str] = (),
) -> Abundances:
    """Read the values of the samples that the sheet knows. `not_features` is in lower case."""
    source, match = table.described(f"the {layer} table"), sample_matcher(ids)
    opened = open_table(table, layer)
    layout = (
        _cells_layout(opened, match, table)
        if isinstance(opened, Cells)
        else _biom_layout(opened, source)
    )
    matched = {at: found for at, (name, _) in enumerate(layout.samples) if (found := match(name))}
    if not matched:
        theirs = some((name for name, _ in layout.samples), most=3)
        raise InputError(
            f"{source} has none of the sheet's samples. It has {theirs}, and the sheet has "
            f"{some(sorted(ids), most=3)}. Name the sheet's column with these IDs in "
            f"[layers.{layer}] id."
        )
    strangers = [name for at, (name, _) in enumerate(layout.samples) if at not in matched]
    audit.name(layer, strangers, "samples or annotations are not in the sheet, and are left out")
    samples = _sorted_distinct(matched, layout.samples, source, "sample")

    names = [name for name, _ in layout.features]
    for name in table.ignore:
        if name not in names:
            raise InputError(f"{source} has no '{name}' to ignore. {suggest(name, names)}")
    chosen = measured_features(names, table.rank, source, layer, audit)
    notes = {
        at
        for at in chosen
        if not names[at]
        or names[at] in table.ignore
        or names[at].lower() in not_features
        or layout.is_text(at, samples)
    }
    audit.name(
        layer,
        [names[at] or layout.features[at][1] for at in notes],
        "annotations or unnamed features are left out",
    )
    chosen = {at: name for at, name in chosen.items() if at not in notes}
    features = _sorted_distinct(chosen, layout.features, source, "feature")
    if not features or len(features) * len(samples) > MOST_CELLS:
        raise InputError(
            f"{source} has {len(features):,} features with numbers, for {len(samples):,} samples. "
            f"Give at least one, and no more than {MOST_CELLS:,} values in all."
        )

    values = layout.read(samples, features)
    if table.values != "transformed" and (values < 0).any():
        row, column = np.argwhere(values < 0)[0]
        raise InputError(
            f"{layout.place(samples[row], features[column])}: {values[row, column]:g} is "
            f'negative. Correct it, or set values = "transformed" under [layers.{layer}].'
        )
    return Abundances([matched[at] for at in samples], [chosen[at] for at in features], values)


def _sorted_distinct(
    names: dict[int, str], labels: Sequence[tuple[str, str]], source: str, what: str
) -> list[int]:
    first: dict[str, int] = {}
    for at, name in names.items():
        if first.setdefault(name, at) != at:
            raise InputError(
                f"{source}, {labels[first[name]][1]} and {labels[at][1]} are both the {what} "
                f"'{name}'. Keep one, or give them different names."
            )
    return [first[name] for name in sorted(first)]


def _biom_layout(table: Any, source: str) -> _Layout:
    samples, features = (list(map(str, table.ids(axis))) for axis in ("sample", "observation"))
    return _Layout(
        [(name, f"sample {at + 1}") for at, name in enumerate(samples)],
        [(name, f"observation {at + 1}") for at, name in enumerate(features)],
        is_text=lambda *_: False,
        read=lambda rows, columns: (
            table.matrix_data.tocsr()[columns][:, rows].T.toarray().astype(float)
        ),
        place=lambda row, column: (
            f"{source}, sample '{samples[row]}', feature '{features[column]}'"
        ),
    )


def _cells_layout(cells: Cells, match: Matcher, table: LayerTable) -> _Layout:
    header, rows = cells.header.cells, cells.rows
    in_rows, label_column = orientation(cells, match, table)
    columns = [column for column in range(len(header)) if column != label_column]
    down = [(row.cells[label_column], f"line {row.line}") for row in rows]
    across = [(header[column], f"column {column + 1}") for column in columns]

    def at(sample: int, feature: int) -> tuple[int, int]:
        return (sample, columns[feature]) if in_rows else (feature, columns[sample])

    def texts(sample_list: list[int], feature: int) -> Iterator[str]:
        return (rows[r].cells[c] for r, c in (at(sample, feature) for sample in sample_list))

    def is_text(feature: int, samples: list[int]) -> bool:
        if any(is_number(text) or text.startswith("<") for text in texts(samples, feature)):
            return False
        return not all(map(is_missing, texts(samples, feature)))

    def read(samples: list[int], features: list[int]) -> Floats:
        lines, others = (samples, features) if in_rows else (features, samples)
        wanted = [columns[one] for one in others]
        block = [[rows[line].cells[column] for column in wanted] for line in lines]
        values = parse_numbers(block, lambda row, column: cells.place(lines[row], wanted[column]))
        return values if in_rows else np.ascontiguousarray(values.T)

    samples, features = (down, across) if in_rows else (across, down)
    return _Layout(samples, features, is_text, read, lambda s, f: cells.place(*at(s, f)))
