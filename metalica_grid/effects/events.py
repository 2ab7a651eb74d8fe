"""From the contrasts of events' windows to their error rates and grades."""

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit

from metalica_grid.core.arrays import Arrays, Floats, Ints, Names
from metalica_grid.data.grades import Basis, Grade, Reason
from metalica_grid.data.schema import LINK_ARRAYS
from metalica_grid.stats import fdr as rates
from metalica_grid.stats.fdr import LEVEL

_ROUNDING = 1e-9  # the error of what never changes, such as a feature that is absent throughout


def rated_events(tests: Arrays, layer: Names) -> tuple[Arrays, Arrays]:
    """Give each event's whole effect on each target, and the same pairs as graded links.

    `tests` has `[link, kind, reading]` arrays, and the kinds start with the whole effect and the
    direct one.
    """
    keys = [tests["source"], layer[tests["target"]]]
    families = list(pd.Series(tests["source"]).groupby(keys).indices.values())
    error, freedom = _steadied(tests, families)
    whole, direct = (
        _most_cautious(tests["slope"][:, kinds], error[:, kinds], freedom[:, kinds], shown)
        for kinds, shown in ((slice(1), 0), (slice(None), 1))
    )
    whole["effect"][tests["error"][:, 0, 0] <= _ROUNDING] = np.nan
    # An event often moves most features.
    whole["q"] = rates.gated_q(whole["p"], [families], adaptive=True)
    direct["q"] = np.maximum(rates.gated_q(direct["p"], [families]), whole["q"])

    count = len(whole["q"])
    links = {name: np.full(count, one.no_answer) for name, one in LINK_ARRAYS.items()}
    for own in (one[np.isfinite(direct["p"][one])] for one in families):
        links["local_fdr"][own] = rates.local_fdr(direct["p"][own])
    found = [direct["q"] <= LEVEL, whole["q"] <= LEVEL]
    grade = np.select(found, [Grade.DIRECT, Grade.ASSOCIATED], Grade.NONE)
    passed_on = (grade == Grade.ASSOCIATED) & (tests["passed_by"] >= 0)
    reasons = {
        Reason.NONE: grade == Grade.DIRECT,
        Reason.VARIABLE: passed_on,
        Reason.NO_ASSOCIATION: whole["p"] > 0.5,
    }
    ends = {end: tests[end] for end in ("source", "target")}
    links |= (
        direct
        | ends
        | {
            "lag": np.zeros(count, dtype=int),
            "subjects": tests["subjects"][:, 0, 0],
            "grade": grade,
            "association_effect": whole["effect"],
            "association_q": whole["q"],
            "within_effect": np.where(grade == Grade.DIRECT, direct["effect"], whole["effect"]),
            "rests_on": np.where(grade == Grade.NONE, Basis.NONE, Basis.WITHIN),
            "why_not_direct": np.select(
                list(reasons.values()), list(reasons), Reason.TOO_LITTLE_DATA
            ),
            "explained_by": np.where(passed_on, tests["passed_by"], -1),
        }
    )
    return whole | ends | {"subjects": links["subjects"]}, links


def _steadied(tests: Arrays, families: list[Ints]) -> tuple[Floats, Floats]:
    error, freedom = np.full((2, *tests["slope"].shape), np.nan)
    valid = (tests["error"] > _ROUNDING) & (tests["freedom"] > 0)
    for family in families:
        for column in np.ndindex(error.shape[1:]):
            if len(rows := family[valid[family, *column]]):
                own, before = (rows, *column), tests["freedom"][rows[0], *column]
                variance, gained = rates.shrunk_variances(tests["error"][own] ** 2, before)
                error[own], freedom[own] = np.sqrt(variance), before + gained
    return error, freedom


def _most_cautious(slope: Floats, error: Floats, freedom: Floats, shown: int) -> Arrays:
    """An effect must show in every kind and reading, with one sign (Berger 1982).

    Its size is that of the kind that is `shown`, in the reading that comes nearer to 0.
    """
    p = (2 * stdtr(freedom, -np.abs(slope) / error)).max(axis=(1, 2))
    agreed = (np.sign(slope) == np.sign(slope[:, :1, :1])).all(axis=(1, 2))
    at = np.arange(len(p)), shown, np.abs(slope[:, shown]).argmin(axis=1)
    half = error[at] * stdtrit(freedom[at], 0.975)
    return {
        "effect": slope[at],
        "low": slope[at] - half,
        "high": slope[at] + half,
        "p": np.where(agreed | np.isnan(p), p, 1.0),
    }
