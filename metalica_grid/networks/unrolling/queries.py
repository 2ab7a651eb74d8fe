"""The tables that users ask of a cube."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from metalica_grid.core.errors import InputError
from metalica_grid.data.paths import UNROLLING, Kind, check_count, path_totals
from metalica_grid.networks.unrolling import frames
from metalica_grid.networks.unrolling.findings import compared, findings_of, follow_ups
from metalica_grid.networks.unrolling.frames import Ranking, Rate, Selection, labelled
from metalica_grid.networks.unrolling.ranking import rank
from metalica_grid.networks.unrolling.settings import Axes, Setting


def edges(
    axes: Axes,
    settings: Iterable[Setting],
    subsets: Sequence[int],
    min_support: float,
    rows: int | None = None,
) -> Iterator[pd.DataFrame]:
    """List each experiment's edges at or above `min_support`, `rows` at a time or else whole."""
    cells, parts, count, marked = [], [], 0, False
    for setting in settings:
        for subset in sorted(set(setting.finished()) & set(subsets)):
            support = setting.read("support", subset).ravel()
            at = np.flatnonzero(support >= min_support).astype(np.int32)
            cells.append(cell_labels(setting, axes.subsets[subset]))
            genuine = np.full(len(at), np.nan)
            if "o->" in setting.marks:  # so that the learner tells the two kinds of cause apart
                genuine, marked = setting.mark_support("-->", subset).ravel()[at], True
            parts.append((at, support[at], setting.read("weight", subset).ravel()[at], genuine))
            check_count(count := count + len(at), "edges")
    nothing = (np.empty(0, dtype=np.int32), np.empty(0), np.empty(0), np.empty(0))
    position, support, weight, genuine = map(np.concatenate, zip(nothing, *parts, strict=True))
    owner = np.repeat(np.arange(len(cells)), [len(part[0]) for part in parts])
    order = np.argsort(-support, kind="stable")
    for page in np.split(order, range(rows, len(order), rows) if rows else []):
        lag, source, target = np.unravel_index(
            position[page], (2, len(axes.names), len(axes.names))
        )
        ends = {"source": axes.names[source], "target": axes.names[target], "lag": lag}
        ends |= {"support": support[page], "weight": weight[page]}
        yield labelled(cells, owner[page], ends | ({"genuine": genuine[page]} if marked else {}))


def per_setting(
    kind: Kind,
    axes: Axes,
    settings: Iterable[Setting],
    rate: Rate,
    min_support: float,
    selection: Selection,
) -> pd.DataFrame:
    """List each setting's findings."""
    groups, links, rows = [], [frames.NO_LINKS], 0
    for setting in settings:
        found = findings_of(kind, axes, setting.networks(min_support))
        found = {
            pair: findings.take(findings.score.round(frames.DECIMALS) >= selection.min_score)
            for pair, findings in found.items()
        }
        if kind is not UNROLLING:
            links.append(rows + frames.linked_rows(found, follow_ups(found)))
        groups += frames.groups_of(kind, setting.labels, found, rate)
        rows += sum(map(len, found.values()))
        check_count(rows)
    groups = groups or frames.groups_of(kind, {"method": "", "alignment": ""}, {}, rate)
    order, linked = frames.best_first(groups), np.concatenate(links)
    return next(frames.pages(kind, axes, groups, order, linked, selection=selection))


def ranked(
    kind: Kind,
    axes: Axes,
    settings: Iterable[Setting],
    rate: Rate,
    methods: Sequence[str],
    min_support: float,
    pairs: Collection[tuple[int, int]] | None = None,
) -> Ranking:
    """Rank each distinct finding across the settings."""
    # De-confoundings refer to those of other pairs.
    pairs = list(pairs) if kind is UNROLLING and pairs else None
    found, links = rank(kind, axes, settings, methods, min_support, pairs)
    groups = frames.groups_of(kind, {}, found, rate)
    linked = frames.linked_rows(found, links)
    pages = partial(
        frames.pages, kind, axes, groups, frames.best_first(groups), linked, methods=methods
    )
    return Ranking(pages, sum(map(len, found.values())))


def unrolled_share(axes: Axes, settings: Iterable[Setting], min_support: float) -> pd.DataFrame:
    """Count the base edges between two omic variables, and those with at least one unrolling."""
    labels, rows = [], []
    for setting in settings:
        networks = setting.networks(min_support)
        for base, richer, letters in compared(UNROLLING, axes, networks):
            layers = axes.of_layers(letters)
            network, members = networks[richer], axes.members(base) & networks[richer].known
            counted = networks[base].present & np.outer(members, members)
            np.fill_diagonal(counted, False)
            supports = np.where(network.present, network.support, 0.0)
            paths, total, best = path_totals(supports, layers, counted & ~network.present)
            scores = (total.sum() / paths.sum(), best.max()) if paths.any() else (np.nan, np.nan)
            labels.append(setting.labels)
            counts = counted.sum(), np.count_nonzero(paths), int(paths.sum())
            rows.append((axes.subsets[base], axes.subsets[richer], *counts, *scores))
    columns = ["base", "richer", "edges", "unrolled", "unrollings", "mean_score", "best_score"]
    body = pd.DataFrame(rows, columns=columns)
    body.insert(4, "share", body["unrolled"] / body["edges"])
    return labelled(labels, range(len(rows)), body)


def consensus(
    axes: Axes, settings: Iterable[Setting], subset: int, min_support: float
) -> pd.DataFrame:
    """List each edge with its share of the distinct experiments that allow it."""
    chances, found, support, weight = np.zeros((4, 2, len(axes.names), len(axes.names)))
    finished = (one for one in settings if subset in one.finished())
    distinct = {one.read("fingerprint", subset).item(): one for one in finished}
    if not distinct:
        raise InputError("No finished experiment has all of those settings. Leave some out.")
    for setting in distinct.values():
        own = np.nan_to_num(setting.read("support", subset))
        chances += setting.read("allowed", subset) if "allowed" in setting.node else 1
        found += own >= min_support
        support += own
        # Learners weigh on scales of their own, so only signs can be averaged.
        sign = np.sign(np.nan_to_num(setting.read("weight", subset)))
        weight += np.where(own >= min_support, sign, 0)
    lag, source, target = at = np.nonzero(found)
    return pd.DataFrame(
        {"source": axes.names[source], "target": axes.names[target], "lag": lag}
        | {"share": found[at] / chances[at], "support": support[at] / chances[at]}
        | {"weight": weight[at] / found[at]}
    )


def negative_control(real: pd.DataFrame, swapped: pd.DataFrame) -> pd.DataFrame:
    """Pool the settings of two `unrolled_share` tables. The real cohort is swap 0."""
    both = pd.concat([real.assign(swap=0), swapped]).astype({"swap": int, "mean_score": float})
    both["mean_score"] *= both["unrollings"]
    groups = both.groupby(["alignment", "base", "richer", "swap"], sort=False)
    pooled = groups[["edges", "unrolled", "unrollings", "mean_score"]].sum()
    pooled["mean_score"] /= pooled["unrollings"]
    pooled.insert(2, "share", pooled["unrolled"] / pooled["edges"])
    # As means, so that a failed setting does not pass for one that found nothing.
    pooled[["edges", "unrolled", "unrollings"]] = groups[["edges", "unrolled", "unrollings"]].mean()
    pooled = pooled.assign(best_score=groups["best_score"].max(), settings=groups.size())
    return pooled.sort_index().reset_index()


def experiments(axes: Axes, settings: Iterable[Setting]) -> pd.DataFrame:
    """List how each experiment ended."""
    cells, rows = [], []
    columns = ["status", "replicates", "error", "skill"]
    for setting in settings:
        for subset, name in enumerate(axes.subsets):
            cells.append(cell_labels(setting, name))
            rows.append(
                {key: setting.read(key, subset).item() for key in columns if key in setting.node}
            )
    table = pd.DataFrame(rows, columns=columns)
    return labelled(
        cells,
        range(len(rows)),
        table if table["skill"].notna().any() else table.drop(columns="skill"),
    )


def cell_labels(setting: Setting, omics: str) -> dict[str, Any]:
    return {"method": None, "alignment": None, "omics": omics, **setting.labels}
