"""Repeating the recorded runs of the R package miic, and comparing with their results."""

import re
import warnings
from typing import NamedTuple

import numpy as np
import pandas as pd

import metalica_grid as mg
from metalica_grid.networks.learners.miic.layout import Layout
from metalica_grid.networks.learners.miic.network import learn_network
from metalica_grid.networks.learners.miic.settings import Options

ALARM_CALL = 'latent="yes", propagation=TRUE'


class Found(NamedTuple):
    heads: frozenset
    contributors: frozenset
    information: float


class Agreement(NamedTuple):
    f1: float
    orientation: float  # the share of shared edges
    information: float  # the largest difference where the contributors agree


def case_of(folder, case):
    """The table of a run, and its call."""
    if case.startswith("alarm"):
        return pd.read_csv(folder / "inputs" / f"{case}.csv"), ALARM_CALL
    run = pd.read_csv(folder / "runs.csv", index_col="case").loc[case]
    return pd.read_csv(folder / run["input"]), run["call"]


def repeat(table, call):
    given = dict(re.findall(r'(\w+)="?([\w.]+)', call))
    settings = {
        "latent": given.get("latent", "orientation"),
        "complexity": given.get("cplx", "nml"),
        "propagation": "propagation" in given,
        "confidence_cut": float(given.get("conf_threshold", 0)),
        "shuffles": int(given.get("n_shuffles", 1)),
    }
    if "mode" in given:
        lags = int(given["n_layers"]) - 1
        return _temporal(table, lags, int(given.get("mov_avg", 1)), Options(**settings))
    with warnings.catch_warnings(action="ignore", category=mg.LeftOutWarning):
        edges = mg.miic(table, n_eff=float(given.get("n_eff", len(table))), **settings)
    return dict(
        _edge(row.x, row.y, row.orientation, row.contributors.split("; "), row.information)
        for row in edges.itertuples()
    )


def _temporal(table, lags, width, options):
    steps, values = table.iloc[:, 0], table.iloc[:, 1:]
    values = values.rolling(width, min_periods=1).mean() if width > 1 else values
    slices = [values.shift(lag).add_suffix(f"_lag{lag}") for lag in range(lags + 1)]
    lagged = pd.concat(slices, axis=1)[steps >= lags + width]
    edges = learn_network(
        lagged.to_numpy(float),
        np.ones(lagged.shape[1], dtype=bool),
        Layout.unconstrained(np.zeros(values.shape[1], dtype=bool), lags),
        options,
        n_eff=len(lagged),
        shuffles=0,
        random=np.random.default_rng(1),
    )
    names = lagged.columns
    return dict(
        _edge(names[e.x], names[e.y], e.orientation, names[e.contributors], e.information)
        for e in edges
    )


def _edge(x, y, orientation, contributors, information):
    heads = {"undirected": [], "bidirected": [x, y]}.get(orientation, [y])
    found = Found(frozenset(heads), frozenset(contributors) - {""}, information)
    return frozenset([x, y]), found


def recorded(folder, case):
    summary = pd.read_csv(folder / "results" / f"{case}.summary.csv", dtype={"ai": object})
    kinds = {1: "undirected", 6: "bidirected"}
    return dict(
        _edge(
            *((row.y, row.x) if row.ort_inferred == -2 else (row.x, row.y)),
            kinds.get(row.ort_inferred),
            row.ai.split(","),
            row.info_shifted,
        )
        for row in summary.query("type == 'P'").fillna({"ai": ""}).itertuples()
    )


def agreement(ours, theirs):
    shared = [(ours[pair], theirs[pair]) for pair in ours.keys() & theirs.keys()]
    return Agreement(
        2 * len(shared) / (len(ours) + len(theirs)),
        np.mean([a.heads == b.heads for a, b in shared]),
        max(abs(a.information - b.information) for a, b in shared if a[1] == b[1]),
    )
