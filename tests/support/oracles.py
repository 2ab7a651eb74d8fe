"""Slow, plain versions of what the package does quickly."""

from collections import defaultdict
from itertools import product
from math import prod

import networkx as nx
import numpy as np


def dbn_by_least_squares(present, past, allowed, max_parents):
    """The DBN search with one NumPy fit for each candidate. Returns weights, NaN for no edge."""
    rows, variables = present.shape
    columns = {(0, v): present[:, v] for v in range(variables)}
    columns |= {(1, v): past[:, v] for v in range(variables)}
    varies = {key: np.ptp(values) > 0 for key, values in columns.items()}
    scaled = {key: (x - x.mean()) / x.std() for key, x in columns.items() if varies[key]}

    def fit(target, parents):
        if not parents:
            return [], 1.0
        design = np.column_stack([scaled[parent] for parent in parents])
        coefficients = np.linalg.lstsq(design, scaled[target], rcond=None)[0]
        return coefficients, np.mean((scaled[target] - design @ coefficients) ** 2)

    def gains(target):
        own = parents[target]
        left = fit((0, target), own)[1]
        candidates = [candidate for candidate in scaled if allowed[(*candidate, target)]]
        if len(own) >= max_parents or left < 1e-10 or not candidates:
            return {}
        unexplained = np.column_stack([scaled[candidate] for candidate in candidates])
        if own:
            basis = np.linalg.qr(np.column_stack([scaled[parent] for parent in own]))[0]
            unexplained -= basis @ (basis.T @ unexplained)
        return {
            candidate: rows / 2 * np.log(left / max(fit((0, target), [*own, candidate])[1], 1e-300))
            for candidate, variance in zip(candidates, unexplained.var(axis=0), strict=True)
            if variance > 1e-10
        }

    parents = {v: [(1, v)] if varies[1, v] else [] for v in range(variables) if varies[0, v]}
    offers = {target: gains(target) for target in parents}
    same_time = nx.empty_graph(variables, nx.DiGraph)
    while edges := [
        (round(gain, 7), -target, -lag, -source)
        for target, own in offers.items()
        for (lag, source), gain in own.items()
        if gain > np.log(rows) / 2
    ]:
        target, lag, source = (-part for part in max(edges)[1:])
        if lag == 0 and nx.has_path(same_time, target, source):
            del offers[target][lag, source]
            continue
        if lag == 0:
            same_time.add_edge(source, target)
        parents[target].append((lag, source))
        offers[target] = gains(target)

    weights = np.full(allowed.shape, np.nan)
    for target, own in parents.items():
        for parent, coefficient in zip(own, fit((0, target), own)[0], strict=True):
            weights[(*parent, target)] = (
                coefficient * present[:, target].std() / columns[parent].std()
            )
    return weights


def graph_of(support, min_support):
    """A networkx graph of one experiment's `support(lag, source, target)`."""
    names = support.source.values.tolist()
    graph = nx.DiGraph()
    graph.add_nodes_from(names)
    values = support.transpose("lag", "source", "target").values
    for lag, source, target in np.argwhere(values >= min_support):
        ends = names[source], names[target]
        best = graph.get_edge_data(*ends, default={"support": 0})["support"]
        graph.add_edge(*ends, support=max(best, values[lag, source, target]))
    return graph


def unrollings(base, richer, added, letter_of):
    """Scores by (source, intermediaries..., target)."""
    found = {}
    for source, target in base.edges:
        if source != target and richer.has_edge(source, target):
            continue
        walks = [(source,)]
        for _ in added:
            walks = [
                (*w, step) for w in walks for step in richer[w[-1]] if letter_of[step] in added
            ]
        for walk in walks:
            if richer.has_edge(walk[-1], target) and {letter_of[v] for v in walk[1:]} == added:
                path = (*walk, target)
                found[path] = prod(richer.edges[e]["support"] for e in nx.utils.pairwise(path))
    return found


def deconfoundings(base, richer, added, letter_of):
    """Scores by (source, confounder, target)."""
    return {
        (a, c, b): richer[c][a]["support"] * richer[c][b]["support"]
        for a, b in base.edges
        if a != b and not richer.has_edge(a, b)
        for c in richer.predecessors(a)
        if letter_of[c] in added and richer.has_edge(c, b)
    }


def findings_of_cube(cube, operations, min_support):
    """For each operation and each (method, setting) of a cube: scores by (base, richer, nodes)."""
    found = [defaultdict(dict) for _ in operations]
    for method, node in cube.children.items():
        letters = [cube.attrs["letters"].get(layer) for layer in node.source_layer.values]
        letter_of = dict(zip(node.source.values, letters, strict=True))
        sizes = {dim: size for dim, size in node.status.sizes.items() if dim != "omics"}
        for index in np.ndindex(*sizes.values()):
            setting = node.to_dataset().isel(dict(zip(sizes, index, strict=True)))
            graphs = {
                subset: graph_of(setting.support.sel(omics=subset), min_support)
                for subset in setting.omics.values[setting.status.values == "done"]
            }
            labels = (method, *(setting[dim].item() for dim in sizes))
            for base, richer in product(graphs, repeat=2):
                if set(base) < set(richer):
                    added = set(richer) - set(base)
                    for operation, own in zip(operations, found, strict=True):
                        scores = operation(graphs[base], graphs[richer], added, letter_of)
                        own[labels] |= {(base, richer, k): v for k, v in scores.items()}
    return found
