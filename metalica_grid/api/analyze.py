"""Analysing networks that were learned elsewhere."""

from collections.abc import Mapping
from hashlib import sha256
from pathlib import Path

import numpy as np

from metalica_grid.api.publish import publish, stage
from metalica_grid.core.arguments import check_min_support
from metalica_grid.core.errors import InputError, some
from metalica_grid.data.layers import CLINICAL, LETTERS, layers_in, nested_pairs, subset_named
from metalica_grid.engine.running.progress import plain_console
from metalica_grid.io.files import UserPath, user_path
from metalica_grid.io.folder.handover import staging
from metalica_grid.io.folder.layout import CUBE, SERIES, Folder
from metalica_grid.io.metalica.graphml import ImportedNetwork, read_graphml
from metalica_grid.io.stores.cube import DONE, Cell, CubeNode, write_node, write_root
from metalica_grid.networks.learners.protocol import DIRECTED_MARKS, MARKS
from metalica_grid.results.results import Results

_PREFIXES = {"s__": "taxa", "g__": "genes", "m__": "metabolites"}
_LETTERS = {layer: LETTERS[layer] for layer in _PREFIXES.values()}
_ALIGNMENT = "unknown"


def analyze(
    networks: Mapping[str, UserPath],
    out: UserPath,
    *,
    min_support: float = 0.1,
) -> Results:
    """Unroll and de-confound GraphML networks that were learned elsewhere.

    In the results, the networks belong to a method named "imported".

    Parameters
    ----------
    networks : dict
        A GraphML file for each subset of layers. Variables whose names start with `s__`, `g__` or
        `m__` are taxa, genes or metabolites, and all others are clinical.
    out : path
        The folder for the results.
    min_support : float
        The support that an edge needs to count as present.

    Examples
    --------
    >>> mg.analyze({"T": "t.graphml", "TM": "tm.graphml"}, "imported")  # doctest: +SKIP
    """
    check_min_support(min_support)
    paths = {subset_named(key, _LETTERS): user_path(path) for key, path in networks.items()}
    if len(paths) < len(networks):
        raise InputError(f"Two of {', '.join(networks)} are the same subset. Give each once.")
    subsets = list(paths)
    if not (pairs := nested_pairs(subsets)):
        raise InputError(
            "There is nothing to compare. Give a network and one with more layers, such as "
            "T=a.graphml TM=b.graphml."
        )
    read = {subset: read_graphml(path) for subset, path in paths.items()}
    for subset, network in read.items():
        _check_layers(subset, network, paths[subset])
    for base, richer in ((subsets[base], subsets[richer]) for base, richer in pairs):
        # TETRAD's files leave out variables without edges, so a few may be missing.
        missing = read[base].variables - read[richer].variables
        if 2 * len(missing) > len(read[base].variables):
            raise InputError(
                f"{paths[richer]} lacks most variables of {paths[base]}: {some(sorted(missing))}. "
                "Give networks of the same data, with the same names."
            )
    names = sorted(frozenset().union(*(network.variables for network in read.values())))
    marks = [mark for mark in MARKS if any(mark in network.support for network in read.values())]
    method = CubeNode(
        "imported",
        {"alignment": [_ALIGNMENT], "omics": list(read)},
        marks=[] if marks == ["-->"] else marks,
        arrays=("support", "weight"),
    )
    digests = {subset: sha256(path.read_bytes()).hexdigest() for subset, path in paths.items()}

    attributes = {"min_support": min_support, "letters": _LETTERS, "input_sha256": digests}
    cells = (_cell(method, subset, read[subset], names) for subset in read)
    layer_of = {name: _layer(name) for name in names}
    parts = {
        CUBE: lambda path: write_root(path, attributes),
        f"{CUBE}/{method.name}": lambda path: write_node(path, method, cells, layer_of),
    }
    folder, say = Folder(Path(out)), plain_console().print
    with folder.claimed(say):
        if folder.manifest() is not None or (folder.path / SERIES).exists():
            raise InputError(f"{folder.path} holds a run's results. Choose another output folder.")
        with staging(folder):
            return publish(folder, stage(folder, parts), say)


def _layer(name: str) -> str:
    return _PREFIXES.get(name[:3].lower(), CLINICAL)


def _check_layers(subset: str, network: ImportedNetwork, path: Path) -> None:
    held = {CLINICAL, *map(_layer, network.variables)}
    if held != set(layers_in(subset, _LETTERS)):
        found = ", ".join(layer for layer in _LETTERS if layer in held) or "no omic layer"
        raise InputError(
            f"{path} is given as {subset}, but holds {found}. Correct the label, or start the "
            "nodes' names with s__ (taxa), g__ (genes) or m__ (metabolites)."
        )


def _cell(method: CubeNode, subset: str, network: ImportedNetwork, names: list[str]) -> Cell:
    place = {name: at for at, name in enumerate(sorted(network.variables))}
    shape = (2, len(place), len(place))
    by_mark, weight = {mark: np.zeros(shape) for mark in MARKS}, np.full(shape, np.nan)
    for mark, supports in network.support.items():
        for (lag, source, target), support in supports.items():
            by_mark[mark][lag, place[source], place[target]] = support
            weight[lag, place[source], place[target]] = network.weight[lag, source, target]
    # Shares are printed to a few decimals, and their sum must not fall just short of a threshold.
    directed = np.sum([by_mark[mark] for mark in DIRECTED_MARKS], axis=0).round(12)
    edges = {"support": directed, "weight": weight}
    if method.marks:
        edges["mark_support"] = np.array([by_mark[mark] for mark in method.marks])
    variables = np.flatnonzero([name in place for name in names])
    at = {"alignment": _ALIGNMENT, "omics": subset}
    return Cell(at, variables, edges, {"status": DONE, "fingerprint": subset})
