"""The tables of who responds: for each target whether subjects differ, and what predicts that."""

from typing import Any

import numpy as np
import pandas as pd

from metalica_grid.core.arrays import Arrays, Bools, Floats, Ints
from metalica_grid.data.grades import LEVEL
from metalica_grid.data.series import Series
from metalica_grid.effects.arrays import (
    EFFECT_ARRAYS,
    KEY,
    PREDICTOR_ARRAYS,
    RESPONSE_ARRAYS,
    as_matrices,
    as_rows,
)
from metalica_grid.effects.comparisons import ROUNDING
from metalica_grid.effects.model import less_covariates
from metalica_grid.effects.responses import Changes, changes_under, differing
from metalica_grid.effects.targets import Targets, all_targets
from metalica_grid.question.tasks import Answer
from metalica_grid.stats.estimates import difference, p_value, with_test
from metalica_grid.stats.fdr import gated_q
from metalica_grid.stats.least_squares import simple_slopes

MOST_PREDICTED = 50  # targets of one layer, for one treatment
_SELDOM_MISSED = 0.05
_KEPT = 10  # of each target's predictors, beside those that were found


def who_responds(series: Series, _allowed: Bools, effects: Answer) -> Answer:
    targets, totals = list(all_targets(series, drawn=True)), as_rows(EFFECT_ARRAYS, effects)
    moved = totals.groupby([*KEY, "target"])["q"].min()
    asked, frames = [], []
    for own in targets:
        values = less_covariates(own.visits, own.measured.values)
        for one in own.comparisons:
            if changes := changes_under(one):
                labels: dict[str, Any] = dict(zip(KEY, one.key, strict=False))
                labels |= {"family": own.family, "subjects": changes.treated.sum()}
                found = differing(changes, values)
                found["se"][~(found["se"] > ROUNDING)] = np.nan
                frames.append(pd.DataFrame(found | labels | {"target": own.names}))
                asked.append((labels, own, changes, values))
    if not frames:
        return {}
    table = pd.concat(frames, keys=range(len(frames)))
    p = p_value(*(table[key].to_numpy() for key in ("effect", "se", "df")))
    table["q"] = _rates(table, np.where(table["effect"] > 0, p / 2, 1 - p / 2))
    slopes = []
    for at, (labels, own, changes, values) in enumerate(asked):
        q = np.fmin(
            table.loc[at, "q"],
            moved.reindex(pd.MultiIndex.from_frame(frames[at][[*KEY, "target"]])).to_numpy(),
        )
        # An outcome is why the study was done, so it is asked about even if it did not move.
        chosen = q[(q <= LEVEL) | (not own.family)].nsmallest(MOST_PREDICTED).index.to_numpy()
        if len(chosen):
            slopes += [
                one.assign(**labels) for one in _predicted(targets, own, changes, values, chosen)
            ]
    return {"responses": as_matrices(RESPONSE_ARRAYS, [table]), "predictors": _best(slopes)}


def _rates(table: pd.DataFrame, p: Floats) -> Floats:
    return gated_q(p, [list(table.groupby([*KEY, "family"]).indices.values())])


def _predicted(
    every: list[Targets], targets: Targets, changes: Changes, values: Floats, chosen: Ints
) -> list[pd.DataFrame]:
    """With controls, a predictor's slope is the treated subjects' less theirs.

    Without any, the change is taken from the earlier visits, whose noise the baseline lacks.
    """
    moved = changes.of(values[:, chosen], "baseline" if changes.controlled else "earlier", "later")
    moved -= moved.groupby(changes.cell).transform("mean")
    # What is often not detected can fall only as far as its baseline is above the limit.
    used = np.concatenate([np.append(one.baseline, one.later) for one in changes.each])
    floored = targets.names[(targets.measured.seen[used] == 0).mean(axis=0) > _SELDOM_MISSED]
    frames, keys = [], [changes.treated, changes.cluster]
    moved = moved.groupby(keys).mean()
    for layer in (one for one in every if np.ptp(one.visits.time)):
        baseline = _baselines(layer, changes)
        baseline = (baseline - baseline.mean()) / baseline.std().where(baseline.std() > ROUNDING)
        baseline = baseline.groupby(keys).mean()
        arms = [
            simple_slopes(baseline.loc[arm].to_numpy(), moved.loc[arm].to_numpy())
            for arm in ([True, False] if changes.controlled else [True])
        ]
        found = difference(*arms) if changes.controlled else with_test(**arms[0])
        ends = pd.MultiIndex.from_product(
            [layer.names, targets.names[chosen]], names=["predictor", "target"]
        )
        rows = pd.DataFrame({key: own.ravel() for key, own in found.items()}, ends).reset_index()
        frames.append(rows[(rows["predictor"] != rows["target"]) | ~rows["target"].isin(floored)])
    return frames


def _baselines(layer: Targets, changes: Changes) -> pd.DataFrame:
    """Average another layer's visits from after the earlier ones, up to the baseline's end."""
    theirs, ours, rows = changes.visits, layer.visits, []
    for one in changes.each:
        since = theirs.time[one.earlier[-1]] if len(one.earlier) else -np.inf
        since = max(since, theirs.time[one.baseline[0]] - theirs.step / 2)
        timely = (ours.time > since) & (ours.time <= theirs.time[one.baseline[-1]])
        rows.append(np.flatnonzero(timely & (ours.subject == theirs.subject[one.later[0]])))
    whose = np.repeat(np.arange(len(rows)), list(map(len, rows)))
    means = pd.DataFrame(layer.measured.values[np.concatenate(rows)]).groupby(whose).mean()
    return means.reindex(range(len(rows)))


def _best(frames: list[pd.DataFrame]) -> Arrays:
    if not frames:
        return {}
    table = pd.concat(frames, ignore_index=True).dropna(subset="p")
    table = table.assign(q=_rates(table, table["p"].to_numpy())).sort_values("p", kind="stable")
    table = table[(table["q"] <= LEVEL) | (table.groupby([*KEY, "target"]).cumcount() < _KEPT)]
    return {name: table[name].to_numpy() for name in PREDICTOR_ARRAYS} if len(table) else {}
