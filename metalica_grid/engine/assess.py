"""A study's evidence, from its series to the arrays of evidence.zarr."""

from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr

from metalica_grid.analysis.findings import UNROLLING
from metalica_grid.analysis.joint import Family, LinkGraph
from metalica_grid.analysis.rates import LEVEL
from metalica_grid.core.arrays import Bools, Ints
from metalica_grid.core.layers import CLINICAL, layers_in, richest
from metalica_grid.core.series import Series
from metalica_grid.core.swaps import swapped
from metalica_grid.core.trends import detrended
from metalica_grid.engine.plan import Plan
from metalica_grid.io.store import format_attributes
from metalica_grid.methods.links.mediation import mediation
from metalica_grid.methods.links.parents import less_sample_shifts
from metalica_grid.methods.links.smoothing import looks_smoothed
from metalica_grid.methods.links.testing import Links, assess_links

_MOST_CHAINS_PAST_THE_LEVEL = 1_000


def assess(plan: Plan) -> xr.DataTree:
    """Test every subset's links, and rate the chains of the richest."""
    real_time = "unaligned" in plan.series
    cohort = next(iter(plan.series.values()))
    # Without real time, links are still listed, on a cohort in which nothing can be tested.
    cohort = detrended(cohort if real_time else cohort.borrowed(np.full(cohort.values.shape, -1)))
    smoothed = plan.study.preprocess.recipe == "paper" or looks_smoothed(cohort)
    headline = richest(plan.omics)
    nodes: dict[str, xr.Dataset] = {}
    for subset in plan.omics:
        tested = _Subset(plan, subset, cohort, lagged=not smoothed)
        links = {name: ("link", values) for name, values in vars(tested.links).items()}
        nodes[f"{subset}/links"] = xr.Dataset(links)
        if plan.known is not None:
            known = plan.known[tested.links.source, tested.links.target]
            nodes[f"{subset}/links"]["known"] = ("link", known)
        if subset in headline and len(subset) > 1:
            nodes[f"{subset}/chains"] = tested.chains()
            swaps = (swapped(cohort, list(plan.letters), plan.study.seed, k) for k in plan.swaps)
            counts = [_Subset(plan, subset, one, lagged=not smoothed).counts() for one in swaps]
            nodes[subset] = xr.Dataset(attrs={"real": tested.counts(), "swapped": counts})
    root = xr.Dataset(
        coords={
            "variable": plan.names,
            "layer": ("variable", plan.layer_of),
        },
        attrs=format_attributes("evidence")
        | {
            "omics": list(plan.omics),
            "letters": dict(plan.letters),
            "real_time": real_time,
            "smoothed": smoothed,
            "subjects": len(np.unique(cohort.subject)),
        },
    )
    return xr.DataTree.from_dict({"/": root, **nodes})


def widest_mask(plan: Plan, variables: Ints) -> Bools:
    """Allow what any of the study's constraints allows among these variables."""
    layers = list(plan.layer_of[variables])
    return np.any([one.mask(layers) for one in plan.study.constraints.values()], axis=0)


class _Subset:
    """The links and chains of one subset of layers, in one cohort."""

    def __init__(self, plan: Plan, subset: str, cohort: Series, *, lagged: bool) -> None:
        self._layer_of = layer_of = plan.layer_of
        layers = layers_in(subset, plan.letters)
        self._variables = variables = np.flatnonzero(np.isin(layer_of, layers))
        allowed = widest_mask(plan, variables)
        self._cohort = less_sample_shifts(cohort.take(variables), allowed)
        own = assess_links(self._cohort, allowed, layer_of[variables] != CLINICAL, lagged=lagged)
        self.links: Links = replace(own, source=variables[own.source], target=variables[own.target])
        self._graph = LinkGraph(self.links, len(layer_of))
        taxa = (layer_of == "taxa") & ("taxa" in layers)
        others = [
            np.flatnonzero(layer_of == one) for one in layers if one not in ("taxa", CLINICAL)
        ]
        self._ends, self._others = np.outer(taxa, taxa) & ~np.eye(len(taxa), dtype=bool), others

    def _rated_chains(self) -> tuple[Ints, Any]:
        family = Family(UNROLLING, self._ends, self._graph, self._others)
        q = family.q(family.nodes)
        order = np.lexsort((family.risk(family.nodes), q))
        order = order[: (q <= LEVEL).sum() + _MOST_CHAINS_PAST_THE_LEVEL]
        return family.nodes[order], q[order]

    def chains(self) -> xr.Dataset:
        nodes, q = self._rated_chains()
        rows = self._graph.row[UNROLLING.ends(nodes)]
        sign = np.sign(self.links.effect[rows]).prod(axis=1)
        own = np.searchsorted(self._variables, nodes)
        direct = mediation(self._cohort, own, self.links.lag[rows], sign)._asdict()
        columns = {name: ("chain", values) for name, values in {"q": q, **direct}.items()}
        return xr.Dataset({"link": (("chain", "step"), rows), **columns})

    def counts(self) -> dict[str, int]:
        """Count the links tested between two omic layers, and what reaches the level."""
        source, target = self._layer_of[self.links.source], self._layer_of[self.links.target]
        between = (source != target) & (source != CLINICAL)
        return {
            "tested": int(np.isfinite(self.links.q[between]).sum()),
            "links": int((self.links.q[between] <= LEVEL).sum()),
            "chains": int((self._rated_chains()[1] <= LEVEL).sum()),
        }
