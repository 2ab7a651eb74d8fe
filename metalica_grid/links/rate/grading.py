"""From the tests of a subset's links to their error rates and grades."""

from functools import partial
from itertools import count

import numpy as np

from metalica_grid.core.arrays import Arrays, Bools, Floats, Ints, taken
from metalica_grid.core.schema import unanswered
from metalica_grid.data.constraints import between_layers, of_design, rows_by_rule
from metalica_grid.data.facts import Prior, looked_up
from metalica_grid.data.grades import LEVEL, Grade, grade_of
from metalica_grid.data.layers import Variables
from metalica_grid.links.arrays import LINK_ARRAYS
from metalica_grid.links.fit.blocks import Fits
from metalica_grid.links.rate.least_effect import smallest_effects
from metalica_grid.links.rate.sets import rivalries
from metalica_grid.stats.estimates import t_below
from metalica_grid.stats.fdr import gated_q, local_fdr, prior_weights, tail_fdr
from metalica_grid.stats.moderation import IMPRECISION, tested_slopes


def graded(
    links: Arrays,
    fits: Fits,
    variables: Variables,
    persistent: Bools,
    priors: Arrays,
    shares: Arrays,
    kept: Floats | None,
) -> Arrays:
    """Give each link its q for each grade, and the grade. NaN is no valid test.

    If only some features were chosen, `kept` has the share of each one's layer, and q pays for the
    links of the others too. A link that a stratified table has gets its share, and keeps its test.
    """
    if fits.direct:
        found = _rated(links, fits, variables, persistent, priors, kept)
    else:
        found = unanswered(LINK_ARRAYS, len(links["lag"]))
    if shares:
        found["share"] = np.where(links["lag"], np.nan, looked_up(shares, "share", links, np.nan))
    return found


def _rated(
    ends: Arrays,
    fits: Fits,
    variables: Variables,
    persistent: Bools,
    priors: Arrays,
    kept: Floats | None,
) -> Arrays:
    """The fits are changed in place, since there may be millions."""
    direct, plain = fits[:2]
    direct |= ends
    # Links of features that may be noise are a family apart, and so cost the others nothing.
    both = direct["persistent"] = persistent[ends["source"]] & persistent[ends["target"]]
    rules = list(rows_by_rule(ends, variables.layer).values())
    parts = ((own[both[own]], own[~both[own]]) for own in rules)
    families = [own for pair in parts for own in pair if len(own)]
    first = taken(ends, [own[0] for own in families])
    # Any cohort has links within a layer, and they must not open the gate for the others.
    kind = np.select([between_layers(first, variables), of_design(first, variables)], [1, 2], 0)
    kind += 3 * ~both[[own[0] for own in families]]
    for own, imprecision in ((direct, IMPRECISION), (plain, 0.0)):
        own |= tested_slopes(own, families, imprecision)
        del own["error"], own["model_error"]
    del plain["df"]
    share = np.broadcast_to(1.0, len(direct["p"]))
    if kept is not None:
        share = kept[ends["source"]] * kept[ends["target"]]
    weighing = partial(_graded, fits.rivals, rules, families, kind, kept is None)
    links = weighing(direct | {"weight": share}, plain | {"weight": share})
    if priors:
        without = {f"{key}_without_prior": links[key] for key in ("q", "association_q")}
        direct |= _weighted(direct, ends, priors, families)
        plain |= _weighted(plain, ends, priors, families)
        links = weighing(*(one | {"weight": one["weight"] * share} for one in (direct, plain)))
        weaker = links["grade"] == Grade.ASSOCIATED
        for name, key in (("prior", "prior"), ("prior_weight", "weight")):
            links[name] = np.where(weaker, plain[key], direct[key])
        links |= without | {"listed": looked_up(priors, "up", ends, Prior.UNLISTED) == Prior.LISTED}
    del direct["by_factors"], direct["by_reference"], plain["p"]
    return links


def _weighted(fits: Arrays, links: Arrays, priors: Arrays, families: list[Ints]) -> Arrays:
    sides = np.array([looked_up(priors, side, links, Prior.UNLISTED) for side in ("up", "down")])
    prior, other = np.where(fits["slope"] < 0, sides[::-1], sides)
    weight = prior_weights(fits["p"], prior, other, links["target"], families)
    return {"prior": prior, "weight": weight}


def _graded(
    rivals: Arrays,
    rules: list[Ints],
    families: list[Ints],
    kind: Ints,
    adaptive: bool,
    direct: Arrays,
    plain: Arrays,
) -> Arrays:
    q = gated_q(direct["p"], _kinds(families, kind), direct["weight"])
    links = _direct_rates(direct | {"q": q}, rules, families, rivals)
    every = gated_q(plain["p"], _kinds(families, kind), plain["weight"], adaptive=adaptive)
    # Among all associations, the direct ones would carry false ones into the weakest grade.
    if (stronger := (links["q"] <= LEVEL) | (links["set_q"] <= LEVEL)).any():
        rest = _kinds([own[~stronger[own]] for own in families], kind)
        weaker = gated_q(plain["p"], rest, plain["weight"], adaptive=adaptive)
        every = np.where(stronger, every, weaker)
    links |= {"association_q": every, "association_effect": plain["slope"]}
    subjects = np.maximum(direct["subjects"], plain["subjects"])
    return links | {"grade": grade_of(links), "subjects": subjects}


def _kinds(families: list[Ints], kind: Ints) -> list[list[Ints]]:
    return [[own for own, of in zip(families, kind, strict=True) if of == one] for one in set(kind)]


def _direct_rates(fits: Arrays, rules: list[Ints], families: list[Ints], rivals: Arrays) -> Arrays:
    """A link is direct if its effect is real, is too large for a leak, and is no rival's."""
    size = np.abs(fits["slope"]) / fits["scale"]
    error = np.sqrt((fits["se"] / fits["scale"]) ** 2 - IMPRECISION**2)  # from sampling alone
    real = np.full(len(size), np.nan)
    families = [own[np.isfinite(fits["p"][own])] for own in families]
    for own in families:
        real[own] = 1 - local_fdr(np.minimum(fits["p"][own] / fits["weight"][own], 1))
    size -= smallest_effects(fits | {"size": size, "error": error}, rules)
    large = t_below(size / error, fits["df"])
    del error  # there may be millions
    q, share = np.maximum(fits["q"], 1 - large), np.ones(len(size))
    contests = list(rivalries(rivals, fits["slope"] / fits["se"]))
    for one in contests:
        share[one.lead] = one.share
    sets = [one for one in contests if len(one.members) and one.share < 1 - LEVEL]
    risks = np.array([1 - real[one.lead] * large[one.lead] * one.coverage for one in sets])
    set_q = np.maximum(tail_fdr(risks), q[[one.lead for one in sets]])
    links = {"p": fits["p"], "q": np.maximum(q, 1 - share), "local_fdr": 1 - real * large * share}
    links |= {"set": np.zeros(len(size), dtype=np.int32), "set_q": np.full(len(size), np.nan)}
    numbers = count(1)
    for at in np.argsort(set_q, kind="stable"):
        members = sets[at].members
        if not links["set"][members].any() and not (links["q"][members] <= LEVEL).any():
            links["set"][members], links["set_q"][members] = next(numbers), set_q[at]
    return links
