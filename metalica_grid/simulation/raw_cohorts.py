"""Seeded raw cohorts with a known mechanism."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from metalica_grid.core.arrays import Floats, Ints
from metalica_grid.core.errors import InputError, suggest
from metalica_grid.simulation import dynamics
from metalica_grid.simulation.cohort import Cohort, chains_of
from metalica_grid.simulation.communities import COMMUNITIES, communities
from metalica_grid.simulation.interventions import (
    DESIGNS,
    Interventions,
    as_designed,
    planned_windows,
    planted_hits,
)

MECHANISMS = ("log-linear", "consumer-resource")
_BATCHES, _FLARE_DAYS, _CAGE_NOISE = 6, 25, 0.3


def simulate(
    *,
    subjects: int = 40,
    visits: int = 20,
    taxa: int = 24,
    genes: int = 24,
    metabolites: int = 16,
    chains: int = 4,
    confounders: int = 2,
    hidden: int = 0,
    extra: int = 0,
    lagged: bool = True,
    effect: float = 0.6,
    memory: float = 0.4,
    saturating: bool = False,
    heavy_tails: bool = False,
    missed: float = 0.1,
    depth: int = 50_000,
    mechanism: str = "log-linear",
    water: float = 0.0,
    batch: float = 0.0,
    flare: bool = False,
    irregular: bool = False,
    measured: Sequence[float] = (1, 1, 1),
    every: int = 7,
    events: int = 0,
    event_effect: float = 1.5,
    staggered: bool = False,
    design: str = "before",
    cages: int = 0,
    wells: int = 1,
    groups: int = 1,
    differences: int = 0,
    outcomes: int = 0,
    loads: bool = False,
    seed: int = 1,
) -> Cohort:
    """Simulate a cohort's raw tables: counts of taxa and genes, and intensities of metabolites.

    Parameters
    ----------
    subjects, visits : int
        The number of subjects, and of visits for each. Subjects differ in their mean levels and
        share a trend. Visits are weekly, give or take a day.
    taxa, genes, metabolites : int
        The number of features in each layer. Each sample's metabolites are diluted by a random
        factor, and values below the detection limit are 0.
    chains : int
        The number of true chains. In each, a taxon drives a gene, which drives a metabolite, which
        feeds another taxon a week later.
    confounders, hidden : int
        The numbers of measured and of unmeasured metabolites that each feed two taxa. No variable
        takes part in more than one chain or confounded pair.
    extra : int
        The number of further links of each of a chain's three kinds, which let chains branch and
        merge.
    lagged : bool
        If false, no link leads into a taxon.
    effect : float
        The size of each link's effect. Its sign is random.
    saturating : bool
        Whether effects level off. Otherwise they are linear on the log scale, which favours linear
        learners.
    memory : float
        The share of last week's value that a variable keeps, so that effects add up over time.
    heavy_tails : bool
        Whether each variable's noise follows Student's t with 3 degrees of freedom, instead of a
        normal distribution.
    missed : float
        The probability that a visit is missed. A third as often, one layer's sample is lost.
    depth : int
        The typical number of reads in a sample.
    mechanism : str
        "log-linear", or "consumer-resource", in which taxa grow on metabolites and use them up.
        With the latter, `effect` is the source's share of the target's supply, and `memory`,
        `saturating` and `heavy_tails` do not apply.
    water : float
        The strength of a hidden factor of each stool, such as its water content. It is the spread
        of the features' responses on the log scale.
    batch : float
        The spread of the features' shifts in each of six batches, which the sheet records.
    flare : bool
        Whether each subject has one unrecorded flare that moves every layer. This needs the
        consumer-resource mechanism.
    irregular : bool
        Whether visits are from two days to several weeks apart. This needs the consumer-resource
        mechanism.
    measured : three floats
        The shares of visits at which taxa, genes and metabolites are measured.
    every : int
        The days between visits. Any value but 7 needs the consumer-resource mechanism.
    events : int
        The number of events, such as diets or drugs. Each pushes a quarter of the taxa up or down
        during one window of time.
    event_effect : float
        The size of that push on the log scale. With 0, the events are shams.
    staggered : bool
        Whether each subject has its own window for an event, instead of all sharing one.
    design : str
        Who has the events. With "before", all do. With "arms", half do, and with "placebo", the
        others have a placebo. In a "crossover", half have it early and half late. With "doses",
        thirds have none, half or all of it. Any but "before" implies one event or more.

        "communities" are batch cultures of 48 hours, each `subject` with a random half of the taxa.
        Each of their `chains` is a metabolite that two taxa make, and that changes a third by
        `effect`. Each `hidden` resource has two taxa compete, of which one makes a metabolite that
        only marks its growth. Of the other options, only the sizes and `wells` apply.
    cages : int
        The number of cages that the subjects are dealt into. Those of one cage are in one arm, and
        at each visit share a noise with a spread of 0.3 on the log scale.
    wells : int
        The number of replicate wells of each designed community.
    groups : int
        The number of groups that the subjects are divided into.
    differences : int
        The number of links that exist only in the first group.
    outcomes : int
        The number of host measurements. Each follows the metabolite of one chain.
    loads : bool
        Whether the sheet has three replicate measurements of the taxa's total load.
    seed : int
        The seed of all random draws.

    Examples
    --------
    >>> len(mg.simulate(subjects=10, chains=2).chains)
    2
    """
    sizes = {"taxa": taxa, "genes": genes, "metabolites": metabolites}
    needed = (2 * (chains + confounders + hidden), chains, chains + confounders)
    if (
        min(subjects, visits, wells, depth, every, groups, *sizes.values()) < 1
        or min(chains, confounders, hidden, extra, events, differences, outcomes) < 0
        or not (0 <= missed < 1 and 0 <= memory < 1)
    ):
        raise InputError("Sizes must be positive, and missed and memory shares below 1.")
    if design == COMMUNITIES:
        if events or outcomes or cages or loads or groups > 1:
            raise InputError("Communities take no events, outcomes, cages, loads or groups.")
        planted: dict[str, Any] = {
            "chains": chains,
            "hidden": hidden,
            "effect": effect,
            "wells": wells,
        }
        planted |= {
            "subjects": subjects,
            "visits": visits,
            "taxa": taxa,
            "metabolites": metabolites,
        }
        return communities(np.random.default_rng(seed), **planted)
    for (layer, size), least in zip(sizes.items(), needed, strict=True):
        if size < least:
            raise InputError(
                f"That mechanism needs {least} {layer}. Add some, or ask for fewer chains."
            )
    if mechanism not in MECHANISMS:
        raise InputError(f"There is no mechanism '{mechanism}'. {suggest(mechanism, MECHANISMS)}")
    if design not in DESIGNS:
        raise InputError(
            f"There is no design '{design}'. {suggest(design, [*DESIGNS, COMMUNITIES])}"
        )
    events = events or int(design != "before")
    if not 0 <= cages <= subjects:
        raise InputError("Each cage needs a subject. Add some, or ask for fewer cages.")
    if staggered and design == "crossover":
        raise InputError("A crossover cannot be staggered.")
    if design != "before" and (cages or subjects) < (3 if design == "doses" else 2) ** events:
        raise InputError("Each arm needs a subject, or a cage. Add some, or ask for fewer events.")
    linear = mechanism == MECHANISMS[0]
    of_linear = saturating or heavy_tails or memory != 0.4
    if (flare or irregular or every != 7) if linear else of_linear:
        raise InputError(
            "flare, irregular and every need the consumer-resource mechanism, and memory, "
            "saturating and heavy_tails the log-linear one."
        )
    if min(water, batch) < 0 or len(measured) != 3 or not all(0 < one <= 1 for one in measured):
        raise InputError("water and batch cannot be negative, and measured is three shares.")
    if outcomes > chains or groups > subjects or (differences and groups < 2):
        raise InputError(
            "Each outcome needs a chain, each group a subject, and differences two groups or more."
        )
    # The lab and the design have streams of their own, so that an option changes nothing else.
    rng, lab, plan = (np.random.default_rng(one) for one in (seed, [seed, 1], [seed, 2]))
    stems = {"taxon": taxa, "gene": genes, "metabolite": metabolites, "hidden": hidden}
    names = {
        stem: [f"{stem}_{k + 1:0{len(str(n))}}" for k in range(n)] for stem, n in stems.items()
    }
    everyone = [f"P{k + 1:0{len(str(subjects))}}" for k in range(subjects)]
    links, confounded = dynamics.planted(rng, names, chains, confounders, extra, effect)
    drivers, products = links["source"][: 3 * chains : 3], links["source"][2 : 3 * chains : 3]
    if not lagged:
        links, confounded = links[links["lag"] == 0], confounded[:0]
    links = links if linear else dynamics.as_shares(links)
    visible = links[~links["source"].isin(names["hidden"])]
    if differences > len(visible):
        raise InputError(f"There are only {len(visible)} links that could differ. Add chains.")
    differing = visible.sample(differences, random_state=plan).sort_index()
    windows = planned_windows(plan, events, everyone, every * visits, staggered=staggered)
    hits = planted_hits(plan, windows, names["taxon"], drivers.tolist(), event_effect)
    felt, cage = products[:outcomes].tolist(), np.arange(subjects) % (cages or subjects)
    windows = as_designed(windows, design, cage)
    trial = Interventions(names, everyone, windows, hits, groups, differing, felt, effect, loads)
    if linear:
        shape = (dynamics.BURN_IN + visits, subjects, sum(stems.values()))
        noise = rng.standard_t(3, shape) / np.sqrt(3) if heavy_tails else rng.normal(size=shape)
        push = trial.push(7.0 * np.arange(visits) + 1)
        grow = partial(
            dynamics.log_linear, noise=noise, memory=memory, saturating=saturating, push=push
        )
        logs = trial.in_groups(grow, rng, links)
    who, week = np.nonzero(rng.random((subjects, visits)) >= missed)
    day = every * week + rng.integers(0, 3, len(week)) * every // 7
    if irregular:
        day = (2 + lab.geometric(0.2, (subjects, visits))).cumsum(axis=1)[who, week] * every // 7
    if not linear:
        days = np.arange(day.max(initial=0) + 1.0)
        since = days - lab.uniform(0, every * visits, (subjects, 1))
        flaring = flare & (since >= 0) & (since < _FLARE_DAYS)
        grow = partial(dynamics.consumer_resource, flaring=flaring, push=trial.push(days))
        logs = trial.in_groups(grow, rng, links)
    people, visited = [everyone[k] for k in who], (who, week if linear else day)
    ids = pd.Index([f"{p}.D{d}" for p, d in zip(people, day, strict=True)], name="sample")
    layers, wetness, plate = {}, lab.normal(size=len(ids)), lab.integers(_BATCHES, size=len(ids))
    for (layer, size), stem, share in zip(sizes.items(), names, measured, strict=False):
        amounts = logs[stem][visited] + lab.normal(0, batch, (_BATCHES, size))[plate]
        amounts += np.outer(wetness, lab.normal(0, water, size))
        if cages:
            amounts += plan.normal(0, _CAGE_NOISE, (cages, visits, size))[cage[who], week]
        seen = _measure(rng, amounts, depth if layer != "metabolites" else None)
        kept = (rng.random(len(ids)) >= missed / 3) & (lab.random(len(ids)) < share)
        layers[layer] = pd.DataFrame(seen, ids, names[stem])[kept]

    samples = pd.DataFrame({"sample": ids, "subject": people, "day": day})
    if batch:
        samples["batch"] = [f"B{one + 1}" for one in plate]
    if cages:
        samples["cage"] = [f"C{one + 1}" for one in cage[who]]
    true = visible.reset_index(drop=True)
    cohort = Cohort(samples, layers, true, chains_of(true, names["taxon"]), confounded)
    return trial.added_to(cohort, plan, logs, visited)


def _measure(rng: np.random.Generator, logs: Floats, depth: int | None) -> Floats | Ints:
    amounts, size = np.exp(logs), rng.lognormal(0, 0.3, len(logs))
    if depth is None:
        intensities = (1e4 * amounts * size[:, None]).round()
        return np.where(intensities >= 200, intensities, 0.0)
    shares = amounts / amounts.sum(axis=1, keepdims=True)
    return rng.multinomial(np.ceil(depth * size).astype(int), shares)
