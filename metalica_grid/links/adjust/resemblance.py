"""Describing the hidden factors, by the columns of the sample sheet that they resemble."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from metalica_grid.core.arrays import Arrays, Floats
from metalica_grid.core.schema import labels
from metalica_grid.data.grades import BASES, Basis
from metalica_grid.data.series import Series
from metalica_grid.data.trends import less_level, subject_means

_LEAST_SHARE, _MOST_COLUMNS = 0.1, 3


def described(series: Series, scores: Arrays) -> Arrays:
    """Say how each factor varies, and what it resembles."""
    visits, subjects = len(series.subject), len(series.subjects)

    def changes(table: Floats) -> Floats:
        return less_level(table, series.subject)

    def levels(table: Floats) -> Floats:
        return less_level(subject_means(table, series.subject), np.zeros(subjects, dtype=int))

    kinds = [(own, Basis.WITHIN, changes, visits - subjects) for own in scores["within"].T]
    kinds += [(own, Basis.BETWEEN, levels, subjects - 1) for own in scores["between"].T]
    return {
        "varies": labels(BASES[basis] for _, basis, _, _ in kinds),
        "resembles": labels(_resembling(own, series.sheet, rows, n) for own, _, rows, n in kinds),
    }


def _resembling(
    scores: Floats, sheet: pd.DataFrame, rows_of: Callable[[Floats], Floats], freedom: int
) -> str:
    """Name the columns that explain most of a factor's scores, each with its adjusted R².

    `rows_of` turns a table by visit into centred rows like those of the scores.
    """
    shares = {}
    for name, column in sheet.items():
        coded = column.to_frame() if column.dtype.kind == "f" else pd.get_dummies(column)
        terms = rows_of(coded.to_numpy(float))
        slopes, _, rank, _ = np.linalg.lstsq(terms, scores, rcond=1e-9)
        if 0 < rank < freedom / 2:
            left = ((scores - terms @ slopes) ** 2).sum() / (scores @ scores)
            shares[name] = 1 - left * freedom / (freedom - rank)
    best = pd.Series(shares, dtype=float).nlargest(_MOST_COLUMNS)
    return "; ".join(f"{name} ({share:.0%})" for name, share in best[best >= _LEAST_SHARE].items())
