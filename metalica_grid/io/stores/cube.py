"""The edge-support cube: writing it one experiment at a time."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
import zarr
from numpy.typing import NDArray

from metalica_grid.core.schema import Array, labels
from metalica_grid.data.layers import Role, Variables
from metalica_grid.io.stores.formats import format_attributes

SWAPPED = "swapped"  # the node, under a method's own, of its negative control

_EDGE = ("lag", "source", "target")
EDGE_ARRAYS = {
    "support": Array(_EDGE, "share of replicates with the directed edge"),
    "weight": Array(_EDGE, "mean weight over the replicates that have the edge"),
    "allowed": Array(_EDGE, "whether the edge was a candidate", False),
    "mark_support": Array(_EDGE, "share of replicates in which the edge has this mark"),
}
DONE, FAILED, SKIPPED = "done", "failed", "skipped"
EXPERIMENT_ARRAYS = {
    "status": Array((), "how the experiment ended: done, failed or skipped", FAILED),
    "replicates": Array((), "bootstrap draws or subjects behind the support", 0),
    "error": Array((), "why the experiment failed or was skipped", ""),
    "fingerprint": Array((), "equal for cells that are the very same experiment", ""),
    "skill": Array(
        (), "the share of an own past's squared error that it removes, in unseen subjects"
    ),
}

_GATHERED_BYTES = 100e6
_LIBRARIES = ("metalica-grid", "numpy", "scipy", "numba", "tigramite", "causal-learn", "xarray")


@dataclass(frozen=True)
class CubeNode:
    """The layout of one node of the cube."""

    name: str
    grid: Mapping[str, Sequence[Any]]  # alignment, omics, then the swept settings
    fixed: Mapping[str, Any] = field(default_factory=dict)
    marks: Sequence[str] = ()
    arrays: Sequence[str] = ("support", "weight", "allowed")  # and mark_support, given marks


@dataclass(frozen=True)
class Cell:
    """What one experiment puts in the cube."""

    at: Mapping[str, Any]
    variables: NDArray[Any]  # positions of the subset's variables among the cube's
    edges: Mapping[str, NDArray[Any]]  # EDGE_ARRAYS, over those variables
    facts: Mapping[str, Any]  # EXPERIMENT_ARRAYS


def experiment_name(method: str, cell: Mapping[str, Any]) -> str:
    return " ".join([method, *(f"{key}={value}" for key, value in cell.items())])


def root_facts(attributes: Mapping[str, Any]) -> dict[str, Any]:
    versions = {library: version(library) for library in _LIBRARIES}
    return {**format_attributes("cube"), **attributes, "versions": versions}


def write_root(path: Path, attributes: Mapping[str, Any]) -> None:
    """Start a cube, which has no nodes yet."""
    zarr.create_group(path, attributes=root_facts(attributes))


def write_node(
    path: Path,
    method: CubeNode,
    cells: Iterable[Cell],
    layer_of: Mapping[str, str],
    skipped: Mapping[str, str] = {},
) -> None:
    """Write a node, one experiment at a time. `skipped` says why an alignment has none."""
    shape = tuple(len(values) for values in method.grid.values())
    facts = {
        name: np.full(shape, array.no_answer, dtype=labels([array.no_answer]).dtype)
        for name, array in EXPERIMENT_ARRAYS.items()
    }
    for alignment, reason in skipped.items():
        at = method.grid["alignment"].index(alignment)
        facts["status"][at], facts["error"][at] = SKIPPED, reason
    stored = _create_edge_arrays(zarr.create_group(path), method, len(layer_of))
    # Zarr writes a whole array far faster than chunk by chunk, so a small one is gathered first.
    small = {name: one for name, one in stored.items() if one.nbytes <= _GATHERED_BYTES}
    gathered = {name: np.full(one.shape, one.fill_value, one.dtype) for name, one in small.items()}
    arrays: dict[str, Any] = stored | gathered
    for cell in cells:
        index = tuple(values.index(cell.at[dim]) for dim, values in method.grid.items())
        for name, fact in cell.facts.items():
            facts[name][index] = fact
        for name in arrays.keys() & cell.edges:
            values = cell.edges[name]
            sizes = (*values.shape[:-2], len(layer_of), len(layer_of))
            whole = np.full(sizes, stored[name].fill_value)
            whole[..., cell.variables[:, None], cell.variables] = values
            arrays[name][(slice(None), *index) if name == "mark_support" else index] = whole
    for name, values in gathered.items():
        stored[name][...] = values

    coords: dict[str, Any] = {dim: labels(values) for dim, values in method.grid.items()}
    coords |= {name: labels([value]).reshape(()) for name, value in method.fixed.items()}
    coords["lag"] = [0, 1]
    for end in ("source", "target"):
        coords[end] = labels(layer_of)
        coords[f"{end}_layer"] = (end, labels(layer_of.values()))
    if method.marks:
        coords["mark"] = labels(method.marks)
    described = {
        name: (tuple(method.grid), values, {"description": EXPERIMENT_ARRAYS[name].meaning})
        for name, values in facts.items()
    }
    settings = [*list(method.grid)[2:], *method.fixed]
    node = xr.Dataset(described, coords=coords, attrs={"settings": settings})
    node.to_zarr(path, mode="a", consolidated=False)


def _create_edge_arrays(group: zarr.Group, method: CubeNode, variables: int) -> dict[str, Any]:
    sizes = {dim: len(values) for dim, values in method.grid.items()}
    sizes |= {"lag": 2, "source": variables, "target": variables}
    layouts = dict.fromkeys(method.arrays, sizes)
    if method.marks:
        layouts["mark_support"] = {"mark": len(method.marks), **sizes}
    return {
        name: group.create_array(
            name,
            shape=tuple(dims.values()),
            # One chunk for each experiment, in a flat folder, since clusters ration inodes.
            chunks=tuple(1 if dim in method.grid else size for dim, size in dims.items()),
            chunk_key_encoding={"name": "default", "separator": "."},
            dtype=type(EDGE_ARRAYS[name].no_answer),
            fill_value=EDGE_ARRAYS[name].no_answer,
            dimension_names=tuple(dims),
            attributes={"description": EDGE_ARRAYS[name].meaning},
        )
        for name, dims in layouts.items()
    }


def axes_of(cube: xr.DataTree) -> tuple[Variables, tuple[str, ...]]:
    """Give the variables that the networks hold, and the subsets. There may be no network."""
    node: Any = next((one.dataset for one in cube.children.values()), {})
    names, layer, omics = (
        np.array(node.get(key, ()), dtype=object) for key in ("source", "source_layer", "omics")
    )
    role = np.where(np.isin(layer, [*cube.attrs["letters"]]), Role.OMIC, Role.CLINICAL)
    return Variables(names, layer, role.astype(object)), tuple(omics)
