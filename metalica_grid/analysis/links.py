"""From the tests of a subset's links to their error rates and grades."""

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit

from metalica_grid.analysis import rates
from metalica_grid.analysis.rates import LEVEL
from metalica_grid.analysis.sets import rivalries
from metalica_grid.core.arrays import Arrays, Bools, Floats, Ints, Names
from metalica_grid.core.grades import Basis, Grade, Reason
from metalica_grid.core.layers import CLINICAL

# These are partial correlations. No control is perfect, so no null effect is exactly 0.
_IMPRECISION = 0.015
# A direct effect must exceed this many typical leaks, within these bounds.
_LEAKS, _SMALLEST, _NEVER_A_LEAK = 5, 0.05, 0.2
_LOUDEST_ECHO = 0.12
_LEFT_BY_FACTORS = 0.2  # the share of the correlation that hidden factors make which may remain
_MODERATE = 0.3  # an association that cannot be ruled out from here on lacks data


def between_layers(links: Arrays, layer: Names) -> Bools:
    """Mark the links from one omic layer to another."""
    source, target = layer[links["source"]], layer[links["target"]]
    return np.asarray((source != target) & (source != CLINICAL))


def claimed_effects(links: Arrays) -> Floats:
    """Give the effect that each link's grade speaks of."""
    return np.where(
        links["grade"] == Grade.ASSOCIATED, links["association_effect"], links["effect"]
    )


def rated_links(tests: Arrays, rivals: Arrays, layer: Names) -> Arrays:
    """Give each link its interval, its q for each grade, and the grade. NaN is no valid test."""
    direct = {name: own for name, own in tests.items() if not name.startswith("association_")}
    plain = {
        name.removeprefix("association_"): own for name, own in tests.items() if name not in direct
    }
    rules = [layer[tests["source"]], layer[tests["target"]], tests["lag"]]
    families = list(pd.Series(tests["lag"]).groupby(rules).indices.values())
    between = between_layers(tests, layer)
    direct |= _tested(direct, families, _IMPRECISION)
    direct["q"] = _q(direct["p"], families, between)
    plain |= _tested(plain, families, 0.0)

    links = {key: tests[key] for key in ("lag", "source", "target")}
    links |= _direct_rates(direct, families, rivals, len(set(layer)))
    every = _q(plain["p"], families, between, adaptive=True)
    # Among all associations, the direct ones would carry false ones into the weakest grade.
    stronger = (links["q"] <= LEVEL) | (links["set_q"] <= LEVEL)
    weaker = _q(plain["p"], [own[~stronger[own]] for own in families], between, adaptive=True)
    links["association_q"] = np.where(stronger, every, weaker)
    links["association_effect"] = plain["slope"]
    found = [links[key] <= LEVEL for key in ("q", "set_q", "association_q")]
    grade = np.select(found, [Grade.DIRECT, Grade.SET, Grade.ASSOCIATED], Grade.NONE)
    links |= {"grade": grade, "subjects": np.maximum(direct["subjects"], plain["subjects"])}
    return links | _effects(direct, plain, grade) | _reasons(direct, plain, grade)


def _tested(fits: Arrays, families: list[Ints], imprecision: float) -> Arrays:
    """Test the slopes against 0. Each rule is a family, with its own share of real links."""
    error, freedom, p = np.full((3, len(fits["slope"])), np.nan)
    valid = (fits["subjects"] >= rates.FEWEST_SUBJECTS) & (fits["model_error"] > 0)
    valid &= np.isfinite(fits["error"])
    families = [own[valid[own]] for own in families if valid[own].any()]
    for own in families:
        subjects = fits["subjects"][own].max()
        error[own], gained = rates.moderated(fits["error"][own], fits["model_error"][own], subjects)
        freedom[own] = (fits["n_effective"][own] - 1).clip(0.1) + gained
        total = np.hypot(error[own], imprecision * fits["unit"][own])
        p[own] = 2 * stdtr(freedom[own], -np.abs(fits["slope"][own]) / total)
    return {"steady_error": error, "freedom": freedom, "p": p}


def _q(p: Floats, families: list[Ints], between: Bools, *, adaptive: bool = False) -> Floats:
    """Associations are often most of a family, and `adaptive` allows for that."""
    q, shares = np.full(len(p), np.nan), np.ones(len(p))
    families = [own[np.isfinite(p[own])] for own in families if np.isfinite(p[own]).any()]
    for own in families:
        q[own], shares[own] = rates.q_values(p[own]), rates.null_share(p[own]) if adaptive else 1
    # Any cohort has links within a layer, and they must not open the gate for the others.
    kinds = ([own for own in families if between[own[0]] == kind] for kind in (True, False))
    return np.max([shares * q, *(rates.gates(q, kind) for kind in kinds)], axis=0)


def _direct_rates(fits: Arrays, families: list[Ints], rivals: Arrays, layers: int) -> Arrays:
    """A link is direct if its effect is real, is too large for a leak, and is no rival's."""
    size, error = np.abs(fits["slope"]) / fits["unit"], fits["steady_error"] / fits["unit"]
    real, least = np.full((2, len(size)), np.nan)
    for own in families:
        if len(own := own[np.isfinite(fits["p"][own])]):
            rest = own[fits["chosen"][own] == 0]  # the parents may be most of a small family
            leak = _LEAKS * rates.leak_size(size[rest], error[rest]) if len(rest) else 0.0
            least[own] = np.hypot(leak, _SMALLEST)
            real[own] = 1 - rates.local_fdr(fits["p"][own])
    least = np.hypot(least, _LEFT_BY_FACTORS * fits["by_factors"]).clip(max=_NEVER_A_LEAK)
    least += _loop_chance(fits, real, layers) * (_LOUDEST_ECHO - least).clip(0)
    large = stdtr(fits["freedom"], (size - least) / error)
    q, share = np.maximum(fits["q"], 1 - large), np.ones(len(size))
    contests = list(rivalries(rivals, size / np.hypot(error, _IMPRECISION)))
    for one in contests:
        share[one.lead] = one.share
    sets = [one for one in contests if len(one.members) and one.share < 1 - LEVEL]
    risks = np.array([1 - (real * large)[one.lead] * one.coverage for one in sets])
    set_q = np.maximum(rates.tail_fdr(risks), q[[one.lead for one in sets]])
    links = {"p": fits["p"], "q": np.maximum(q, 1 - share), "local_fdr": 1 - real * large * share}
    links |= {"set": np.zeros(len(size), dtype=int), "set_q": np.full(len(size), np.nan)}
    for at in np.argsort(set_q, kind="stable"):
        members = sets[at].members
        if not links["set"][members].any() and not (links["q"][members] <= LEVEL).any():
            links["set"][members], links["set_q"][members] = links["set"].max() + 1, set_q[at]
    return links


def _loop_chance(links: Arrays, real: Floats, layers: int) -> Floats:
    """The chance that each same-time link's target acts on its source, by a path that ends lagged.

    Such a path also acts between two visits, and so echoes as a faint link the other way.
    """
    lag, source, target = links["lag"], links["source"], links["target"]
    steps = np.zeros((2, *[max(source.max(), target.max()) + 1] * 2))
    steps[lag, source, target] = np.where(real > 0.5, real, 0)
    back = steps[1]
    for _ in range(layers - 2):
        back = np.minimum(steps[1] + steps[0] @ back, 1)
    return np.where(lag == 0, back[target, source], 0)


def _effects(direct: Arrays, plain: Arrays, grade: Ints) -> Arrays:
    """Say which evidence each finding rests on, and give the direct effect with its interval."""
    weaker = grade == Grade.ASSOCIATED
    own = {key: np.where(weaker, plain[key], direct[key]) for key in plain}
    clear = [
        np.sign(own["slope"]) * own[f"{part}_slope"] > _half_width(own[f"{part}_error"], own)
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
    half = _half_width(np.hypot(error, _IMPRECISION * direct["unit"]), direct)
    return {
        "effect": effect,
        "low": np.where(np.isnan(direct["p"]), np.nan, effect - half),
        "high": np.where(np.isnan(direct["p"]), np.nan, effect + half),
        "within_effect": own["within_slope"],
        "between_effect": own["between_slope"],
        "rests_on": np.where(grade == Grade.NONE, Basis.NONE, basis),
    }


def _half_width(error: Floats, fits: Arrays) -> Floats:
    return np.asarray(error * stdtrit((fits["n_effective"] - 1).clip(1), 0.975))


def _reasons(direct: Arrays, plain: Arrays, grade: Ints) -> Arrays:
    """Say why a link is not direct, by what took away at least half of its association."""
    with np.errstate(divide="ignore", invalid="ignore"):
        # A source that a control repeats exactly has no slope of its own.
        left, explained = (
            np.nan_to_num(direct[key] / plain["slope"]) for key in ("slope", "explained")
        )
        largest = (np.abs(plain["slope"]) + 2 * plain["steady_error"]) / plain["unit"]
    unsure = (grade == Grade.SET) | np.isnan(direct["p"]) | (left >= 0.5)
    cases = {
        Reason.NONE: grade == Grade.DIRECT,
        Reason.NO_ASSOCIATION: (grade == Grade.NONE) & (largest < _MODERATE),
        Reason.TOO_LITTLE_DATA: (grade == Grade.NONE) | unsure,
        Reason.VARIABLE: explained >= (1 - left) / 2,
    }
    reason = np.select(list(cases.values()), list(cases), Reason.HIDDEN_FACTOR)
    culprit = np.where(plain["slope"] > 0, direct["raised_by"], direct["lowered_by"])
    return {
        "why_not_direct": reason,
        "explained_by": np.where(reason == Reason.VARIABLE, culprit, -1),
    }
