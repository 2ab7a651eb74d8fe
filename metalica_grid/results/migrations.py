"""Reading the series and the evidence of earlier format versions. What they lack stays missing."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from metalica_grid.chains.question import chains_node, counts_node
from metalica_grid.chains.search import paths_along
from metalica_grid.chains.tables import COUNT_ARRAYS
from metalica_grid.core.schema import labels
from metalica_grid.data.design import EVENTS
from metalica_grid.data.grades import RATES, Grade, grade_of
from metalica_grid.data.layers import CLINICAL, Role, Variables, layers_in, richest
from metalica_grid.effects.arrays import (
    EFFECT_ARRAYS,
    INTERVAL_ARRAYS,
    LOG_FOLD,
    as_matrices,
    matrix_node,
)
from metalica_grid.io.folder.finished import Stores
from metalica_grid.io.stores.evidence import rule_nodes
from metalica_grid.links.arrays import KNOWLEDGE_ARRAYS, LINK_ARRAYS
from metalica_grid.question.protocol import Nodes


def current(stores: Stores) -> Stores:
    tree, series = stores.evidence, stores.series
    if tree is None or series is None or (version := tree.attrs["format_version"]) > 2:
        return stores
    ends = _with_roles(tree)
    if version == 1:
        root = xr.Dataset(attrs=_facts_of_version_1(tree))
        tree = xr.DataTree.from_dict({"/": root, **dict(_nodes_of_version_1(tree, ends))})
    for node in (one for one in tree.subtree if {"share", "grade"} <= one.data_vars.keys()):
        # Version 2 wrote "measured" over the grade of the tests.
        grade = grade_of({key: node[key].values for key in RATES.values()})
        node["grade"] = node.dataset["grade"].copy(data=grade)
    if effects := _effects_of_version_2(tree, series):
        tree["effects"] = effects
    tree.dataset = tree.to_dataset().assign_coords(ends.coords())
    return replace(stores, evidence=tree, series=series.assign_coords(_with_roles(series).coords()))


def _with_roles(node: Any) -> Variables:
    """Up to version 2, a layer's name told its role. The series held each event as a variable."""
    names, layer = (node[key].values.astype(object) for key in ("variable", "layer"))
    named = {EVENTS: Role.EVENT, CLINICAL: Role.CLINICAL}
    named |= {one: Role.OUTCOME for one in layer if one.startswith("outcome ")}
    roles = (named.get(one, Role.OMIC) for one in layer)
    return Variables(names, layer, labels(role.value for role in roles))


def _effects_of_version_2(tree: Any, series: xr.Dataset) -> xr.Dataset | None:
    """It has events alone, in each richest subset, and does not say what they were set against."""
    paths = (f"/{subset}/events" for subset in richest(tree.attrs["omics"]))
    nodes = [tree[one].to_dataset(inherit=False) for one in paths if one in tree.groups]
    if not nodes:
        return None
    rows = pd.concat(one.to_dataframe().reset_index() for one in nodes).sort_values(
        "q", kind="stable"
    )
    rows = rows.drop_duplicates(["event", "target"]).sort_values(["event", "target"])
    blank = {name: array.no_answer for name, array in EFFECT_ARRAYS.items() if name not in rows}
    layer = series["layer"].to_series()[rows["target"]]
    values = {name: one["values"] for name, one in series.attrs["preprocess"]["layers"].items()}
    unit = np.where(layer.map(values).isin(["relative", "absolute"]), LOG_FOLD, "")
    named = {"cause": rows["event"], "level": rows["event"], "in_events": True, "unit": unit}
    schema = EFFECT_ARRAYS | INTERVAL_ARRAYS
    return matrix_node(schema, as_matrices(schema, [rows.assign(**blank | named)]))


def _facts_of_version_1(tree: Any) -> dict[str, Any]:
    """Its chains started at the taxa, and crossed every other layer."""
    routes = {}
    for subset in richest(tree.attrs["omics"]):
        crossed = set(layers_in(subset, tree.attrs["letters"])) - {CLINICAL, "taxa"}
        routes[subset] = [["taxa", *sorted(crossed)]] if crossed else []
    return tree.attrs | {"failures": {}, "routes": routes, "method_version": 1}


def _nodes_of_version_1(tree: Any, ends: Variables) -> Nodes:
    """It lists links and chains by position, and keeps the counts as attributes."""
    for subset in tree.attrs["omics"]:
        node = tree[subset]
        links, chains = (
            {name: own.values for name, own in node[part].data_vars.items()} if part in node else {}
            for part in ("links", "chains")
        )
        links["local_fdr"] = links.pop("risk")
        for part in filter(None, (links, chains)):  # it knew one grade, which began at a q of 0.1
            part["grade"] = np.where(part["q"] <= 0.1, Grade.DIRECT, Grade.NONE)
        cohorts = [node.attrs["real"], *node.attrs["swapped"]] if node.attrs else []
        counts = ({name: one.get(name[2:], 0) for name in COUNT_ARRAYS} for one in cohorts)
        yield subset, counts_node(dict(enumerate(counts)))
        yield from rule_nodes(subset, links, ends, LINK_ARRAYS | KNOWLEDGE_ARRAYS)
        if chains:
            paths = paths_along(links, chains.pop("link"))
            yield f"{subset}/chains", chains_node(chains | paths, ends.names)
