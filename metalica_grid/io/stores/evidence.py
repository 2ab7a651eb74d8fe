"""The layout of evidence.zarr: each subset has nodes for its rules, chains, factors and design."""

from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from metalica_grid.core.arrays import Arrays, Ints, Names, renumbered
from metalica_grid.data.constraints import rows_by_rule
from metalica_grid.data.layers import EVENTS
from metalica_grid.data.schema import (
    CHAIN_ARRAYS,
    COUNT_ARRAYS,
    DIFFERENCE_ARRAYS,
    EVENT_ARRAYS,
    FACTOR_ARRAYS,
    KNOWLEDGE_ARRAYS,
    LINK_ARRAYS,
    Array,
    declared,
    labels,
)
from metalica_grid.io.stores.formats import format_attributes

_KEYS = ("lag", "source", "target")


class Tested(NamedTuple):
    """One subset's evidence. Variables are positions in the series."""

    links: Arrays  # LINK_ARRAYS, sorted by their lag, source and target
    chains: Arrays  # CHAIN_ARRAYS, but with rows of links, padded with -1, as `link`; or empty
    counts: dict[int, Mapping[str, Any]]  # COUNT_ARRAYS, by swap
    factors: Arrays  # FACTOR_ARRAYS; or empty


def evidence_tree(
    subsets: Mapping[str, Tested], names: Names, layer: Names, facts: Mapping[str, Any]
) -> xr.DataTree:
    attributes = {**facts, **format_attributes("evidence"), "omics": list(subsets)}
    variables = {"variable": names, "layer": ("variable", layer)}
    nodes = {"/": xr.Dataset(coords=variables, attrs=attributes)}
    for subset, (links, chains, counts, factors) in subsets.items():
        by_swap = pd.DataFrame.from_dict(counts, orient="index").astype(int)
        nodes[subset] = declared(COUNT_ARRAYS, dict(by_swap), swap=by_swap.index.astype(int))
        for (source, target, lag), rows in rows_by_rule(links, layer).items():
            nodes[f"{subset}/{source}-{target}-lag{lag}"] = _matrices(links, rows, names)
        if factors:
            nodes[f"{subset}/factors"] = declared(FACTOR_ARRAYS, factors)
        if chains:
            rows = chains["link"]
            ends = np.column_stack([links["source"][rows[:, 0]], links["target"][rows]])
            arrays = {name: chains[name] for name in chains.keys() - {"link"}}
            arrays["lag"] = np.where(rows < 0, -1, links["lag"][rows])
            arrays["node"] = np.where(np.column_stack([rows[:, 0], rows]) < 0, "", names[ends])
            nodes[f"{subset}/chains"] = declared(CHAIN_ARRAYS, arrays)
    return xr.DataTree.from_dict(nodes)


def events_node(effects: Arrays, names: Names, layer: Names) -> xr.Dataset:
    """Lay out every event against every target. A pair that is not among the `effects` has none."""
    events, targets = np.flatnonzero(layer == EVENTS), np.flatnonzero(layer != EVENTS)
    cells = np.searchsorted(events, effects["source"]), np.searchsorted(targets, effects["target"])
    arrays = {}
    for name, array in EVENT_ARRAYS.items():
        arrays[name] = np.full((len(events), len(targets)), array.no_answer)
        arrays[name][cells] = effects[name]
    return declared(EVENT_ARRAYS, arrays, event=names[events], target=names[targets])


def differences_node(differences: Arrays, names: Names, groups: Sequence[str]) -> xr.Dataset:
    ends = {end: names[differences[end]] for end in ("source", "target")}
    pairs = labels(f"{first} vs {second}" for first, second in combinations(groups, 2))
    return declared(DIFFERENCE_ARRAYS, differences | ends, group=labels(groups), groups=pairs)


def table_node(schema: Mapping[str, Array], table: pd.DataFrame) -> xr.Dataset:
    kinds = {
        name: object if one.no_answer == "" else type(one.no_answer) for name, one in schema.items()
    }
    return declared(schema, {name: table[name].to_numpy(kind) for name, kind in kinds.items()})


def _matrices(links: Arrays, rows: Ints, names: Names) -> xr.Dataset:
    (sources, row), (targets, column) = (renumbered(links[end][rows]) for end in _KEYS[1:])
    matrices, schema, cells = {}, LINK_ARRAYS | KNOWLEDGE_ARRAYS, row * len(targets) + column
    for name in (name for name in schema if name in links):
        blank = np.full(len(sources) * len(targets), schema[name].no_answer, links[name].dtype)
        blank[cells] = links[name][rows]
        matrices[name] = blank.reshape(len(sources), len(targets))
    coords = {"source": names[sources], "target": names[targets], "lag": int(links["lag"][rows[0]])}
    return declared(schema, matrices, **coords)


def read_tested(tree: Any, subset: str) -> Tested:
    """Undo `evidence_tree` for one subset."""
    node, place = tree[subset], pd.Index(tree["variable"].values).get_indexer
    variables, links = len(tree["variable"]), {key: np.empty(0, np.int32) for key in _KEYS}
    links |= {name: np.full(0, array.no_answer) for name, array in LINK_ARRAYS.items()}
    if rules := [own for own in node.children.values() if "lag" in own.coords]:
        cells = [
            position(
                own["lag"].item(),
                place(own["source"].values)[:, None],
                place(own["target"].values),
                variables,
            ).ravel()
            for own in rules
        ]
        listed = np.concatenate(cells)
        order = np.argsort(listed, kind="stable")
        ends = np.unravel_index(listed[order], (2, variables, variables))
        links = {
            key: own[ends[1] != ends[2]].astype(np.int32)
            for key, own in zip(_KEYS, ends, strict=True)
        }
        order = order[ends[1] != ends[2]]
        for name in rules[0].data_vars:
            # The copy keeps xarray from holding the matrices as well.
            matrices = (own[name].variable.copy(deep=False).values.ravel() for own in rules)
            links[name] = np.concatenate(list(matrices))[order]
    chains = {}
    if "chains" in node.children:
        chains = {name: node["chains"][name].values for name in node["chains"].data_vars}
        nodes, lag = chains.pop("node"), chains.pop("lag")
        nodes = place(nodes.ravel()).reshape(nodes.shape)
        steps = position(lag, nodes[:, :-1], nodes[:, 1:], variables)
        rows = np.searchsorted(
            position(links["lag"], links["source"], links["target"], variables), steps
        )
        chains["link"] = np.where(lag < 0, -1, rows)
    factors = {name: own.values for name, own in node.children.get("factors", {}).items()}
    counts = pd.DataFrame({name: node[name].values for name in node.data_vars}, node["swap"].values)
    return Tested(links, chains, counts.to_dict("index"), factors)


def position(lag: Any, source: Any, target: Any, variables: int) -> Any:
    """Give links' flat positions in a mask, by which they are sorted."""
    return (lag * variables + source) * variables + target
