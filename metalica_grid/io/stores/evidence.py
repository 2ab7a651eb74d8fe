"""The layout of evidence.zarr: a node for each subset, with a child for each rule of its links."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from functools import wraps
from typing import Any, TypeVar

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from metalica_grid.core.arrays import Arrays, Bools, Floats, Ints, in_chunks, renumbered, taken
from metalica_grid.core.schema import Schema, declared, unanswered
from metalica_grid.data.constraints import ends_at, position, rows_by_rule
from metalica_grid.data.layers import Variables, richest

_FEW_VARIABLES = 20
_NOISE_BITS = 16  # of a number's 52, which leaves five significant digits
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

    def links(self, subset: str, of: Ints | None = None) -> Arrays:
        """Give a subset's links, sorted by lag, source and target. Their ends are positions.

        If only those `of` a few variables are needed, the others may be left unread.
        """
        is_read = (_all_links.__wrapped__, subset) in self._read  # type: ignore[attr-defined]
        if of is None or is_read or len(of) > _FEW_VARIABLES:
            return _all_links(self, subset)
        return _links(self, subset, of)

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
        matrices, cells, size = {}, row * len(targets) + column, len(sources) * len(targets)
        is_in_order = np.array_equal(cells, np.arange(size))  # as those of most rules are
        for name in (name for name in schema if name in links):
            matrix = values = links[name][rows]
            if not is_in_order:
                matrix = np.full(size, schema[name].no_answer, values.dtype)
                matrix[cells] = values
            matrices[name] = matrix.reshape(len(sources), len(targets))
        coords = {"source": ends.names[sources], "target": ends.names[targets], "lag": rule.lag}
        yield "{}/{}-{}-lag{}".format(subset, *rule), declared(schema, matrices, **coords)


def round_noise(arrays: Arrays, noise: Bools) -> None:
    """Round the figures in these rows, which would otherwise take most of a large store."""
    dropped = 52 - _NOISE_BITS

    def rounded(values: Floats, is_noise: Floats) -> Floats:
        bits = (values.view(np.int64) + (1 << dropped - 1)) >> dropped << dropped
        return np.where((is_noise > 0) & np.isfinite(values), bits.view(float), values)

    for own in (one for one in arrays.values() if one.dtype == float and one.flags.writeable):
        own.T[...] = in_chunks(rounded, own.T, noise)


def values_of(array: xr.DataArray, *cells: Any) -> NDArray[Any]:
    """Read an array, or some cells. The copy keeps xarray from holding it as well."""
    return array.variable.copy(deep=False)[(*cells, ...)].values


@read_once
def _all_links(evidence: Evidence, subset: str) -> Arrays:
    return _links(evidence, subset, None)


def _links(evidence: Evidence, subset: str, of: Ints | None) -> Arrays:
    """Undo `rule_nodes`."""
    rules = [own for own in evidence.tree[subset].children.values() if "lag" in own.coords]
    rules.sort(key=lambda own: own["lag"].item())
    places, size = evidence.variables.places, len(evidence.variables)
    parts, flats, every = [], [np.empty(0, dtype=np.int32)], slice(None)
    for own in rules:
        source, target = (places(own[end].values).astype(np.int32) for end in _KEYS[1:])
        cells: list[Any] = [(every, every)]
        if of is not None:
            down, across = (np.flatnonzero(np.isin(end, of)) for end in (source, target))
            cells = [(down, every)] * bool(len(down)) + [(every, across)] * bool(len(across))
        for rows, columns in cells:
            parts.append((own, rows, columns))
            flats.append(
                position(own["lag"].item(), source[rows, None], target[columns], size).ravel()
            )
    flat = np.concatenate(flats)
    links = ends_at(flat, size)
    order: Any = slice(None)
    # Where the layers' names do not mingle, there is nothing to move among millions of links.
    if (links["source"] == links["target"]).any() or (np.diff(flat) <= 0).any():
        order = np.argsort(flat, kind="stable").astype(np.int32)
        is_kept = (links["source"] != links["target"])[order] & (
            np.diff(flat[order], prepend=-1) != 0
        )
        links = taken(links, order := order[is_kept])
    for name, array in rules[0].data_vars.items() if rules else ():
        matrices = [values_of(own[name], *cells).ravel() for own, *cells in parts]
        links[name] = np.concatenate([np.empty(0, array.dtype), *matrices])[order]
    lacking = {name: array for name, array in evidence._of_links.items() if name not in links}
    return links | unanswered(lacking, len(links["lag"]))


@read_once
def _positions(evidence: Evidence, subset: str) -> Ints:
    """They end in -1, for whatever lies past the last."""
    links, size = evidence.links(subset), len(evidence.variables)
    return np.append(position(links["lag"], links["source"], links["target"], size), np.int32(-1))
