"""Which columns of the sample sheet a hidden factor resembles."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from metalica_grid.core.arrays import Floats

_LEAST_SHARE, _MOST_COLUMNS = 0.1, 3


def resembling(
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
