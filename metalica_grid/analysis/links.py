"""From the tests of a subset's links to their error rates and grades."""

import numpy as np
import pandas as pd
from scipy.special import stdtr

from metalica_grid.analysis import rates
from metalica_grid.analysis.interpretation import effects, reasons
from metalica_grid.analysis.leaks import IMPRECISION, smallest_effects
from metalica_grid.analysis.rates import LEVEL
from metalica_grid.analysis.sets import rivalries
from metalica_grid.core.arrays import Arrays, Bools, Floats, Ints, Names
from metalica_grid.core.grades import Grade
from metalica_grid.core.layers import CLINICAL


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
    """Give each link its interval, its q for each grade, and the grade. NaN is no valid test.

    `tests` holds the direct fits, and the plain ones under names that start with `association_`.
    """
    direct = {name: own for name, own in tests.items() if not name.startswith("association_")}
    plain = {
        name.removeprefix("association_"): own for name, own in tests.items() if name not in direct
    }
    rules = [layer[tests["source"]], layer[tests["target"]], tests["lag"]]
    families = list(pd.Series(tests["lag"]).groupby(rules).indices.values())
    between = between_layers(tests, layer)
    direct |= _tested(direct, families, IMPRECISION)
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
    return links | effects(direct, plain, grade) | reasons(direct, plain, grade)


def _tested(fits: Arrays, families: list[Ints], imprecision: float) -> Arrays:
    """Test the slopes against 0. Each rule is a family, with its own share of real links."""
    error, freedom, p = np.full((3, len(fits["slope"])), np.nan)
    valid = (fits["units"] >= rates.FEWEST_SUBJECTS) & (fits["model_error"] > 0)
    valid &= np.isfinite(fits["error"])
    families = [own[valid[own]] for own in families if valid[own].any()]
    for own in families:
        units = fits["units"][own].max()
        error[own], gained = rates.moderated(fits["error"][own], fits["model_error"][own], units)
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
    real = np.full(len(size), np.nan)
    families = [own[np.isfinite(fits["p"][own])] for own in families]
    for own in families:
        real[own] = 1 - rates.local_fdr(fits["p"][own])
    least = smallest_effects(fits | {"size": size, "error": error, "real": real}, families, layers)
    large = stdtr(fits["freedom"], (size - least) / error)
    q, share = np.maximum(fits["q"], 1 - large), np.ones(len(size))
    contests = list(rivalries(rivals, size / np.hypot(error, IMPRECISION)))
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
