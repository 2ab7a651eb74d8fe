"""The tables that users ask of a cube."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from metalica_grid.analysis import frames
from metalica_grid.analysis.findings import UNROLLING, Kind, findings_of, follow_ups
from metalica_grid.analysis.frames import labelled
from metalica_grid.analysis.networks import Axes, Setting
from metalica_grid.analysis.paths import check_count
from metalica_grid.analysis.ranking import rank


def edges(
    axes: Axes,
    settings: Iterable[Setting],
    subsets: Sequence[int],
    min_support: float,
    rows: int | None = None,
) -> Iterator[pd.DataFrame]:
    """List each experiment's edges at or above `min_support`, `rows` at a time or else whole."""
    cells, parts, count = [], [], 0
    for setting in settings:
        for subset in sorted(set(setting.finished()) & set(subsets)):
            support = setting.read("support", subset).ravel()
            at = np.flatnonzero(support >= min_support).astype(np.int32)
            cells.append(cell_labels(setting, axes.subsets[subset]))
            parts.append((at, support[at], setting.read("weight", subset).ravel()[at]))
            check_count(count := count + len(at), "edges")
    nothing = (np.empty(0, dtype=np.int32), np.empty(0), np.empty(0))
    position, support, weight = map(np.concatenate, zip(nothing, *parts, strict=True))
    owner = np.repeat(np.arange(len(cells)), [len(part[0]) for part in parts])
    order = np.argsort(-support, kind="stable")
    for page in np.split(order, range(rows, len(order), rows) if rows else []):
        lag, source, target = np.unravel_index(
            position[page], (2, len(axes.names), len(axes.names))
        )
        ends = {"source": axes.names[source], "target": axes.names[target], "lag": lag}
        yield labelled(
            cells, owner[page], ends | {"support": support[page], "weight": weight[page]}
        )


def per_setting(
    kind: Kind, axes: Axes, settings: Iterable[Setting], min_support: float, min_score: float
) -> pd.DataFrame:
    """List each setting's findings that reach `min_score`."""
    groups, links, rows = [], [frames.NO_LINKS], 0
    for setting in settings:
        found = findings_of(kind, axes, setting.networks(min_support))
        found = {
            pair: findings.take(findings.score.round(frames.DECIMALS) >= min_score)
            for pair, findings in found.items()
        }
        if kind is not UNROLLING:
            links.append(rows + frames.linked_rows(found, follow_ups(found)))
        groups += frames.groups_of(setting.labels, found, ranked=False)
        rows += sum(map(len, found.values()))
        check_count(rows)
    groups = groups or frames.groups_of({}, {}, ranked=False)
    return next(frames.pages(kind, axes, groups, np.concatenate(links)))


def ranked(
    kind: Kind,
    axes: Axes,
    settings: Iterable[Setting],
    methods: Sequence[str],
    min_support: float,
    rows: int | None = None,
) -> Iterator[pd.DataFrame]:
    """List each distinct finding once, with its standing across the settings."""
    found, links = rank(kind, axes, settings, methods, min_support)
    groups = frames.groups_of({}, found, ranked=True)
    linked = frames.linked_rows(found, links)
    return frames.pages(kind, axes, groups, linked, methods=methods, rows=rows)


def unrolled_share(axes: Axes, settings: Iterable[Setting], min_support: float) -> pd.DataFrame:
    """Count the base edges between two omic variables, and those with at least one unrolling."""
    labels, rows = [], []
    for setting in settings:
        networks = setting.networks(min_support)
        for (base, richer), findings in findings_of(UNROLLING, axes, networks).items():
            members = axes.members(base) & networks[richer].known
            counted = networks[base].present & np.outer(members, members)
            np.fill_diagonal(counted, False)
            ends = findings.nodes[:, 0], findings.nodes[:, -1]
            unrolled = np.zeros_like(counted)
            unrolled[ends] = counted[ends]
            scores = findings.score[counted[ends]]
            mean = scores.mean() if len(scores) else np.nan
            labels.append(setting.labels)
            rows.append(
                (axes.subsets[base], axes.subsets[richer], counted.sum(), unrolled.sum(), mean)
            )
    body = pd.DataFrame(rows, columns=["base", "richer", "edges", "unrolled", "mean_score"])
    body.insert(4, "share", body["unrolled"] / body["edges"])
    return labelled(labels, range(len(rows)), body)


def experiments(axes: Axes, settings: Iterable[Setting]) -> pd.DataFrame:
    """List how each experiment ended."""
    cells, rows = [], []
    columns = ["status", "replicates", "error"]
    for setting in settings:
        for subset, name in enumerate(axes.subsets):
            cells.append(cell_labels(setting, name))
            rows.append([setting.read(column, subset).item() for column in columns])
    return labelled(cells, range(len(rows)), pd.DataFrame(rows, columns=columns))


def cell_labels(setting: Setting, omics: str) -> dict[str, Any]:
    return {"method": None, "alignment": None, "omics": omics, **setting.labels}
