"""The model of the design: subjects' levels, conditions, covariates and time, in one fit."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import block_diag

from metalica_grid.core.arrays import Arrays, Bools, Floats, Ints
from metalica_grid.data.design import recovery_terms
from metalica_grid.data.trends import subject_means
from metalica_grid.effects.conditions import Cause, Condition, Visits
from metalica_grid.stats.estimates import p_value
from metalica_grid.stats.least_squares import Regression, least_squares

TIME, _LASTING = "the time", "a lasting change"
_SURELY = 0.001  # so small a p-value that choosing a model by it leaves the error rate as it is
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

    def whole(self) -> tuple[Regression, Floats]:
        terms = np.column_stack([self.tested, *self.beside.values()]).astype(float)
        contrasts = np.pad(self.contrasts, [(0, 0), (0, terms.shape[1] - self.tested.shape[1])])
        return Regression(terms, self.stratum, self.cluster, self.weight), contrasts

    def of_rows(self, kept: Bools) -> "Model":
        arrays = {key: getattr(self, key)[kept] for key in _BY_ROW}
        return replace(self, beside={k: own[kept] for k, own in self.beside.items()}, **arrays)

    def fit(self, values: Floats) -> Arrays:
        """Estimate `[contrast, target]` arrays from the values of its rows."""
        return least_squares(*self.whole(), values)

    def can_tell(self) -> bool:
        regression, contrasts = self.whole()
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
    return Model(
        rows=np.arange(len(visits.time)),
        tested=np.column_stack([one.amount for one in tested]),
        contrasts=np.array([[1.0, -1.0][: len(tested)]]),
        beside=other_terms(visits, tested, cause, lasting=lasting),
        stratum=visits.subject * within,
        cluster=visits.cluster,
        weight=np.bincount(visits.subject)[visits.subject].astype(float) ** (within - 1),
    )


def other_terms(
    visits: Visits, tested: Collection[Condition], cause: Cause | None, *, lasting: bool = True
) -> dict[str, Floats]:
    """Give the terms of the time, of what else was set, and of the covariates."""
    beside = {TIME: np.hstack([np.eye(one.max() + 1)[one] for one in visits.slots])}
    for other in visits.causes:
        own = [other.trend] if other is cause and other.trend in tested else other.terms
        terms = np.column_stack([other.pauses, *(k.amount for k in own if k and k not in tested)])
        beside[other.name] = terms[:, terms.any(axis=0)]
        for one in (one for one in own if one and (lasting or one not in tested)):
            fading = _fading(visits, other, one)
            if list(tested) == [one] and visits.ever(one.on).all():
                fading, beside[_LASTING] = np.split(fading, [-1], axis=1)
            name = f"the recovery from {one.cause if one is other.trend else one.level}"
            beside[name] = np.hstack(
                [beside.get(name, fading[:, :0]), fading[:, fading.any(axis=0)]]
            )
    return beside | visits.covariates


def _fading(visits: Visits, cause: Cause, condition: Condition) -> Floats:
    """Give the terms of a recovery, of which the last is for what stays for good."""
    after = visits.recovering(condition) & (cause.spared if cause.trend else True)
    if not (cause.spared & ~after).any():  # only those who were taken off it can be the controls
        after = after & ~cause.spared
    return np.asarray(after[:, None] * recovery_terms(condition.phase))


def as_it_lasts(model: Model, values: Floats) -> Arrays:
    """Fit the model. Where an effect is sure, and has faded, estimate it without a lasting change.

    If everyone is treated sooner or later, that term can hardly be told from the time, and doubles
    the error.
    """
    if _LASTING not in model.beside or not model.beside[_LASTING].any():
        return model.fit(values)
    faded = replace(model, beside={k: own for k, own in model.beside.items() if k != _LASTING})
    terms = np.column_stack([model.tested, model.beside[_LASTING]])
    both = replace(faded, tested=terms, contrasts=block_diag(model.contrasts, 1)).fit(values)
    (effect, lasting), is_sure = both["effect"], p_value(**both)[0] <= _SURELY
    is_gone = is_sure & (2 * lasting * np.sign(effect) < np.abs(effect))
    return {key: np.where(is_gone, own, both[key][:1]) for key, own in faded.fit(values).items()}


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
