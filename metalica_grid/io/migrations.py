"""Reading stores of earlier format versions."""

from typing import Any

import xarray as xr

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
    facts = tree.attrs | {"failures": {}}
    return evidence_tree(subsets, tree["variable"].values, tree["layer"].values, facts)
