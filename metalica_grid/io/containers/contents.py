"""What any container holds: data on its samples, and tables of abundances."""

from typing import Any, NamedTuple

import pandas as pd

from metalica_grid.core.errors import InputError, some
from metalica_grid.core.settings import LayerTable
from metalica_grid.data.layers import layer_named

MAIN = ""


class Assay(NamedTuple):
    samples: list[str]
    features: list[str]
    values: Any  # (sample, feature), dense or sparse
    taxonomy: pd.DataFrame  # or whatever else describes the features, in their order


class Container(NamedTuple):
    sheet: pd.DataFrame
    parts: dict[str, dict[str, Assay]]  # by modality or alternative experiment, and then by name

    def assay(self, table: LayerTable, layer: str) -> Assay:
        """Find the one that a layer names, or else the counts of the part that is named like it."""
        named = {
            "/".join(filter(None, [part, name])): (part, name)
            for part, assays in self.parts.items()
            for name in assays
        }
        own = [one for one in self.parts if one and layer_named(one) == layer]
        own = own or [
            one for one in self.parts if len(self.parts) == 1 or (one, layer) == (MAIN, "taxa")
        ]
        if table.assay in self.parts:
            own = [str(table.assay)]
        elif table.assay:
            own = []
        for part, name in [named[table.assay]] if table.assay in named else ():
            return self.parts[part][name]
        for assays in (self.parts[one] for one in own[:1]):
            for name in ("counts", "X", *(assays if len(assays) == 1 else ())):
                if name in assays:
                    return assays[name]
        line = table.setting('assay = "NAME"')
        raise InputError(
            f"{table.described('The container')}: say which table holds the {layer}, with {line}: "
            f"{some(named, most=20)}."
        )
