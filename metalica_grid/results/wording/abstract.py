"""A study in a few sentences: its design, its surest findings with their sizes, and its limit."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice, pairwise
from typing import Any

import pandas as pd

from metalica_grid.chains.mediated import MEDIATED
from metalica_grid.core.errors import counted, in_words
from metalica_grid.data.grades import LEVEL
from metalica_grid.data.layers import Role
from metalica_grid.effects.arrays import KEY, LOG_FOLD
from metalica_grid.effects.comparisons import BEFORE, CROSSOVER, OBSERVED, THEIR_SUM
from metalica_grid.effects.conditions import PER_UNIT, PRESENT
from metalica_grid.effects.queries import comparison_names

_MOST_FINDINGS, _MOST_ARMS = 3, 5
_APPEARS = 0.5  # the change in the share of detections past which a fold is against the limit


def abstract_of(results: Any) -> list[str]:
    if not results.has_tests:
        return [results.verdict.headline]
    effects = results.effects().dropna(subset="q")
    chain = [*_chain(results)]
    moved = [*islice(_effects(results, effects), _MOST_FINDINGS - len(chain))]
    findings = [*moved, *chain]
    findings += islice(_links(results), _MOST_FINDINGS - len(findings))
    return [_design(results, effects), *findings, _limit(results, effects[effects["q"] <= LEVEL])]


def _figure(value: float) -> str:
    return f"{float(f'{value:.2g}'):,.12g}".replace("-", "−")


def _design(results: Any, effects: pd.DataFrame) -> str:
    timeline, visits, variables = results.timeline, results.visits, results.variables
    each = visits.groupby("subject")["time"]
    span = (each.max() - each.min()).median()
    sizes = Counter(variables.kind[variables.having(Role.OMIC) | variables.having(Role.OUTCOME)])
    measured = in_words(
        [f"{n:,} {kind}" if n > 1 else f"1 of the {kind}" for kind, n in sizes.items()]
    )
    who, given, arms = counted(each.ngroups, "subject"), "", set(timeline.arm_of.values())
    if "cluster" in results.series:
        who += f" in {counted(len(set(results.series['cluster'].values)), 'cluster')}"
    if species := effects.loc[effects["level"] == PRESENT, "cause"].nunique():
        who = f"{counted(each.ngroups, 'culture')}, each started with some of {species} species"
    label = results.label_of
    if 1 < len(arms) <= _MOST_ARMS:
        counts = Counter(timeline.arm_of.values())
        kind = "groups" if set(effects["basis"]) == {OBSERVED} else "arms"
        named = [f"{label.get(one, one)} ({counts[one]:,})" for one in sorted(arms)]
        given = f", in the {kind} {in_words(named)}"
    elif len(arms) > 1:
        given = f", in {len(arms):,} arms"
    elif treatments := dict.fromkeys(name for name, _, _ in timeline.arms[0].windows):
        given = f", all given {in_words([label.get(one, one) for one in treatments])}"
        spans = [*pairwise(timeline.arms[0].windows)]
        given += " in turn" * bool(spans and all(one[2] <= later[1] for one, later in spans))
    if results.series.attrs["preprocess"].get("loads"):
        measured += " and total loads"
    clock = results.series["time_name"].values[0]
    unit = re.search(r"(?<![a-z])(minute|hour|day|week|month|year)s?(?![a-z])", clock.lower())
    period = f"{span:.3g} {unit[1]}s" if unit else f"{span:.3g} units of “{clock}”"
    return (
        f"The study followed {who}{given}, with {measured} measured typically "
        f"{counted(round(each.size().median()), 'time')} over {period}."
    )


def _effects(results: Any, effects: pd.DataFrame) -> Iterator[str]:
    """Word the surest effect of each treatment, and that of any species on each layer."""
    if effects.empty:
        return
    if not (effects["q"] <= LEVEL).any():
        targets = counted(effects["target"].nunique(), "feature")
        yield f"No treatment or group is shown to change any of the {targets}."
    kinds = dict(zip(results.variables.names, results.variables.kind, strict=True))
    of_species = effects["level"] == PRESENT
    topic = effects.groupby(KEY).ngroup().astype(str)
    effects = effects.assign(
        topic=effects["target"].map(kinds).fillna("loads").where(of_species, topic),
        aside=effects["versus"].isin([THEIR_SUM, *effects["level"]]),  # not against the control
    )
    found = effects[effects["q"] <= LEVEL].sort_values("aside", kind="stable")
    surest = found.drop_duplicates("topic")
    for row in surest.assign(name=comparison_names(surest)).itertuples():
        own = found[found["topic"] == row.topic]
        yield _effect(results, row, own["effect"], (effects["topic"] == row.topic).sum())
    idle = effects[~effects["topic"].isin(found["topic"]) & ~of_species].drop_duplicates("topic")
    idle, label = idle[idle["versus"] != THEIR_SUM], results.label_of
    between = idle["aside"] | (idle["basis"] == OBSERVED)
    nulls = [f"under {label.get(one, one)}" for one in comparison_names(idle[~between]).unique()]
    nulls += [f"between {one.level} and {one.versus}" for one in idle[between].itertuples()]
    outcomes = results.variables.names[results.variables.having(Role.OUTCOME)]
    still = [label[one] for one in outcomes if one in {*effects["target"]} - {*found["target"]}]
    nulls = nulls[:_MOST_ARMS] + [f"in {in_words(still[:_MOST_ARMS])}"] * bool(still)
    if len(found) and nulls:
        yield f"No difference is shown {', nor '.join(nulls)}."


def _effect(results: Any, row: Any, found: pd.Series, tested: int) -> str:
    label = results.label_of
    name, target = label.get(row.name, row.name), label.get(row.target, row.target)
    verb, by = "raises" if row.effect > 0 else "lowers", _size(row, results.units.get(row.target))
    if abs(row.detected - row.detected_versus) >= _APPEARS:
        by += f", as it is detected in {row.detected:.0%} of samples"
        by += f" against {row.detected_versus:.0%}"
    if row.level == PRESENT:
        return (
            f"Putting {name} in {verb} {target} {by}, the surest of "
            f"{counted(len(found), 'effect')} of a species on the {row.topic}."
        )
    up, features = (found > 0).sum(), counted(tested, "feature")
    if row.basis == OBSERVED:
        way = "higher" if row.effect > 0 else "lower"
        return (
            f"{name} differs from {row.versus} in {len(found):,} of {features}; most surely, "
            f"{target} is {way} {by}."
        )
    against = "the visits before it" if row.basis == BEFORE else row.versus
    start = f"Against {against}, {name}" if against and row.level != PER_UNIT else name
    return (
        f"{start} raises {up or 'none'} and lowers {len(found) - up or 'none'} of {features}; most "
        f"surely, it {verb} {target} {by}."
    )


def _size(row: Any, unit: str | None) -> str:
    sign, scale = 1 if row.effect > 0 else -1, 1
    if row.unit == LOG_FOLD:
        values = [one**sign for one in (row.fold, row.fold_low, row.fold_high)]
    else:
        if "probability" in row.unit:
            scale, unit = 100, "percentage points"
        values = [sign * scale * one for one in (row.effect, row.low, row.high)]
    size, low, high = map(_figure, [values[0], *sorted(values[1:])])
    by = (
        f"{size}-fold"
        if row.unit == LOG_FOLD
        else f"by {size} {unit or 'in the units of its table'}"
    )
    return f"{by} (95% interval {low} to {high})"


def _chain(results: Any) -> Iterator[str]:
    chains = results.chains(max_q=LEVEL) if results.verdict.state == "chains" else pd.DataFrame()
    for row in chains[:1].itertuples():
        first, *names = (
            results.label_of.get(one, one)
            for one in (row.source, *row.via.split(" > "), row.target)
        )
        verbs = ("raises" if one == "+" else "lowers" for one in re.findall(r"[+-]", row.signs))
        steps = ", which ".join(map(" ".join, zip(verbs, names, strict=False)))
        share = ""
        if row.grade == MEDIATED:
            share = f"; that carries {row.share:.0%} of its effect"
            share += f" (95% interval {row.share_low:.0%} to {row.share_high:.0%})"
        which = f"surest of {len(chains):,} chains" if len(chains) > 1 else "one chain found"
        yield f"In the {which}, {first} {steps}{share}."


def _links(results: Any) -> Iterator[str]:
    verdict, variables = results.verdict, results.variables
    if verdict.untested_links:
        yield verdict.untested_links
        return
    grade = "associated" if verdict.state == "associations" else "direct"
    every = results.links(omics=results.richest, grade=grade)
    links = every[every["source"].isin(variables.names[variables.having(Role.OMIC)])]
    if links.empty or grade in verdict.discounted or verdict.state == "nothing":
        are_others = grade == "direct" and len(every) > len(links)
        start = "The direct links all start at a treatment; no" if are_others else "No"
        yield f"{start} feature is shown to act directly on another, which does not rule that out."
        return
    row = links.iloc[0]
    slopes = row[["effect", "low", "high"] if grade == "direct" else ["association_effect"]]
    source, target = (results.label_of[row[end]] for end in ("source", "target"))
    tables = results.series.attrs["preprocess"]["layers"]
    layers = variables.layer[variables.places([row["source"], row["target"]])]
    if row["omics"] in results.evidence.facts.get("linear", ()):
        start, changes, unit = f"10% more {source}", 10 * slopes, "%"
    elif all(tables.get(one, {}).get("values", "transformed") != "transformed" for one in layers):
        start, changes, unit = f"twice as much {source}", 100 * (2**slopes - 1), "%"
    else:
        start, changes, unit = f"one unit more of {source}", slopes, " units"
    sign = 1 if changes.iloc[0] > 0 else -1
    size, *ends = map(_figure, [sign * changes.iloc[0], *sorted(sign * changes.iloc[1:])])
    interval = " (95% interval {1}{0} to {2}{0})".format(unit, *ends) if ends else ""
    when = "a step later" if row["lag"] else "at the same visit"
    kind = "direct link" if grade == "direct" else "association"
    which = f"surest of {counted(len(links), kind)}" if len(links) > 1 else f"one {kind} found"
    way = "more" if sign > 0 else "less"
    yield f"In the {which}, {start} goes with {size}{unit} {way} {target} {when}{interval}."


def _limit(results: Any, found: pd.DataFrame) -> str:
    facts, bases = results.evidence.facts, set(found["basis"])
    if BEFORE in bases:
        limit = "there were no controls" if len(bases) == 1 else "some effects have no controls"
        limit += ", so anything else that changed at the same time looks like an effect"
    elif OBSERVED in bases:
        limit = "nobody assigned the groups, so whatever else sets them apart may be the cause"
    elif CROSSOVER in bases:
        limit = "each effect must have faded by the next period of the crossover"
    elif (found["level"] == PRESENT).any():
        limit = "an effect is an average over these communities, and a route is less sure than an "
        limit += "effect, since nobody assigned its mediator"
    elif bases and facts["relative"]:
        limit = (
            f"the {in_words(facts['relative'])} are shares, so an effect is against the typical "
        )
        limit += "feature's and need not be a change in the absolute amount"
    elif bases:
        limit = f"up to {LEVEL:.0%} of the findings may be false"
    elif results.verdict.state in ("nothing", "withheld"):
        limit = "weak effects take more subjects or visits to show"
    else:
        limit = "nobody assigned the features, so a link may have an unmeasured cause, and its "
        limit += "direction at one visit is assumed"
    if facts.get("stretches", 0) > facts["subjects"]:
        limit += f"; and that it all concerns only {counted(facts['subjects'], 'subject')}"
    return f"The main limit is that {limit}."
