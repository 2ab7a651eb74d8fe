"""An estimate is an effect, its standard error and their degrees of freedom.

Every table's interval and p-value follow from those three, here, and so can never disagree.
"""

import numpy as np
from numpy.polynomial import Chebyshev
from scipy.special import ndtr, stdtr, stdtrit

from metalica_grid.core.arrays import Arrays, Floats, in_chunks
from metalica_grid.core.schema import Array
from metalica_grid.data.grades import CONFIDENCE

UPPER = (1 + CONFIDENCE) / 2  # the quantile at which an interval ends
# The t distribution's 97.5% point is smooth in 1 / df. This polynomial is true to 12 digits.
_T_POINT = Chebyshev.interpolate(lambda x: stdtrit(1 / x, UPPER), 20, (0, 1))


def estimate_arrays(dims: tuple[str, ...], meaning: str, name: str = "effect") -> dict[str, Array]:
    return {
        name: Array(dims, meaning),
        "se": Array(dims, f"the {name}'s standard error"),
        "df": Array(dims, "the degrees of freedom of that error"),
        "low": Array(dims, f"the lower end of the {name}'s 95% interval"),
        "high": Array(dims, f"the upper end of the {name}'s 95% interval"),
        "p": Array(dims, f"the {name}'s two-sided p-value"),
    }


def t_below(t: Floats, df: Floats) -> Floats:
    """The t distribution's share below `t`.

    Most links are noise, with a small t and ample freedom. There, Hill's (1970) series is true to
    nine digits, and eight times as fast.
    """
    t, df = np.broadcast_arrays(t, df)
    share = in_chunks(_hill, t, df)
    hard = ~((np.abs(t) <= 4) & (df >= 30) & np.isfinite(share))
    share[hard] = stdtr(df[hard], t[hard])
    return share


@np.errstate(all="ignore")
def _hill(t: Floats, df: Floats) -> Floats:
    y, b = (df - 0.5) * np.log1p(t * t / df), 48 * (df - 0.5) ** 2
    series = (((-0.4 * y - 3.3) * y - 24) * y - 85.5) / (0.8 * y * y + 100 + b) + y + 3
    return np.asarray(ndtr(np.copysign((series / b + 1) * np.sqrt(y), t)))


def p_value(effect: Floats, se: Floats, df: Floats) -> Floats:
    return np.asarray(2 * t_below(-np.abs(effect) / se, df))


def half_width(se: Floats, df: Floats) -> Floats:
    point = in_chunks(_T_POINT, 1 / df)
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
