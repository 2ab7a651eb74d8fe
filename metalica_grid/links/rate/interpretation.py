"""What each link's grade rests on, and why it is not direct."""

from typing import Any

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.special import stdtrit

from metalica_grid.core.arrays import Arrays, Floats, Ints, taken
from metalica_grid.data.grades import Basis, Grade, Reason
from metalica_grid.links.fit.blocks import Fits
from metalica_grid.stats.moderation import IMPRECISION

# The fits' figures that no grade depends on.
DETAILS = (
    *("within_slope", "within_error", "between_slope", "between_error"),
    *("explained", "raised_by", "lowered_by", "given_factors"),
)
_LINKS_AT_ONCE = 50_000
# The t distribution's 97.5% point is smooth in 1 / freedom, and its spline is true to 12 digits.
_INVERSE = np.linspace(1e-9, 1, 2000)
_T_POINT = CubicSpline(_INVERSE, stdtrit(1 / _INVERSE, 0.975))
_MODERATE = 0.3  # a link lacks data if an association of this correlation cannot be ruled out


def interpreted(links: Arrays, fits: Fits) -> Arrays:
    """Give links their effects and reasons, some at a time, since each takes many steps."""
    found, grade = Arrays(), links["grade"]
    if not fits.direct:
        return {"why_not_direct": np.full(len(grade), Reason.TOO_LITTLE_DATA)}
    for first in range(0, len(grade), _LINKS_AT_ONCE):
        rows = slice(first, first + _LINKS_AT_ONCE)
        own = taken(fits.direct, rows), taken(fits.plain, rows), grade[rows]
        for name, values in (_effects(*own) | _reasons(*own)).items():
            found.setdefault(name, np.empty(len(grade), values.dtype))[rows] = values
    return found


def _effects(direct: Arrays, plain: Arrays, grade: Ints) -> Arrays:
    """Say which evidence each finding rests on, and give the direct effect with its interval."""
    # A lagged association pools all subjects, which blurs its part within them.
    plain = plain | {
        key: np.where(direct["lag"], direct[key], plain[key])
        for key in ("within_slope", "within_error")
    }
    weaker = (grade == Grade.ASSOCIATED) | np.isnan(direct["p"])
    own = {key: np.where(weaker, plain[key], direct[key]) for key in plain}
    clear = [
        np.sign(own["slope"]) * own[f"{part}_slope"]
        > _half_width(own[f"{part}_error"], own, part == "between")
        for part in ("within", "between")
    ]
    basis = np.select([clear[0] == clear[1], clear[0]], [Basis.BOTH, Basis.WITHIN], Basis.BETWEEN)
    # The two slopes estimate different things, so a mixture would have no true value to cover.
    levels = np.isnan(direct["within_slope"]) | (
        (basis == Basis.BETWEEN) & (grade > Grade.ASSOCIATED)
    )
    effect, error = (
        np.where(levels, direct[f"between_{key}"], direct[f"within_{key}"])
        for key in ("slope", "error")
    )
    half = _half_width(np.hypot(error, IMPRECISION * direct["unit"]), direct, levels)
    return {
        "effect": effect,
        "low": np.where(np.isnan(direct["p"]), np.nan, effect - half),
        "high": np.where(np.isnan(direct["p"]), np.nan, effect + half),
        "within_effect": own["within_slope"],
        "between_effect": own["between_slope"],
        "rests_on": np.where(grade == Grade.NONE, Basis.NONE, basis).astype(np.int8),
    }


def _half_width(error: Floats, fits: Arrays, between: Any) -> Floats:
    """Stretches of time add to the evidence within subjects alone."""
    count = np.where(between, fits["subjects"], fits["units"])
    return np.asarray(error * _T_POINT(1 / (np.minimum(fits["n_effective"], count) - 1).clip(1)))


def _reasons(direct: Arrays, plain: Arrays, grade: Ints) -> Arrays:
    """Say why a link is not direct, by what took away at least half of its association."""
    with np.errstate(divide="ignore", invalid="ignore"):
        # A source that a control repeats exactly has no slope of its own.
        left, explained = (
            np.nan_to_num(direct[key] / plain["slope"]) for key in ("slope", "explained")
        )
        largest = (np.abs(plain["slope"]) + 2 * plain["steady_error"]) / plain["unit"]
    unsure = (grade == Grade.SET) | np.isnan(direct["p"]) | (left >= 0.5)
    factors, lagged = direct["given_factors"] > 0, direct["lag"] > 0
    cases = {
        Reason.NONE: grade == Grade.DIRECT,
        Reason.NO_ASSOCIATION: (grade == Grade.NONE) & (largest < _MODERATE),
        Reason.TOO_LITTLE_DATA: (grade == Grade.NONE) | unsure,
        Reason.VARIABLE: (explained >= (1 - left) / 2) | ~(factors | lagged),
        Reason.HIDDEN_FACTOR: factors,
    }
    reason = np.select(list(cases.values()), list(cases), Reason.LEVELS)
    culprit = np.where(plain["slope"] > 0, direct["raised_by"], direct["lowered_by"])
    return {
        "why_not_direct": reason.astype(np.int8),
        "explained_by": np.where(reason == Reason.VARIABLE, culprit, -1),
    }
