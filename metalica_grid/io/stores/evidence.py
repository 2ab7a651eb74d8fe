"""The layout of evidence.zarr: a node for each subset, with a child for each rule of its links."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from functools import wraps
from typing import Any, TypeVar

import numpy as np
import pandas as pd
import xarray as xr

from metalica_grid.core.arrays import Arrays, Ints, renumbered
from metalica_grid.core.schema import Schema, declared, unanswered
from metalica_grid.data.constraints import position, rows_by_rule
from metalica_grid.data.layers import Variables, richest

_KEYS = ("lag", "source", "target")
Read = TypeVar("Read")


class Evidence:
    """The stored answers of every question but the networks."""

    def __init__(self, tree: Any, of_links: Schema) -> None:
        """Arrays `of_links` that the tree lacks are read as having no answer."""
        self.tree, self.facts, self._of_links = tree, tree.attrs, of_links
        self.variables, self.subsets = Variables.stored_in(tree), tuple(tree.attrs["omics"])
        self.richest = richest(self.subsets)
        self._read: dict[Hashable, Any] = {}

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_read": {}}

    def links(self, subset: str) -> Arrays:
        """Give a subset's links, sorted by lag, source and target. Their ends are positions."""
        return _links(self, subset)

    def links_have(self, array: str) -> bool:
        return any(array in node and "lag" in node.coords for node in self.tree.subtree)

    def rows(self, subset: str, lag: Ints, source: Ints, target: Ints) -> Ints:
        """Find some links among a subset's. One that is not allowed is at -1."""
        flat, wanted = _positions(self, subset), position(lag, source, target, len(self.variables))
        rows = np.searchsorted(flat[:-1], wanted)
        return np.where(flat[rows] == wanted, rows, -1)

    def node(self, path: str) -> xr.Dataset | None:
        if f"/{path}" not in self.tree.groups:
            return None
        node = self.tree[path].to_dataset(inherit=False)
        text = {name: own for name, own in node.variables.items() if own.dtype.kind == "T"}
        return node.assign({name: own.astype(object) for name, own in text.items()})  # as in memory

    def arrays(self, path: str) -> Arrays:
        return {str(name): own.values for name, own in (self.node(path) or {}).items()}

    def table(self, path: str, columns: Iterable[str]) -> pd.DataFrame:
        """Read a node whose arrays are columns. There are no rows if it is absent."""
        arrays = self.arrays(path)
        return pd.DataFrame({key: arrays.get(key, []) for key in columns})


def read_once(read: Callable[..., Read]) -> Callable[..., Read]:
    """Keep what a function makes of some evidence for as long as that is open."""

    @wraps(read)
    def kept(evidence: Evidence, *arguments: Hashable) -> Any:
        if (key := (read, *arguments)) not in evidence._read:
            evidence._read[key] = read(evidence, *arguments)
        return evidence._read[key]

    return kept


def rule_nodes(
    subset: str, links: Arrays, ends: Variables, schema: Schema
) -> Iterator[tuple[str, xr.Dataset]]:
    """Lay links out as matrices over their sources and targets."""
    for rule, rows in rows_by_rule(links, ends.layer).items():
        (sources, row), (targets, column) = (renumbered(links[end][rows]) for end in _KEYS[1:])
        matrices, cells = {}, row * len(targets) + column
        for name in (name for name in schema if name in links):
            blank = np.full(len(sources) * len(targets), schema[name].no_answer, links[name].dtype)
            blank[cells] = links[name][rows]
            matrices[name] = blank.reshape(len(sources), len(targets))
        coords = {"source": ends.names[sources], "target": ends.names[targets], "lag": rule.lag}
        yield "{}/{}-{}-lag{}".format(subset, *rule), declared(schema, matrices, **coords)


@read_once
def _links(evidence: Evidence, subset: str) -> Arrays:
    """Undo `rule_nodes`."""
    rules = [own for own in evidence.tree[subset].children.values() if "lag" in own.coords]
    places, size = evidence.variables.places, len(evidence.variables)
    flat = np.empty(0, dtype=np.int64)
    for own in rules:
        source, target = places(own["source"].values)[:, None], places(own["target"].values)
        flat = np.append(flat, position(own["lag"].item(), source, target, size))
    order = np.argsort(flat, kind="stable")
    ends = np.unravel_index(flat[order], (2, size, size))
    apart = ends[1] != ends[2]
    links = {key: own[apart].astype(np.int32) for key, own in zip(_KEYS, ends, strict=True)}
    order = order[apart]
    for name in rules[0].data_vars if rules else ():
        # The copy keeps xarray from holding the matrices as well.
        matrices = (own[name].variable.copy(deep=False).values.ravel() for own in rules)
        links[name] = np.concatenate(list(matrices))[order]
    lacking = {name: array for name, array in evidence._of_links.items() if name not in links}
    return links | unanswered(lacking, len(order))


@read_once
def _positions(evidence: Evidence, subset: str) -> Ints:
    """They end in -1, for whatever lies past the last."""
    links, size = evidence.links(subset), len(evidence.variables)
    return np.append(position(links["lag"], links["source"], links["target"], size), np.int32(-1))
