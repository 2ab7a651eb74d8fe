"""The forecasts in steps that can run on separate workers: the fit, each fold, and the skill."""

import numpy as np

from metalica_grid.core.arrays import Bools, joined, taken
from metalica_grid.core.errors import InputError
from metalica_grid.data.series import Series
from metalica_grid.data.stretches import FEWEST_SUBJECTS, folds_of, independent_clusters
from metalica_grid.forecast.arrays import SKILL_ARRAYS, as_arrays
from metalica_grid.forecast.cases import laid_out
from metalica_grid.forecast.skill import held_out, skill_table
from metalica_grid.forecast.training import trained
from metalica_grid.question.tasks import Answer


def count_folds(series: Series, folds: int) -> int:
    """Refuse a study in which no skill could be measured."""
    followed = np.diff(series.subject) == 0
    clusters = len(np.unique(independent_clusters(series)[1:][followed]))
    if clusters < FEWEST_SUBJECTS:
        raise InputError(
            f"A forecast needs {FEWEST_SUBJECTS} subjects with two visits or more, so that it "
            f"can be tried on unseen ones, and there are {clusters}. Add subjects."
        )
    return min(folds, clusters)


def fit_all(series: Series, _allowed: Bools | None = None) -> Answer:
    return as_arrays(trained(*laid_out(series)))


def fit_fold(
    series: Series, _allowed: Bools | None = None, *, fold: int, folds: int, seed: int
) -> Answer:
    outline, cases, floors = laid_out(series)
    # Those with one visit have nothing to forecast, and always train.
    followed, dealt = np.bincount(series.subject) > 1, np.full(len(series.subjects), -1)
    cluster = independent_clusters(series)[cases.is_first]
    followed = np.isin(cluster, cluster[followed])
    dealt[followed] = folds_of(cluster[followed], folds, seed)
    return held_out(outline, cases, floors, dealt == fold)


def judge(series: Series, _allowed: Bools | None, *folds: Answer) -> Answer:
    found = joined(folds)
    table = skill_table(laid_out(series)[0], independent_clusters(series), found)
    held = taken(
        {key: found[key] for key in ("visit", "measured", "mean", "low", "high")},
        np.argsort(found["visit"]),
    )
    visit = held.pop("visit")
    held |= {
        "who": series.subjects[series.subject[visit]],
        "when": series.time[visit],
        "name": series.names,
    }
    return {"skill": {key: table[key].to_numpy() for key in SKILL_ARRAYS}, "held_out": held}
