"""The tables that users ask of a cube."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from metalica_grid.analysis import frames
from metalica_grid.analysis.findings import UNROLLING, Kind, findings_of, follow_ups
from metalica_grid.analysis.networks import Axes, Setting
from metalica_grid.analysis.paths import check_count
from metalica_grid.analysis.ranking import rank
from metalica_grid.arrays import Ints


def edges(
    axes: Axes, settings: Iterable[Setting], subsets: Sequence[int], min_support: float
) -> pd.DataFrame:
    """List each experiment's edges at or above `min_support`."""
    cells, parts = [], []
    for setting in settings:
        for subset in sorted(set(setting.finished()) & set(subsets)):
            support = setting.read("support", subset)
            at = np.nonzero(support >= min_support)
            cells.append(cell_labels(setting, axes.subsets[subset]))
            parts.append((at[1], at[2], at[0], support[at], setting.read("weight", subset)[at]))
    nothing = (*np.empty((3, 0), dtype=np.int64), *np.empty((2, 0)))
    source, target, lag, support, weight = map(np.concatenate, zip(nothing, *parts, strict=True))
    frame = _repeated(cells, [len(part[0]) for part in parts]).assign(
        source=axes.names[source],
        target=axes.names[target],
        lag=lag,
        support=support,
        weight=weight,
    )
    return frame.take(np.argsort(-support, kind="stable")).reset_index(drop=True)


def per_setting(
    kind: Kind, axes: Axes, settings: Iterable[Setting], min_support: float, min_score: float
) -> pd.DataFrame:
    """List each setting's findings that reach `min_score`."""
    labels, parts, links, rows = [], [], [], 0
    for setting in settings:
        found = findings_of(kind, axes, setting.networks(min_support))
        found = {
            pair: findings.take(findings.score.round(frames.DECIMALS) >= min_score)
            for pair, findings in found.items()
        }
        if kind is not UNROLLING:
            links.append(rows + frames.linked_rows(found, follow_ups(found)))
        labels.append(setting.labels)
        parts.append(frames.findings_frame(kind, axes, found))
        rows += len(parts[-1])
        check_count(rows)
    body = pd.concat(parts or [frames.findings_frame(kind, axes, {})], ignore_index=True)
    frame = pd.concat([_repeated(labels, [len(part) for part in parts]), body], axis=1)
    return _sorted(kind, frame, np.concatenate([np.empty((0, 2), dtype=np.int64), *links]))


def ranked(
    kind: Kind, axes: Axes, settings: Iterable[Setting], methods: Sequence[str], min_support: float
) -> pd.DataFrame:
    """List each distinct finding once, with its standing across the settings."""
    found, links = rank(kind, axes, settings, methods, min_support)
    frame = frames.findings_frame(kind, axes, found, methods)
    return _sorted(kind, frame, frames.linked_rows(found, links))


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
    return pd.concat([_repeated(labels, [1] * len(rows)), body], axis=1)


def experiments(axes: Axes, settings: Iterable[Setting]) -> pd.DataFrame:
    """List how each experiment ended."""
    cells, rows = [], []
    columns = ["status", "replicates", "error"]
    for setting in settings:
        for subset, name in enumerate(axes.subsets):
            cells.append(cell_labels(setting, name))
            rows.append([setting.read(column, subset).item() for column in columns])
    return pd.concat(
        [_repeated(cells, [1] * len(rows)), pd.DataFrame(rows, columns=columns)], axis=1
    )


def cell_labels(setting: Setting, omics: str) -> dict[str, Any]:
    return {"method": None, "alignment": None, "omics": omics, **setting.labels}


def _sorted(kind: Kind, frame: pd.DataFrame, links: Ints) -> pd.DataFrame:
    if kind is UNROLLING:
        return frame.take(frames.best_first(frame)).reset_index(drop=True)
    return frames.numbered(frame, links)


def _repeated(labels: Sequence[Mapping[str, Any]], times: Sequence[int]) -> pd.DataFrame:
    """Repeat each group's labels for its rows. A setting that a method lacks is left blank."""
    distinct = pd.DataFrame(labels, columns=None if labels else ["method", "alignment"])
    for key in distinct:
        whole = all(type(one[key]) is int for one in labels if key in one)
        if whole and distinct[key].hasnans:  # or 3 parents would be written as 3.0
            distinct[key] = distinct[key].astype("Int64")
    return distinct.take(np.repeat(np.arange(len(labels)), times)).reset_index(drop=True)
