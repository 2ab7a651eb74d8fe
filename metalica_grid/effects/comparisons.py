"""What each condition can be compared with, and the estimates that this gives."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import combinations

import numpy as np
import pandas as pd

from metalica_grid.core.arrays import Arrays, Bools, Floats
from metalica_grid.data.stretches import FEWEST_SUBJECTS
from metalica_grid.effects.before import (
    Episode,
    before_model,
    drift,
    episodes,
    recovery,
    sham_error,
)
from metalica_grid.effects.conditions import MOST_PAIRED, Cause, Condition, Visits, patterns_of
from metalica_grid.effects.model import TIME, Model, as_it_lasts, design_model
from metalica_grid.effects.scale import Measured, against_the_typical, counting_error

CONTROLS, CROSSOVER, BEFORE, OBSERVED = "controls", "crossover", "before", "observed"
INTERACTION, THEIR_SUM = "interaction", "their sum"
ROUNDING = 1e-9  # the error of what never changes, such as a feature that is absent throughout
_FEWEST_IN_AN_ARM = 2  # clusters


@dataclass(frozen=True, eq=False)
class Comparison:
    """One condition against another, or against none, in one layer."""

    visits: Visits
    cause: Cause
    condition: Condition
    versus: Condition | None
    basis: str
    within: bool = True  # subjects
    episodes: list[Episode] = field(default_factory=list)
    main: bool = False  # it is what the condition did, and no further question
    event: str = ""  # the source of links that this is the whole effect of

    @property
    def key(self) -> tuple[str, str, str, str]:
        """Its cause, level, what it is against, and its basis."""
        plain = (
            BEFORE if self.basis == BEFORE and self.cause.kind == "event" else self.cause.control
        )
        versus = self.versus.level if self.versus else plain
        return self.condition.cause, self.condition.level, versus, self.basis

    @property
    def tested(self) -> list[Condition]:
        return [self.condition, *filter(None, [self.versus])]

    @cached_property
    def model(self) -> Model | None:
        if self.basis != BEFORE:
            return design_model(self.visits, self.cause, self.tested, within=self.within)
        return before_model(self.visits, self.condition, self.episodes) if self.episodes else None

    @cached_property
    def sides(self) -> tuple[Bools, Bools]:
        """Mark the visits under the condition, and those that they are set against."""
        if self.basis != BEFORE:
            return self.condition.on, self.versus.on if self.versus else self.cause.spared
        rows = np.arange(len(self.visits.time))
        used = np.isin(rows, self.model.rows if self.model else [])
        return used & self.condition.on, used & ~self.condition.on

    @cached_property
    def obstacle(self) -> str:
        """Say why the design cannot show this effect, if so."""
        if not self.condition.on.any():
            return "no sample was taken under it"
        if self.model and self.model.can_tell():
            return ""
        names = self.model.confounders() if self.model and self.sides[1].any() else []
        if not names or (names == [TIME] and self.cause.kind == "event"):
            return "no controls, and no samples from before it"
        names = ["its other levels" if one == self.cause.name else one for one in names]
        return f"cannot be told from {' and '.join(names)}"

    def readings(self, layer: Measured) -> dict[str, Arrays]:
        """Give each target's estimate, and then those that allow for what else it may be."""
        values = layer.values
        if self.obstacle or not self.model:
            return {"": dict.fromkeys(("effect", "se", "df"), np.full(values.shape[1], np.nan))}
        own = values[self.model.rows]
        found = {"": as_it_lasts(self.model, own)}
        if self.episodes and (drifted := drift(self.visits, self.episodes, values)) is not None:
            found["may be drift"] = self.model.fit(own - drifted)
        if (owed := recovery(self.visits, self.episodes, layer)) is not None:
            earlier = dict.fromkeys(other.cause for one in self.episodes for other in one.fading)
            found[f"may be recovery from {' or '.join(earlier)}"] = self.model.fit(own - owed)
        size = np.abs(self.condition.amount[self.sides[0]]).mean()
        if self.episodes and len(set(self.model.cluster)) < FEWEST_SUBJECTS:
            se, df = sham_error(self.visits, self.episodes, values)
            # Subjects of one cage move together, so their quiet times are no replicates either.
            se = se * (np.nan if self.visits.in_clusters else 1) / size
            errors = {"se": se[None], "df": np.full((1, len(se)), df)}
            found = {name: one | errors for name, one in found.items()}
        least = counting_error(layer.seen, self.sides) / size
        found = {name: one | {"se": np.maximum(one["se"], least)} for name, one in found.items()}
        for one in found.values():
            # If all on one side are cured and none on the other, only the null has any variance.
            exact = np.flatnonzero((one["se"] <= ROUNDING) & (np.abs(one["effect"]) > ROUNDING))
            spread = pd.DataFrame(values[:, exact][self.sides[0] | self.sides[1]]).std().to_numpy()
            units = np.array([len(set(self.visits.cluster[side])) for side in self.sides])
            one["se"][0, exact] = spread * np.sqrt((1 / units.clip(1)).sum()) / size
        if layer.relative:
            seen = np.mean(self.detected(layer), axis=0)
            found = {name: against_the_typical(one, seen) for name, one in found.items()}
        return {name: {key: own[0] for key, own in one.items()} for name, one in found.items()}

    def detected(self, layer: Measured) -> Floats:
        """Give the share of each side's samples in which each target is detected."""
        known, sides = np.isfinite(layer.seen), np.array(self.sides, dtype=float)
        return np.asarray(sides @ np.where(known, layer.seen, 0) / (sides @ known).clip(1))


def comparisons(visits: Visits) -> Iterator[Comparison]:
    uncontrolled = []
    for cause in (one for one in visits.causes if one is not visits.control):
        conditions = [*filter(None, [cause.trend]), *cause.levels]
        for at, condition in enumerate(conditions):
            best = _best(visits, cause, condition)
            event = cause.events[at] if at < len(cause.events) else ""
            yield replace(best, main=True, event=event)
            if (
                cause.kind == "event"
                and not cause.trend
                and (best.basis == BEFORE or best.obstacle)
            ):
                uncontrolled.append((cause, condition))
        if not cause.trend and len(cause.levels) < MOST_PAIRED:
            for earlier, later in combinations(cause.levels, 2):
                yield from filter(None, [_controlled(visits, cause, later, earlier)])
    # Arms of which none is the control are still controls for each other.
    for (_, earlier), (cause, later) in combinations(uncontrolled, 2):
        yield from filter(None, [_controlled(visits, cause, later, earlier)])
    yield from _interactions(visits)


def _best(visits: Visits, cause: Cause, condition: Condition) -> Comparison:
    """Prefer the control event, then subjects that were spared, then the subjects' own past."""
    control = visits.control.terms[0] if visits.control and cause.kind == "event" else None
    for versus in [control, None] if control and condition is not cause.trend else [None]:
        if found := _controlled(visits, cause, condition, versus):
            return found
    if not _has_baselines(visits, condition):  # there is then an obstacle to name
        return Comparison(visits, cause, condition, control, _between(cause), within=False)
    own = list(episodes(visits, cause, condition))
    return Comparison(visits, cause, condition, None, BEFORE, episodes=own)


def _between(cause: Cause) -> str:
    return OBSERVED if cause.kind == "group" else CONTROLS


def _controlled(
    visits: Visits, cause: Cause, condition: Condition, versus: Condition | None
) -> Comparison | None:
    crossed = (visits.period(condition) >= 0).any() and condition in visits.changing
    # If the only controls were taken off it, their time under it is their baseline.
    withdrawn = cause.spared.any() and visits.recovering(condition)[cause.spared].all()
    if not crossed and not withdrawn and not _has_baselines(visits, condition):
        found = Comparison(visits, cause, condition, versus, _between(cause), within=False)
        is_apart = versus is None or (versus.on & ~condition.on).any()
        return found if is_apart and (cause.kind != "event" or not found.obstacle) else None
    if not _has_controls(visits, cause, condition, versus):
        return None
    return Comparison(visits, cause, condition, versus, CROSSOVER if crossed else CONTROLS)


def _has_baselines(visits: Visits, condition: Condition) -> bool:
    """Whether most of those who had it were seen before they did, or at another dose."""
    begins = (np.diff(condition.amount) != 0) & (np.diff(visits.subject) == 0) & condition.on[1:]
    begins &= visits.inoculum.grown[:-1] if visits.inoculum else True  # an inoculum is no baseline
    prepared, treated = set(visits.subject[1:][begins]), set(visits.subject[condition.on])
    return 2 * len(prepared) >= max(len(treated), 1)


def _has_controls(
    visits: Visits, cause: Cause, condition: Condition, versus: Condition | None
) -> bool:
    """Whether most of those who had it met clusters that did not, under the same other causes."""
    control = visits.control.name if visits.control and condition is cause.trend else ""
    apart = {cause.name, versus.cause if versus else control}
    others = [one.on for one in visits.changing if one.cause not in apart]
    counted = condition.on | (versus.on if versus else cause.spared)
    table = pd.DataFrame({"size": np.abs(condition.amount), "cluster": visits.cluster})[counted]
    met, spared = condition.on.copy(), []
    for slot in visits.slots:
        cell = (patterns_of(others, len(slot)) * (slot.max() + 1) + slot)[counted]
        lesser = table["size"] < table["size"].groupby(cell).transform("max")
        spared.append(table["cluster"][lesser].nunique())
        met[counted] &= lesser.groupby(cell).transform("any").to_numpy()
    treated = set(visits.subject[condition.on])
    enough = min(len(set(visits.cluster[met])), *spared) >= _FEWEST_IN_AN_ARM
    return enough and 2 * len(set(visits.subject[met])) >= len(treated)


def _interactions(visits: Visits) -> Iterator[Comparison]:
    """Ask what two conditions do together beyond their sum, where the design crosses them."""
    simple = [k for k in visits.causes if len(k.levels) == 1 and k is not visits.control]
    for first, second in combinations(simple, 2):
        one, other = first.levels[0], second.levels[0]
        if not (both := one.on & other.on).any():
            continue
        at_once = np.isin(visits.slots[-1], visits.slots[-1][both])
        cells = [at_once & k & j for k in (one.on, first.spared) for j in (other.on, second.spared)]
        if min(len(set(visits.cluster[own])) for own in cells) >= _FEWEST_IN_AN_ARM:
            name, kind = f"{first.name} × {second.name}", second.kind
            product = Condition(name, INTERACTION, both.astype(float), one.windows, one.phase)
            cause = Cause(name, kind, THEIR_SUM, (product,), np.c_[first.pauses, second.pauses])
            within = _has_baselines(visits, product)
            yield Comparison(visits, cause, product, None, _between(cause), within)
