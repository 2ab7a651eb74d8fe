"""An estimate is an effect, its standard error and their degrees of freedom.

Every table's interval and p-value follow from those three, here, and so can never disagree.
"""

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.special import stdtr, stdtrit

from metalica_grid.core.arrays import Arrays, Floats
from metalica_grid.core.schema import Array
from metalica_grid.data.grades import CONFIDENCE

UPPER = (1 + CONFIDENCE) / 2  # the quantile at which an interval ends
# The t distribution's 97.5% point is smooth in 1 / df. Its spline is true to 12 digits, and quick.
_INVERSE = np.linspace(1e-9, 1, 2000)
_T_POINT = CubicSpline(_INVERSE, stdtrit(1 / _INVERSE, UPPER))


def estimate_arrays(dims: tuple[str, ...], meaning: str, name: str = "effect") -> dict[str, Array]:
    return {
        name: Array(dims, meaning),
        "se": Array(dims, f"the {name}'s standard error"),
        "df": Array(dims, "the degrees of freedom of that error"),
        "low": Array(dims, f"the lower end of the {name}'s 95% interval"),
        "high": Array(dims, f"the upper end of the {name}'s 95% interval"),
        "p": Array(dims, f"the {name}'s two-sided p-value"),
    }


def p_value(effect: Floats, se: Floats, df: Floats) -> Floats:
    return np.asarray(2 * stdtr(df, -np.abs(effect) / se))


def half_width(se: Floats, df: Floats) -> Floats:
    point = _T_POINT(1 / df)
    point[df < 1] = stdtrit(df[df < 1], UPPER)
    return np.asarray(se * point)


def with_interval(effect: Floats, se: Floats, df: Floats) -> Arrays:
    half = half_width(se, df)
    return {"effect": effect, "se": se, "df": df, "low": effect - half, "high": effect + half}


def with_test(effect: Floats, se: Floats, df: Floats) -> Arrays:
    return with_interval(effect, se, df) | {"p": p_value(effect, se, df)}


def difference(first: Arrays, second: Arrays) -> Arrays:
    """Take one estimate from another that is independent of it, by Welch's (1947) test."""
    effect, se = first["effect"] - second["effect"], np.hypot(first["se"], second["se"])
    df = se**4 / (first["se"] ** 4 / first["df"] + second["se"] ** 4 / second["df"])
    return with_test(effect, se, df)
