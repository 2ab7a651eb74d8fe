"""Each comparison's effect on each target, with its error rate."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from metalica_grid.core.arrays import Arrays, Bools, Floats, Ints
from metalica_grid.data.grades import LEVEL
from metalica_grid.data.series import Series
from metalica_grid.effects.arrays import EFFECT_ARRAYS, KEY, as_matrices
from metalica_grid.effects.comparisons import ROUNDING, Comparison
from metalica_grid.effects.conditions import INOCULUM, PER_UNIT
from metalica_grid.effects.targets import Targets, all_targets
from metalica_grid.question.tasks import Answer
from metalica_grid.stats.estimates import p_value, with_interval
from metalica_grid.stats.fdr import gated_q, q_values
from metalica_grid.stats.moderation import shrunk, usual_variance

_COMPARISON = [*KEY, "basis"]
_MISSING, _TOO_FEW = "too many missing values", "too few independent replicates"
_TOO_FEW_SHARES = "too few replicates, or too few other species to read a share against; give loads"
_BY_WELLS = "rests on replicate wells, and so holds only for these very communities"
_TOO_FEW_COMMUNITIES = "cannot be told from the other members, where the target was put in"
_ESTIMATE = ("effect", "se", "df")
_SELDOM = 0.1  # a feature that is detected less often has an error unlike the others'
_ENOUGH_FREEDOM = 10  # up to which an error borrows from those of the other features


def total_effects(series: Series, _allowed: Bools) -> Answer:
    frames = [rows for own in all_targets(series) for rows in _each_comparison(own)]
    if not frames:
        return {}
    table = pd.concat(frames, ignore_index=True)
    table["q"] = rates(table, table["joint_p"].to_numpy())
    doubted = (table["doubt"] != "") & (table["q"] > LEVEL) & (table["plain_p"] <= 0.05)
    table["reason"] = table["reason"].mask(doubted, table["doubt"])
    return as_matrices(EFFECT_ARRAYS, [table])


def _each_comparison(targets: Targets) -> Iterator[pd.DataFrame]:
    for one in targets.comparisons:
        yield _rows(targets, one, one.readings(targets.measured), one.obstacle)
    if members := targets.members:
        found = members.fit(targets.measured)
        by_wells = found.pop("by_wells") & np.isfinite(found["se"])
        for at, one in enumerate(members.comparisons()):
            rows = _rows(targets, one, {"": {key: own[at] for key, own in found.items()}}, "")
            rows["reason"] = rows["reason"].replace(_MISSING, _TOO_FEW_COMMUNITIES)
            rows["reason"] = rows["reason"].mask(by_wells[at], _BY_WELLS)
            if targets.measured.relative:
                rows["reason"] = rows["reason"].replace(_TOO_FEW, _TOO_FEW_SHARES)
            yield rows[~rows["target"].isin(members.sets[at])].assign(asked=INOCULUM)


def _rows(
    targets: Targets, comparison: Comparison, readings: dict[str, Arrays], obstacle: str
) -> pd.DataFrame:
    detected = comparison.detected(targets.measured)
    found = most_cautious(list(readings.values()), detected)
    unchanged = (readings[""]["se"] <= ROUNDING) & (np.abs(readings[""]["effect"]) <= ROUNDING)
    found["effect"][unchanged] = np.nan
    reasons = {
        obstacle: np.full(len(unchanged), bool(obstacle)),
        "absent or constant throughout": unchanged,
        _MISSING: np.isnan(found["effect"]),
        _TOO_FEW: np.isnan(found["p"]),
        "was measured only after it ended": np.full(len(unchanged), comparison.condition.late),
    }
    visits, sides = targets.visits, comparison.sides
    columns: dict[str, Any] = dict(zip(_COMPARISON, comparison.key, strict=True))
    return pd.DataFrame(found | columns).assign(
        in_events=comparison.main and comparison.cause.kind == "event",
        event=comparison.event,
        target=targets.names,
        family=targets.family,
        unit=targets.unit,
        doubt=np.array(list(readings))[found["doubt"]],
        reason=np.select(list(reasons.values()), list(reasons), ""),
        subjects=_distinct(visits.subject, sides[0], targets.measured.values),
        clusters=_distinct(visits.cluster, sides[0] | sides[1], targets.measured.values),
        asked=repr(comparison.key),
        detected=detected[0],
        detected_versus=detected[1],
    )


def _distinct(unit: Ints, rows: Bools, values: Floats) -> Ints:
    """Count the units in which each target is known, at some rows."""
    order = np.flatnonzero(rows)[np.argsort(unit[rows], kind="stable")]
    starts = np.flatnonzero(np.diff(unit[order], prepend=-1))
    return np.asarray(np.logical_or.reduceat(np.isfinite(values)[order], starts).sum(axis=0))


def most_cautious(readings: list[Arrays], detected: Floats) -> Arrays:
    """Give the estimate that is nearest to 0.

    An effect must show in every reading, with one sign. That is `joint_p` (Berger 1982), and
    `doubt` is the reading that speaks most against it.
    """
    readings = [steadied(one, detected) for one in readings]
    effect, se, df = (np.array([one[key] for one in readings]) for key in _ESTIMATE)
    p = p_value(effect, se, df)
    against = np.where(np.sign(effect) == np.sign(effect[0]), p, 1.0)
    against[np.isnan(p)] = np.nan
    at = np.nan_to_num(np.abs(effect), nan=np.inf).argmin(axis=0), np.arange(effect.shape[1])
    doubts = {"joint_p": against.max(axis=0), "doubt": against.argmax(axis=0), "plain_p": p[0]}
    return with_interval(effect[at], se[at], df[at]) | {"p": p[at]} | doubts


def steadied(estimate: Arrays, detected: Floats) -> Arrays:
    """With few replicates, draw each error towards those of the layer's common features."""
    common = detected.max(axis=0) >= _SELDOM
    valid = (estimate["se"] > ROUNDING) & (estimate["df"] > 0)
    se, df = (np.where(valid, estimate[key], np.nan) for key in ("se", "df"))
    if (own := valid & common).any() and (freedom := float(np.median(df[own]))) < _ENOUGH_FREEDOM:
        usual, gained = usual_variance(se[own] ** 2, freedom, _ENOUGH_FREEDOM - freedom)
        se, df = np.sqrt(shrunk(se**2, df, usual, gained)), df + gained
    return estimate | {"se": se, "df": df}


def rates(table: pd.DataFrame, p: Floats) -> Floats:
    """Give q within each comparison and family. All inoculated species count as one comparison.

    The rows of single doses ask again what the trend asks. So their q is not below that of the
    claim that the cause moves the target at all (Simes 1986; Heller et al. 2009).
    """
    q = gated_q(p, [list(table.groupby(["asked", "family"]).indices.values())])
    is_trend, keys = table["level"] == PER_UNIT, ["cause", "family", "target"]
    if (dosed := table["cause"].isin(table["cause"][is_trend]) & np.isfinite(p)).any():
        each = pd.Series(p[dosed]).groupby(by := [table[key][dosed].to_numpy() for key in keys])
        any_p = (p[dosed] * each.transform("size") / each.rank(method="max")).groupby(by).min()
        any_q = any_p.clip(upper=1).groupby(level=[0, 1]).transform(q_values)
        floor = any_q[pd.MultiIndex.from_arrays(by)].to_numpy()
        q[dosed] = np.where(is_trend[dosed], q[dosed], np.maximum(q[dosed], floor))
    return q
