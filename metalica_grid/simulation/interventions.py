"""What a simulated study adds by design: events, groups, outcomes and loads."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.random import Generator

from metalica_grid.core.arrays import Floats, Ints
from metalica_grid.simulation.cohort import Cohort, one_way_chains_of
from metalica_grid.simulation.dynamics import Kinds

_OUTCOME_NOISE, _OUTCOME_LEVELS, _LOAD_NOISE = 0.4, 0.5, 0.2  # on the log scale
_REPLICATES = 3
DESIGNS, PLACEBO = ("before", "arms", "placebo", "crossover", "doses"), "placebo"

Logs = dict[str, Floats]  # by kind, `[subject, time, variable]`


def planned_windows(
    rng: Generator, events: int, subjects: list[str], days: int, *, staggered: bool
) -> pd.DataFrame:
    """Give each event a part of the study, and a window of a quarter of that in its middle."""
    part = days / max(events, 1)
    offsets = rng.uniform(0.2, 0.6, (events, len(subjects))) if staggered else 0.4
    starts = np.broadcast_to(part * (np.arange(events)[:, None] + offsets), (events, len(subjects)))
    return pd.DataFrame(
        {
            "name": np.repeat([f"event_{k + 1}" for k in range(events)], len(subjects)),
            "start": starts.ravel().round() - 0.5,
            "end": (starts.ravel() + part / 4).round() + 0.5,
            "subject": np.tile(subjects, events),
        }
    )


def as_designed(windows: pd.DataFrame, design: str, cluster: Ints) -> pd.DataFrame:
    """Deal the clusters into arms, in turn. Each event cuts across those of the ones before it."""
    arms = 3 if design == "doses" else 2
    event = np.arange(len(windows)) // len(cluster)
    arm = np.resize(cluster, len(windows)) // arms**event % arms
    if design == "placebo":
        return windows.assign(name=windows["name"].where(arm == 0, PLACEBO))
    if design == "crossover":  # the periods lie a window's length apart, for a washout
        shift = ((windows["end"] - windows["start"]).min() * (2 * arm - 1)).round()
        return windows.assign(start=windows["start"] + shift, end=windows["end"] + shift)
    if design == "doses":
        return windows.assign(dose=arm / 2)
    return windows[arm == 0] if design == "arms" else windows


def planted_hits(
    rng: Generator, windows: pd.DataFrame, taxa: list[str], drivers: list[str], size: float
) -> pd.DataFrame:
    """Let each event raise or lower a quarter of the taxa, half of them among the `drivers`."""
    rows, count = [], max(len(taxa) // 4, 2)
    for event in windows["name"].unique() if size else ():
        hit = rng.permutation(drivers).tolist()[: count // 2]
        hit += [one for one in rng.permutation(taxa).tolist() if one not in hit]
        rows += [(event, taxon, 0, size * rng.choice([-1, 1])) for taxon in hit[:count]]
    return pd.DataFrame(rows, columns=["source", "target", "lag", "effect"])


@dataclass(frozen=True)
class Interventions:
    names: Kinds
    subjects: list[str]
    windows: pd.DataFrame
    hits: pd.DataFrame  # links from the events to taxa
    groups: int
    differing: pd.DataFrame  # links that only the first group has
    felt: list[str]  # the metabolite behind each outcome
    effect: float  # of those
    loads: bool

    def push(self, days: Floats) -> Floats:
        """Give how far the events push each `[subject, day, taxon]`, on the log scale."""
        taxa = self.names["taxon"]
        push = np.zeros((len(self.subjects), len(days), len(taxa)))
        for hit in self.hits.itertuples():
            for one in self.windows[self.windows["name"] == hit.source].itertuples():
                during = (days >= one.start) & (days <= one.end)
                size = hit.effect * getattr(one, "dose", 1)
                push[self.subjects.index(one.subject), during, taxa.index(hit.target)] += size
        return push

    def in_groups(self, grow: Callable[..., Logs], rng: Generator, links: pd.DataFrame) -> Logs:
        """Grow the first group with all links, and the others with the same luck but fewer."""
        again, logs = deepcopy(rng), grow(rng, self.names, links)
        if self.differing.empty:
            return logs
        fewer = grow(again, self.names, links.drop(self.differing.index))
        first = np.arange(len(self.subjects))[:, None, None] % self.groups == 0
        return {kind: np.where(first, logs[kind], fewer[kind]) for kind in logs}

    def added_to(
        self, cohort: Cohort, rng: Generator, logs: Logs, visits: tuple[Ints, Ints]
    ) -> Cohort:
        """Put what the lab records of them in the sheet, and what is true of them beside it."""
        sheet, links = cohort.samples.copy(), [cohort.links, self.hits]
        if self.groups > 1:
            sheet["group"] = [f"G{k % self.groups + 1}" for k in visits[0]]
            cohort = replace(cohort, differences=self.differing.reset_index(drop=True))
        for replicate in range(_REPLICATES if self.loads else 0):
            total = 1e9 * np.exp(logs["taxon"][visits]).sum(axis=1)
            noise = rng.lognormal(0, _LOAD_NOISE, len(sheet))
            sheet[f"load_{replicate + 1}"] = np.rint(total * noise)
        outcomes = [f"outcome_{k + 1}" for k in range(len(self.felt))]
        for name, made in zip(outcomes, self.felt, strict=True):
            cause = logs["metabolite"][..., self.names["metabolite"].index(made)]
            levels = rng.normal(0, _OUTCOME_LEVELS, (len(cause), 1))
            own = levels + rng.normal(0, _OUTCOME_NOISE, cause.shape)
            sheet[name] = np.exp(4 + self.effect * cause + own)[visits].round(3)
            links.append(pd.DataFrame([(made, name, 0, self.effect)], columns=cohort.links.columns))
        if outcomes or len(self.windows):
            true = pd.concat([one for one in links if len(one)] or links, ignore_index=True)
            events = self.windows["name"].unique()
            chains = one_way_chains_of(true, self.names["taxon"], events, outcomes)
            windows = self.windows[self.windows["subject"].isin(sheet["subject"])]
            cohort = replace(cohort, links=true, events=windows, one_way_chains=chains)
        return replace(cohort, samples=sheet)
