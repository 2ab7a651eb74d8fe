"""From the tests of a subset's links to their error rates and grades."""

from functools import partial
from itertools import count

import numpy as np
from scipy.special import stdtr

from metalica_grid.core.arrays import Arrays, Bools, Floats, Ints, Names, take_prefixed
from metalica_grid.data.constraints import rows_by_rule
from metalica_grid.data.facts import Prior, looked_up
from metalica_grid.data.grades import Grade, Reason
from metalica_grid.data.layers import is_learned, is_omic
from metalica_grid.links.rate.interpretation import interpreted
from metalica_grid.links.rate.least_effect import IMPRECISION, smallest_effects
from metalica_grid.links.rate.sets import rivalries
from metalica_grid.stats import fdr as rates
from metalica_grid.stats.fdr import LEVEL
from metalica_grid.stats.weighting import prior_weights


def between_layers(links: Arrays, layer: Names) -> Bools:
    """Mark the links from one omic layer to another."""
    omic = np.array(list(map(is_omic, layer)))
    code = np.where(omic, np.unique(layer, return_inverse=True)[1] + 1, 0).astype(np.int8)
    source, target = code[links["source"]], code[links["target"]]
    return np.asarray((source != target) & (source > 0) & (target > 0))


def of_design(links: Arrays, layer: Names) -> Bools:
    """Mark the links from an event, or to an outcome."""
    learned = np.array(list(map(is_learned, layer)))
    return np.asarray(~(learned[links["source"]] & learned[links["target"]]))


def rule_families(links: Arrays, layer: Names) -> list[Ints]:
    return list(rows_by_rule(links, layer).values())


def claimed_effects(links: Arrays) -> Floats:
    """Give the effect that each link's grade speaks of."""
    # On the log scale, a gene follows a taxon by the taxon's share of it.
    # The direct slope of a set's member is given its rivals, and so may have any sign.
    weaker = np.isin(links["grade"], [Grade.ASSOCIATED, Grade.SET])
    grades = [weaker, links["grade"] == Grade.MEASURED]
    return np.select(
        grades, [links["association_effect"], links.get("share", np.nan)], links["effect"]
    )


def with_measured(links: Arrays, shares: Arrays) -> Arrays:
    """Grade the same-time links that a stratified table shows. Their tests stay as they are."""
    share = np.where(links["lag"] == 0, looked_up(shares, "share", links, np.nan), np.nan)
    grade = np.where(np.isnan(share), links["grade"], Grade.MEASURED)
    if (why := links.get("why_not_direct")) is not None:
        why[~np.isnan(share) & (why != Reason.PREDICTED)] = Reason.NONE
    return links | {"share": share, "grade": grade}


def rated_links(
    tests: Arrays, rivals: Arrays, layer: Names, priors: Arrays, kept: Floats | None = None
) -> Arrays:
    """Give each link its q for each grade, and the grade. NaN is no valid test.

    `tests` holds the direct fits, and the plain ones under names that start with `association_`.
    They are used up, since there may be millions.
    With their `DETAILS`, links also get their effects and reasons. If only some features were
    chosen, `kept` has the share of each one's layer, and q pays for the links of the others too.
    """
    plain, direct = take_prefixed("association_", tests), tests
    rules = rows_by_rule(tests, layer)
    families, first = list(rules.values()), [own[0] for own in rules.values()]
    ends = {end: tests[end][first] for end in ("source", "target")}
    # Any cohort has links within a layer, and they must not open the gate for the others.
    kind = np.select([between_layers(ends, layer), of_design(ends, layer)], [1, 2], 0)
    for fits, imprecision in ((direct, IMPRECISION), (plain, 0.0)):
        fits |= tested_slopes(fits, families, imprecision)
        del fits["error"], fits["model_error"]
    del plain["freedom"]
    share = np.broadcast_to(1.0, len(direct["p"]))
    if kept is not None:
        share = kept[tests["source"]] * kept[tests["target"]]
    graded = partial(
        _graded,
        rivals=rivals,
        families=families,
        kind=kind,
        layers=len(set(filter(is_learned, layer))),
        adaptive=kept is None,
    )
    links = graded(direct | {"weight": share}, plain | {"weight": share})
    if priors:
        without = {f"{key}_without_prior": links[key] for key in ("q", "association_q")}
        direct |= _weighted(direct, tests, priors, families)
        plain |= _weighted(plain, tests, priors, families)
        links = graded(*(one | {"weight": one["weight"] * share} for one in (direct, plain)))
        weaker = links["grade"] == Grade.ASSOCIATED
        for name, key in (("prior", "prior"), ("prior_weight", "weight")):
            links[name] = np.where(weaker, plain[key], direct[key])
        links |= without | {
            "listed": looked_up(priors, "up", tests, Prior.UNLISTED) == Prior.LISTED
        }
    links |= {key: tests[key] for key in ("lag", "source", "target")}
    del direct["by_factors"], direct["by_reference"], direct["freedom"], plain["p"]
    if "explained" not in tests:
        return links
    return links | interpreted(direct, plain, links["grade"])


def _weighted(fits: Arrays, links: Arrays, priors: Arrays, families: list[Ints]) -> Arrays:
    sides = np.array([looked_up(priors, side, links, Prior.UNLISTED) for side in ("up", "down")])
    prior, other = np.where(fits["slope"] < 0, sides[::-1], sides)
    return {
        "prior": prior,
        "weight": prior_weights(fits["p"], prior, other, links["target"], families),
    }


def _graded(
    direct: Arrays,
    plain: Arrays,
    *,
    rivals: Arrays,
    families: list[Ints],
    kind: Ints,
    layers: int,
    adaptive: bool,
) -> Arrays:
    q = rates.gated_q(direct["p"], _kinds(families, kind), direct["weight"])
    links = _direct_rates(direct | {"q": q}, families, rivals, layers)
    every = rates.gated_q(plain["p"], _kinds(families, kind), plain["weight"], adaptive=adaptive)
    # Among all associations, the direct ones would carry false ones into the weakest grade.
    if (stronger := (links["q"] <= LEVEL) | (links["set_q"] <= LEVEL)).any():
        rest = _kinds([own[~stronger[own]] for own in families], kind)
        weaker = rates.gated_q(plain["p"], rest, plain["weight"], adaptive=adaptive)
        every = np.where(stronger, every, weaker)
    links |= {"association_q": every, "association_effect": plain["slope"]}
    found = [links[key] <= LEVEL for key in ("q", "set_q", "association_q")]
    grade = np.select(found, [Grade.DIRECT, Grade.SET, Grade.ASSOCIATED], Grade.NONE)
    subjects = np.maximum(direct["subjects"], plain["subjects"])
    return links | {"grade": grade.astype(np.int8), "subjects": subjects}


def tested_slopes(fits: Arrays, families: list[Ints], imprecision: float) -> Arrays:
    """Test the slopes against 0. Each rule is a family, with its own share of real links."""
    error, freedom, p = (np.full(len(fits["slope"]), np.nan) for _ in range(3))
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


def _kinds(families: list[Ints], kind: Ints) -> list[list[Ints]]:
    return [[own for own, of in zip(families, kind, strict=True) if of == one] for one in range(3)]


def _direct_rates(fits: Arrays, families: list[Ints], rivals: Arrays, layers: int) -> Arrays:
    """A link is direct if its effect is real, is too large for a leak, and is no rival's."""
    size, error = np.abs(fits["slope"]) / fits["unit"], fits["steady_error"] / fits["unit"]
    real = np.full(len(size), np.nan)
    families = [own[np.isfinite(fits["p"][own])] for own in families]
    for own in families:
        real[own] = 1 - rates.local_fdr(np.minimum(fits["p"][own] / fits["weight"][own], 1))
    least = smallest_effects(fits | {"size": size, "error": error, "real": real}, families, layers)
    large = stdtr(fits["freedom"], (size - least) / error)
    q, share = np.maximum(fits["q"], 1 - large), np.ones(len(size))
    contests = list(rivalries(rivals, size / np.hypot(error, IMPRECISION)))
    for one in contests:
        share[one.lead] = one.share
    sets = [one for one in contests if len(one.members) and one.share < 1 - LEVEL]
    risks = np.array([1 - real[one.lead] * large[one.lead] * one.coverage for one in sets])
    set_q = np.maximum(rates.tail_fdr(risks), q[[one.lead for one in sets]])
    links = {"p": fits["p"], "q": np.maximum(q, 1 - share), "local_fdr": 1 - real * large * share}
    links |= {"set": np.zeros(len(size), dtype=np.int32), "set_q": np.full(len(size), np.nan)}
    numbers = count(1)
    for at in np.argsort(set_q, kind="stable"):
        members = sets[at].members
        if not links["set"][members].any() and not (links["q"][members] <= LEVEL).any():
            links["set"][members], links["set_q"][members] = next(numbers), set_q[at]
    return links
