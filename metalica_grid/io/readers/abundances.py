"""One layer's table of abundances, joined to the sheet by sample ID."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from metalica_grid.core.arrays import Floats
from metalica_grid.core.audit import Audit
from metalica_grid.core.errors import InputError, some
from metalica_grid.core.settings import LayerTable
from metalica_grid.io.readers.features import choose_features, fits_any
from metalica_grid.io.readers.layouts import layout_of
from metalica_grid.io.readers.sample_names import SampleMatcher
from metalica_grid.io.readers.text import MOST_CELLS, too_large


@dataclass(frozen=True)
class Abundances:
    """Samples and features are sorted, so that their order in the file cannot matter."""

    samples: list[str]  # the sheet's IDs
    features: list[str]
    values: Floats  # (sample, feature), NaN where missing


def read_abundances(
    table: LayerTable,
    layer: str,
    ids: Collection[str],
    audit: Audit,
    *,
    sheet_columns: Collection[str] = (),
    in_use: Collection[str] = (),
    by_line: bool = False,
) -> Abundances:
    """Read the values of the samples that the sheet knows.

    `sheet_columns` are the sheet's titles in lower case, and `in_use` those that the study names.
    """
    source, match = table.described(f"the {layer} table"), SampleMatcher(ids, table.sample_names)
    layout = layout_of(table, layer, match, sheet_columns, by_line=by_line)
    names = [name for name, _ in layout.samples]
    matched = match(names)
    if not matched:
        raise InputError(
            f"{source} has none of the sheet's samples. It has {some(names, most=3)}, and the "
            f"sheet has {some(sorted(ids), most=3)}. Name the sheet's column with these IDs, "
            "with id."
        )
    strangers = [name for at, name in enumerate(names) if at not in matched]
    audit.name(layer, strangers, "samples or annotations are not in the sheet, and are left out")
    if respelled := [(names[at], one) for at, one in matched.items() if names[at] != one]:
        audit.count(layer, len(respelled), f"names match despite {_difference(*respelled[0])}")
    samples = _sorted_distinct(matched, layout.samples, source, "sample")

    chosen = choose_features(layout, samples, table, layer, audit, sheet_columns, in_use)
    features = _sorted_distinct(chosen, layout.features, source, "feature")
    if len(features) * len(samples) > MOST_CELLS:
        raise too_large(source)
    values = layout.read(samples, features)
    if table.values != "transformed" and (values < 0).any():
        row, column = np.argwhere(values < 0)[0]
        raise InputError(
            f"{layout.place(samples[row], features[column])}: {values[row, column]:g} is "
            f'negative. Correct it, or set values = "transformed" under [layers.{layer}].'
        )
    kept = [chosen[at] for at in features]
    if table.non_detects:
        low = np.isnan(values) & [fits_any(name, table.non_detects) for name in kept]
        audit.count(layer, low.sum(), "blank values count as not detected")
        values[low] = 0
    return Abundances([matched[at] for at in samples], kept, values)


def _difference(name: str, sample: str) -> str:
    """Say how a name differs from its ID without giving either, since a subject may withdraw."""
    before, found, after = name.partition(sample)
    if found and (before + after).strip("0"):
        return f"the form '{before}ID{after}'"
    return "leading zeros" if name.lstrip("0") == sample.lstrip("0") else "their spelling or case"


def _sorted_distinct(
    names: dict[int, str], labels: Sequence[tuple[str, str]], source: str, what: str
) -> list[int]:
    first: dict[str, int] = {}
    for at, name in sorted(names.items()):
        if first.setdefault(name, at) != at:
            (one, here), (other, there) = labels[first[name]], labels[at]
            remedy = (
                f"They are '{one}' and '{other}'. Keep one, or choose, as in "
                f'sample_names = "{one.replace(name, "*", 1)}".'
                if what == "sample" and one != other
                else "Keep one, give them different names, or choose another column with names."
            )
            raise InputError(f"{source}, {here} and {there} are both the {what} '{name}'. {remedy}")
    return [first[name] for name in sorted(first)]
