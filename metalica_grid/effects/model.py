"""The model of the design: subjects' levels, conditions, covariates and time, in one fit."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from metalica_grid.core.arrays import Arrays, Bools, Floats, Ints
from metalica_grid.data.design import recovery_terms
from metalica_grid.data.trends import subject_means
from metalica_grid.effects.conditions import Cause, Condition, Visits
from metalica_grid.stats.least_squares import Regression, least_squares

TIME = "the time"
_BY_ROW = ("rows", "tested", "stratum", "cluster", "weight")


@dataclass(frozen=True)
class Model:
    """A regression on some of a layer's visits."""

    rows: Ints  # the visits, which may repeat
    tested: Floats  # (row, term)
    contrasts: Floats  # (contrast, term), of the tested terms
    beside: dict[str, Floats]  # the other terms, by what they stand for
    stratum: Ints
    cluster: Ints
    weight: Floats

    def _whole(self) -> tuple[Regression, Floats]:
        terms = np.column_stack([self.tested, *self.beside.values()]).astype(float)
        contrasts = np.pad(self.contrasts, [(0, 0), (0, terms.shape[1] - self.tested.shape[1])])
        return Regression(terms, self.stratum, self.cluster, self.weight), contrasts

    def of_rows(self, kept: Bools) -> "Model":
        arrays = {key: getattr(self, key)[kept] for key in _BY_ROW}
        return replace(self, beside={k: own[kept] for k, own in self.beside.items()}, **arrays)

    def fit(self, values: Floats) -> Arrays:
        """Estimate `[contrast, target]` arrays from the values of its rows."""
        return least_squares(*self._whole(), values)

    def can_tell(self) -> bool:
        regression, contrasts = self._whole()
        return len(self.rows) > 0 and regression.can_tell(contrasts)

    def confounders(self) -> list[str]:
        """Name as few of the other terms as, together, repeat the tested ones."""
        needed = self.beside
        for name in self.beside:
            fewer = {other: own for other, own in needed.items() if other != name}
            needed = needed if replace(self, beside=fewer).can_tell() else fewer
        return list(needed)


def design_model(
    visits: Visits,
    cause: Cause,
    tested: Collection[Condition],
    *,
    within: bool,
    lasting: bool = True,
) -> Model:
    """Estimate the first of the `tested` conditions, less the second if there is one.

    `within` gives each subject a level. Otherwise subjects are compared, and each counts once.
    `lasting` gives the visits after the tested conditions terms of their own.
    """
    beside = {TIME: np.hstack([np.eye(one.max() + 1)[one] for one in visits.slots])}
    for other in visits.causes:
        own = [cause.trend] if other is cause and cause.trend in tested else other.terms
        terms = [other.unknown, *(one.amount for one in own if one and one not in tested)]
        for one in (one for one in own if one and (lasting or one not in tested)):
            fading = visits.recovering(one)[:, None] * recovery_terms(one.phase)
            # If everyone has it sooner or later, what lasts for good can hardly be told from time.
            for_all = one in tested and visits.ever(one.on).all()
            terms.append(fading[:, :-1] if for_all else fading)
        table = np.column_stack(terms)
        beside[other.name] = table[:, table.any(axis=0)]
    return Model(
        rows=np.arange(len(visits.time)),
        tested=np.column_stack([one.amount for one in tested]),
        contrasts=np.array([[1.0, -1.0][: len(tested)]]),
        beside=beside | visits.covariates,
        stratum=visits.subject * within,
        cluster=visits.cluster,
        weight=np.bincount(visits.subject)[visits.subject].astype(float) ** (within - 1),
    )


def less_covariates(visits: Visits, values: Floats) -> Floats:
    """Remove the covariates' effects within subjects, as fitted beside conditions and a drift."""
    if not visits.covariates:
        return values
    covariates = np.hstack([*visits.covariates.values()])
    terms = np.column_stack([covariates, visits.time, *(one.amount for one in visits.conditions)])
    regression = Regression(terms, visits.subject, visits.cluster, np.ones(len(terms)))
    filled = np.where(
        np.isnan(values), subject_means(values, visits.subject)[visits.subject], values
    )
    slopes = np.linalg.lstsq(regression.centred(terms), np.nan_to_num(filled))[0]
    return np.asarray(values - covariates @ slopes[: covariates.shape[1]])
