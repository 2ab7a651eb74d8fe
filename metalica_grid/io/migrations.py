"""Reading stores of earlier format versions."""

from typing import Any

import xarray as xr

from metalica_grid.core.layers import CLINICAL, layers_in, richest
from metalica_grid.io.evidence import Tested, evidence_tree


def current_evidence(tree: Any) -> xr.DataTree:
    """Version 1 lists links and chains by position, and keeps the counts as attributes."""
    if tree.attrs["format_version"] > 1:
        return tree
    subsets = {}
    for subset in tree.attrs["omics"]:
        node = tree[subset]
        links, chains = (
            {name: own.values for name, own in node[part].data_vars.items()} if part in node else {}
            for part in ("links", "chains")
        )
        links["local_fdr"] = links.pop("risk")
        cohorts = [node.attrs["real"], *node.attrs["swapped"]] if node.attrs else []
        counts = [{f"n_{name}": count for name, count in one.items()} for one in cohorts]
        subsets[subset] = Tested(links, chains, dict(enumerate(counts)))
    # Its chains started at the taxa, and crossed every other layer.
    routes = {}
    for subset in richest(tree.attrs["omics"]):
        crossed = set(layers_in(subset, tree.attrs["letters"])) - {CLINICAL, "taxa"}
        routes[subset] = [["taxa", *sorted(crossed)]] if crossed else []
    facts = tree.attrs | {"failures": {}, "routes": routes}
    return evidence_tree(subsets, tree["variable"].values, tree["layer"].values, facts)
