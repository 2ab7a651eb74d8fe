"""What each link's grade rests on, and why it is not direct."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import ndtri

from metalica_grid.core.arrays import Arrays, Bools, Floats, Ints, taken
from metalica_grid.data.grades import Basis, Grade, Reason
from metalica_grid.links.arrays import LINK_ARRAYS
from metalica_grid.links.fit.blocks import Fits
from metalica_grid.question.tasks import Reader
from metalica_grid.stats.estimates import UPPER, half_width, p_value, with_interval
from metalica_grid.stats.moderation import IMPRECISION

# The fits' figures that no grade depends on.
DETAILS = (
    *("within_slope", "within_error", "between_slope", "between_error"),
    *("explained", "raised_by", "lowered_by", "given_factors"),
)
_PARTS = ("within", "between")
_TESTED, _RATES = ("slope", "se", "df"), ("p", "q", "q_without_prior")
_MODERATE = 0.3  # a link lacks data if an association of this correlation cannot be ruled out


def is_graded_by(part: str, name: str) -> bool:
    return part != "groups" and name not in DETAILS


def interpreted(
    links: Arrays, fits: Fits, blocks: Sequence[Reader], places: Sequence[Ints]
) -> Arrays:
    """Give links their estimates and reasons, a block at a time, since each takes many steps.

    There may be millions, so estimates and rates are changed in place.
    """
    count = len(links["grade"])
    found: Arrays = {"why_not_direct": np.full(count, Reason.TOO_LITTLE_DATA, np.int8)}
    if not fits.direct:
        return found
    found |= {"effect": fits.direct["slope"], "se": fits.direct["se"], "df": fits.direct["df"]}
    found |= {key: links[key] for key in _RATES if key in links}

    def fill(rows: Ints, arrays: Arrays) -> None:
        for name, values in arrays.items():
            if name not in found:
                found[name] = np.full(count, LINK_ARRAYS[name].no_answer, values.dtype)
            found[name][rows] = values

    for read, rows in (pair for pair in zip(blocks, places, strict=True) if len(pair[1])):
        details = Fits(**read(lambda part, name: part != "groups" and name in DETAILS))
        grade = links["grade"][rows]
        direct = {key: fits.direct[key][rows] for key in ("slope", "p")} | details.direct
        plain = {key: fits.plain[key][rows] for key in ("slope", "se", "scale")} | details.plain
        weaker = (grade == Grade.ASSOCIATED) | np.isnan(direct["p"])
        slopes = {k: np.where(weaker, plain[f"{k}_slope"], direct[f"{k}_slope"]) for k in _PARTS}
        fill(rows, {f"{part}_effect": own for part, own in slopes.items()})
        fill(rows, _reasons(direct, plain, grade))
        # The rest is needed only of the few findings.
        some = np.flatnonzero(grade)
        direct, plain = (taken(fits[k], rows[some]) | taken(details[k], some) for k in range(2))
        basis = {"rests_on": _basis(direct, plain, weaker[some])}
        fill(rows[some], basis | _estimate(direct, taken(links, rows[some]) | basis))
    return found | with_interval(found["effect"], found["se"], found["df"])


def _basis(direct: Arrays, plain: Arrays, weaker: Bools) -> Ints:
    """Say whether each finding rests on changes within subjects, on their levels, or on both."""
    own = {key: np.where(weaker, plain[key], direct[key]) for key in plain}
    parts = _part(own, False), _part(own, True)
    within, between = (np.sign(own["slope"]) * b > half_width(se, df) for b, se, df in parts)
    basis = np.select([within == between, within], [Basis.BOTH, Basis.WITHIN], Basis.BETWEEN)
    return basis.astype(np.int8)


def _part(fits: Arrays, between: Any) -> tuple[Floats, Floats, Floats]:
    """Give the slope within or between subjects, its error, and its degrees of freedom."""
    slope = np.where(between, fits["between_slope"], fits["within_slope"])
    error = np.where(between, fits["between_error"], fits["within_error"])
    # Stretches of time add to the evidence within subjects alone.
    count = np.minimum(fits["n_effective"], np.where(between, fits["subjects"], fits["units"]))
    return slope, error, (count - 1).clip(1)


def _estimate(direct: Arrays, links: Arrays) -> Arrays:
    """Give the slope that was tested, or the one part of it on which a direct link rests.

    Pooled with a part that shows nothing, a real effect would look smaller than it is.
    """
    slope, error, df = _part(direct, between := links["rests_on"] == Basis.BETWEEN)
    df = np.where(between, df, direct["df"])
    se = np.maximum(np.hypot(error, IMPRECISION * direct["scale"]), direct["se"])
    alone = (links["grade"] >= Grade.SET) & (links["rests_on"] != Basis.BOTH)
    alone &= (direct["lag"] == 0) & (np.abs(slope) > half_width(se, df))
    own = np.where(alone, [slope, se, df], [direct[key] for key in _TESTED])
    rates = {key: links[key].copy() for key in _RATES if key in links}
    rates["p"][alone] = p_value(slope[alone], se[alone], df[alone])
    for rate in rates.values():  # this changes no grade, since p is below 0.05
        rate[alone] = np.maximum(rate[alone], rates["p"][alone])
    return dict(zip(("effect", "se", "df"), own, strict=True)) | rates


def _reasons(direct: Arrays, plain: Arrays, grade: Ints) -> Arrays:
    """Say why a link is not direct, by the largest part of its association.

    Those are what is left of it, what the controls account for, and what the hidden factors do.
    """
    with np.errstate(divide="ignore", invalid="ignore"):
        # A source that a control repeats exactly has no slope of its own.
        left = np.nan_to_num(direct["slope"] / plain["slope"])
        explained = np.nan_to_num(direct["explained"] / plain["slope"])
        largest = (np.abs(plain["slope"]) + ndtri(UPPER) * plain["se"]) / plain["scale"]
    hidden = np.where(direct["given_factors"], 1 - left - explained, -np.inf)
    unsure = (grade == Grade.SET) | np.isnan(direct["p"]) | (left >= np.maximum(explained, hidden))
    cases = {
        Reason.NONE: grade == Grade.DIRECT,
        Reason.NO_ASSOCIATION: (grade == Grade.NONE) & (largest < _MODERATE),
        Reason.TOO_LITTLE_DATA: (grade == Grade.NONE) | unsure,
        Reason.VARIABLE: explained >= hidden,
    }
    reason = np.select(list(cases.values()), list(cases), Reason.HIDDEN_FACTOR)
    culprit = np.where(plain["slope"] > 0, direct["raised_by"], direct["lowered_by"])
    culprit = np.where(reason == Reason.VARIABLE, culprit, -1)
    return {"why_not_direct": reason.astype(np.int8), "explained_by": culprit}
