"""How a stored array is declared: once, with its dimensions and its meaning."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from metalica_grid.core.arrays import Arrays


class Array(NamedTuple):
    dims: tuple[str, ...]  # in the cube, those that follow the grid's
    meaning: str
    no_answer: Any = np.nan


Schema = Mapping[str, Array]


def labels(words: Iterable[Any]) -> NDArray[Any]:
    """Make a coordinate. Text is kept as objects, since Zarr cuts fixed-width strings short."""
    listed = list(words)
    return np.array(listed, dtype=object if isinstance(listed[0], str) else None)


def declared(schema: Schema, arrays: Mapping[str, Any], **coords: Any) -> xr.Dataset:
    """Label some of a schema's arrays."""
    described = {name: {"description": schema[name].meaning} for name in arrays}
    variables = {name: (schema[name].dims, arrays[name], described[name]) for name in arrays}
    return xr.Dataset(variables, coords=coords)


def coded(meaning: str, words: Iterable[str]) -> str:
    return f"{meaning}: " + ", ".join(f"{code} {word or 'none'}" for code, word in enumerate(words))


def unanswered(schema: Schema, rows: int) -> Arrays:
    return {name: np.full(rows, array.no_answer) for name, array in schema.items()}


def table_node(schema: Schema, table: Any) -> xr.Dataset:
    """Label the columns of a table, which may be a DataFrame."""
    kinds = {name: labels([array.no_answer]).dtype for name, array in schema.items()}
    return declared(schema, {name: np.asarray(table[name], kind) for name, kind in kinds.items()})
