"""What the report's scripts are given of the findings, in a size that a browser opens at once."""

from collections import defaultdict
from itertools import chain, groupby, permutations, zip_longest
from typing import Any

import numpy as np
import pandas as pd

from metalica_grid.core.names import readable
from metalica_grid.data.grades import LEVEL
from metalica_grid.links.tables import tests_by_variable
from metalica_grid.networks.unrolling.bidirected import SUSPECTED
from metalica_grid.networks.unrolling.settings import Setting
from metalica_grid.report import packing
from metalica_grid.report.cohort import cohort_data
from metalica_grid.report.listings import Contents, Listing
from metalica_grid.report.study import study_data
from metalica_grid.report.trial import trial_data
from metalica_grid.results.results import Results
from metalica_grid.results.views import figures
from metalica_grid.results.views.claims import LOOKS, base_support
from metalica_grid.results.views.matrix import MOST_ON_A_SIDE, by_layers, matrix_of

_MOST_EDGES, _MOST_LEFT_OUT, _MOST_REMARKS = 450_000, 20_000, 20
_STEP_COLUMNS = (
    *("nodes", "omics", "lag", "claim", "claim_effect", "claim_q", "effect", "low", "high", "q"),
    *("subjects", "association_effect", "association_q", "rests_on"),
)


def script_data(contents: Contents) -> dict[str, Any]:
    results, listings = contents.results, contents.listings
    dropped = [name for name in results.left_out if name not in contents.place][:_MOST_LEFT_OUT]
    left_out = {name: results.left_out[name] for name in dropped}
    others = [*contents.others.values(), *(entry.scope for entry in left_out.values())]
    layers = [*results.variables.layer, *others]
    kinds = dict(zip(layers, [*results.variables.kind, *others], strict=True))
    remarks = _remarks(contents)
    for at, entry in enumerate(left_out.values(), len(contents.place)):
        remarks[at] = [f"It is not in the analysis: these {entry.what}."]
    return {
        "names": [*contents.place, *left_out],
        "labels": [*contents.labels, *readable(dropped, results.other_labels)],
        "layers": layers,
        "kinds": {
            one: {"name": kind, "shape": figures.shape_of(kind)} for one, kind in kinds.items()
        },
        "remarks": remarks,
        "title": results.title,
        "level": LEVEL,
        "looks": {claim: look._asdict() for claim, look in LOOKS.items()},
        "colours": {
            "positive": figures.POSITIVE,
            "negative": figures.NEGATIVE,
            "plain": figures.NEUTRAL,
        },
        "tables": {name: _table(results, one) for name, one in listings.items() if len(one.rows)},
        **_networks(results),
        **({} if contents.graded is None else _tests(contents, contents.graded)),
    }


def _tests(contents: Contents, graded: pd.DataFrame) -> dict[str, Any]:
    results, maps = contents.results, []
    parts = by_layers(results, graded).items()
    for layers, links in sorted(
        parts, key=lambda one: one[1]["omics"].iloc[0] not in results.richest
    ):
        matrix = matrix_of(results, layers, links, MOST_ON_A_SIDE)
        cells = packing.columns(matrix.cells[["claim", "claim_effect", "claim_q", "shade"]])
        sides = {"sources": matrix.sources.tolist(), "targets": matrix.targets.tolist()}
        maps.append(matrix._asdict() | sides | {"name": " → ".join(layers), "cells": cells})
    # Each table's best rows get their points before any table's worse ones.
    turns = zip_longest(*(one.rows["nodes"] for one in contents.listings.values()), fillvalue=[])
    wanted = chain(chain.from_iterable(chain.from_iterable(turns)), range(len(results.labels)))
    measured = [at for at in dict.fromkeys(wanted) if at < results.series.sizes["variable"]]
    tested = tests_by_variable(results.evidence).tolist()
    others = cohort_data(results, measured) | trial_data(contents) | study_data(contents)
    return {"maps": maps, "tested": tested} | others


def _table(results: Results, listing: Listing) -> dict[str, Any]:
    rows, steps = listing.rows, listing.steps
    table = {"file": listing.file, "whole": listing.whole, "allFound": listing.all_found}
    if steps is not None:
        # Many rows share a link.
        keys = steps["nodes"].astype(str) + steps[["omics", "lag", "claim"]].astype(str).sum(axis=1)
        own = pd.Series(pd.factorize(keys)[0]).groupby(steps["row"]).agg(list)
        table["steps"] = packing.columns(steps.loc[~keys.duplicated(), list(_STEP_COLUMNS)])
        rows = rows.assign(steps=own)
    if "base" in rows:
        rows = rows.assign(base_best=np.nan)
        for base, own in rows.groupby("base")["nodes"]:
            ends = (own.str[at].to_numpy(dtype=np.int64) for at in (0, -1))
            rows.loc[own.index, "base_best"] = base_support(results, base, *ends)
    return table | {"order": list(rows), "rows": packing.columns(rows)}


def _remarks(contents: Contents) -> dict[int, list[str]]:
    """Word what no listing says of each variable."""
    results, place = contents.results, contents.place
    remarks: dict[int, list[str]] = defaultdict(list)
    for at in (place[name] for name, kind in contents.others.items() if kind == "genes"):
        remarks[at].append("It is not in the analysis, and comes from the tables of knowledge.")
    for name in set(results.variables.names) - set(results.held.names) if results.settings else ():
        remarks[place[name]].append("It is in the link tests, but in no learner's network.")
    if results.has_tests:
        for factor in results.factors().query("omics in @results.richest").itertuples():
            for name in set(factor.features.split("; ")) & place.keys():
                remarks[place[name]].append(
                    f"It is one of the features that hidden factor {factor.factor} moves most."
                )
    if (edges := contents.excerpts["bidirected"]) is not None:
        pairs = edges.loc[edges["verdict"] == SUSPECTED, ["source", "target"]].map(place.get)
        for one, other in sorted({*chain.from_iterable(map(permutations, pairs.values.tolist()))}):
            remarks[one].append(f"It may share a hidden confounder with {results.labels[other]}.")
    return {at: own[:_MOST_REMARKS] for at, own in sorted(remarks.items())}


def _networks(results: Results) -> dict[str, Any]:
    """Embed whole settings, from each method in turn, while their edges fit."""
    groups = groupby(results.settings, lambda one: one.labels["method"])
    by_method = [list(own) for _, own in groups]
    every = [one for one in chain.from_iterable(zip_longest(*by_method)) if one]
    networks: list[dict[str, Any]] = []
    numbers: dict[str, int] = {}
    kept, edges = [], 0
    for setting in every:
        if edges > _MOST_EDGES:
            break
        own, prints = {}, setting.read("fingerprint")
        for subset in setting.finished():
            if numbers.setdefault(prints[subset], len(networks)) == len(networks):
                networks.append(_network(results, setting, subset))
                edges += len(networks[-1]["gaps"])
            own[results.subsets[subset]] = numbers[prints[subset]]
        edges += 20 * len(own)  # as much as a setting's own labels take
        kept.append((setting, own))
    methods = list(results.cube.children)
    kept.sort(key=lambda one: methods.index(one[0].labels["method"]))
    settings = [
        {"method": one.labels["method"], "title": one.title, "networks": own} for one, own in kept
    ]
    return {
        "networks": networks,
        "networked": results.variables.places(results.held.names).tolist(),
        "settings": settings,
        "allSettings": len(every),
        "subsets": results.subsets,
        "minSupport": results.threshold(),
    }


def _network(results: Results, setting: Setting, subset: int) -> dict[str, Any]:
    support = setting.read("support", subset).ravel()
    at = np.flatnonzero(support >= results.threshold())
    weights = np.nan_to_num(setting.read("weight", subset).ravel()[at])
    return {
        "gaps": np.diff(at, prepend=0).tolist(),  # between flat positions in (lag, source, target)
        "support": packing.numbers(support[at]),
        "weight": [float(f"{weight:.2g}") for weight in weights.tolist()],
    }
