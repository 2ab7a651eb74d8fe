"""The one type that holds a cohort's visits."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from metalica_grid.core.arrays import Bools, Floats, Ints, Names, few_at_a_time
from metalica_grid.core.errors import InputError
from metalica_grid.core.schema import labels
from metalica_grid.data.design import EVENTS, Design, Windows, phases
from metalica_grid.data.layers import CLINICAL, Role, Variables
from metalica_grid.data.pairs import earlier_visits, pair_weights

_BY_CELL = ("values", "sampled", "detected")
_BY_VISIT = (*_BY_CELL, "time", "elapsed")
_BY_VARIABLE = ("names", "layer", "role", "relative", "logged")


class Past(NamedTuple):
    visit: Ints  # (visit,), or -1 where there is none
    weight: Floats  # (visit,)


class Original(NamedTuple):
    """What leads back from a layer's logarithms to the user's own values."""

    reference: Floats  # (visit,): the log that each visit's values have lost
    total: float  # of a sample, if its values are shares of that; or else infinite
    left_out: tuple[str, ...]  # the features that the filters dropped


@dataclass(frozen=True)
class Series:
    """What was measured at each visit, and what was set. Visits go by subject and then by time."""

    values: Floats  # (visit, variable), NaN where not measured
    sampled: Bools  # (visit, variable): the visit has a usable sample of the variable's layer
    detected: Bools  # (visit, variable): measured, and above the limit of detection
    subject: Ints  # (visit,), counted from 0
    time: Floats  # (visit,)
    elapsed: Floats  # (visit,), since the subject's first sample
    design: Design
    names: Names  # (variable,), sorted
    layer: Names  # (variable,)
    role: Names  # (variable,): its layer's
    relative: Bools  # (variable,): measured against its sample's reference
    logged: Bools  # (variable,): its values are natural logarithms that we took
    subjects: Names
    clock: str  # the name of the time column
    step: float  # of the learners
    chosen_step: float | None = None
    named_by: str = ""  # the sheet's column of subjects
    predicted: tuple[str, ...] = ()  # layers that were computed from the taxa
    # Each taxon's share of each gene, as the stratified tables name them, before any filter.
    strata: pd.DataFrame = field(default_factory=pd.DataFrame)
    labels: Mapping[str, str] = field(default_factory=dict)  # that came with the tables
    # By layer, where it has them: each visit's log load, and its least detectable value.
    loads: Mapping[str, Floats] = field(default_factory=dict)
    limits: Mapping[str, Floats] = field(default_factory=dict)
    originals: Mapping[str, Original] = field(default_factory=dict)
    trend_degree: int = 3
    # By layer, the shares of freedom within and between subjects that removing a trend has used.
    spent: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    ready: bool = True  # given or resampled series, which learners take as they are
    sheet: pd.DataFrame = field(default_factory=pd.DataFrame)  # its other columns, by visit
    warps: pd.DataFrame = field(default_factory=pd.DataFrame)  # of aligned series, by subject

    @classmethod
    def of(
        cls,
        table: pd.DataFrame,
        clock: str,
        step: float | None = None,
        outcomes: Collection[str] = (),
        **given: Any,
    ) -> Self:
        """Lay out a table with (subject, time) rows and (layer, name) columns, in any order.

        Other fields may be `given`. Those that have a value for each cell are labelled alike.
        """
        name_of = _unique_names(list(table))
        table = table.sort_index()[sorted(name_of, key=lambda variable: name_of[variable])]
        subject, subjects = pd.factorize(table.index.get_level_values(0))
        time = table.index.get_level_values(1).to_numpy(float)
        layer = table.columns.get_level_values(0).to_numpy(object)
        roles = {CLINICAL: Role.CLINICAL} | dict.fromkeys(outcomes, Role.OUTCOME)
        fields = {
            "role": labels(roles.get(one, Role.OMIC).value for one in layer),
            "sampled": table.notna().T.groupby(level=0).transform("all").T.to_numpy(bool),
            "detected": table.notna().to_numpy(),
            "elapsed": time - time[np.searchsorted(subject, subject)],
            "design": Design.plain(subject),
            **dict.fromkeys(["relative", "logged"], np.zeros(len(layer), dtype=bool)),
        } | given
        for key in fields.keys() & _BY_CELL & given.keys():
            fields[key] = given[key].reindex_like(table).eq(True).to_numpy()
        whole = fields["sampled"][:, fields["role"] != Role.OUTCOME].all(axis=1)
        return cls(
            values=table.to_numpy(float),
            subject=subject,
            time=time,
            names=np.array([name_of[variable] for variable in table], dtype=object),
            layer=layer,
            subjects=subjects.to_numpy(object),
            clock=clock,
            step=step or _usual_gap(subject, time, whole) or np.nan,
            chosen_step=step,
            **fields,
        )

    @cached_property
    def layers(self) -> list[str]:
        return sorted(set(self.layer))

    @cached_property
    def variables(self) -> Variables:
        return Variables(self.names, self.layer, self.role)

    @cached_property
    def ends(self) -> Variables:
        """The variables, and after them the events, at which links can start too."""
        events = [(name, EVENTS, Role.EVENT.value) for name in self.events]
        rows = [*zip(self.names, self.layer, self.role, strict=True), *events]
        return Variables(*np.array(rows, dtype=object).T)

    @cached_property
    def omic_layers(self) -> list[str]:
        return self.variables.layers(Role.OMIC)

    @cached_property
    def whole(self) -> Bools:
        """Mark the visits that have every layer of the networks."""
        return np.asarray(self.sampled[:, self.variables.learned].all(axis=1))

    @cached_property
    def events(self) -> dict[str, Windows]:
        return self.design.events(self.subjects)

    def sampled_first(self, event: str) -> Windows:
        """Start a window just after a subject's first visit, which is its baseline in any case.

        That lab samples before it doses, and so it does in its other windows of that length.
        """
        began = self.time[np.searchsorted(self.subject, np.arange(len(self.subjects)))]
        several, windows = np.bincount(self.subject) > 1, self.events[event]

        def at_once(own: Windows) -> Bools:
            return np.asarray((own.start == began[own.subject]) & several[own.subject])

        lengths = np.concatenate([(k.end - k.start)[at_once(k)] for k in self.events.values()])
        first = at_once(windows) | np.isin(windows.end - windows.start, lengths[lengths > 0])
        later = np.nextafter(windows.start, np.inf)
        return windows._replace(start=np.where(first, later, windows.start))

    def phases(self, layer: str) -> Floats:
        """Place a layer's visits against the windows, as `[visit, event]`."""
        rows, step = self.has(layer), self.step_of(layer)
        subject, time = self.subject[rows], self.time[rows]
        found = [phases(windows, subject, time, step) for windows in self.events.values()]
        return np.reshape(found, (len(found), rows.sum())).T

    def has(self, layer: str) -> Bools:
        """Mark the visits at which a layer was sampled."""
        return np.asarray(self.sampled[:, np.argmax(self.layer == layer)])

    def contents(self) -> list[Any]:
        """List all that a method's answer can depend on."""
        arrays = [getattr(self, key) for key in (*_BY_VISIT, "subject", "relative", "logged")]
        arrays += [*self.design.contents(), self.loads, self.limits, self.originals]
        names = [*self.ends.names, *self.ends.layer, *self.subjects]
        return [
            *arrays,
            names,
            self.named_by,
            self.clock,
            [*self.sheet],
            self.predicted,
            self.chosen_step,
            self.trend_degree,
        ]

    def take(self, variables: Ints) -> Self:
        """Keep some variables."""
        keys = (*_BY_CELL, *_BY_VARIABLE)
        return replace(self, **{key: getattr(self, key)[..., variables] for key in keys})

    def complete(self) -> Self:
        """Keep the visits that have every layer, so that nested networks share their rows."""
        return self.of_visits(self.whole)

    def of_visits(self, rows: Bools) -> Self:
        kept, subject = np.unique(self.subject[rows], return_inverse=True)
        arrays = {key: getattr(self, key)[rows] for key in _BY_VISIT}
        arrays["design"] = self.design.of_visits(rows)
        for key in ("loads", "limits"):
            arrays[key] = {layer: own[rows] for layer, own in getattr(self, key).items()}
        arrays["originals"] = {
            k: own._replace(reference=own[0][rows]) for k, own in self.originals.items()
        }
        return replace(self, subject=subject, subjects=self.subjects[kept], **arrays)

    def borrowed(self, donors: Ints, kind: Ints | int = 0) -> Self:
        """Take each variable from its `kind` of `donors[visit, kind]`, or from none at -1."""
        arrays: Any = {key: np.empty_like(getattr(self, key), order="F") for key in _BY_CELL}
        for at, rows in enumerate(donors.T):
            for own in few_at_a_time(np.flatnonzero(np.broadcast_to(kind, len(self.layer)) == at)):
                for key, blank in zip(_BY_CELL, (np.nan, False, False), strict=True):
                    taken = getattr(self, key).T[own].take(rows, axis=1)
                    taken[:, rows < 0] = blank
                    arrays[key].T[own] = taken
        return replace(self, **arrays)

    def step_of(self, layer: str) -> float:
        """The step of the links into a layer: the study's, or else the layer's usual gap."""
        return self.chosen_step or _usual_gap(self.subject, self.time, self.has(layer)) or 1.0

    def past(self, target: str) -> Mapping[str, Past]:
        """For each layer, the samples that came before each visit of the `target` layer.

        They are the latest ones at the target's own visit of about a step earlier.
        """
        step = self.step_of(target)
        start = earlier_visits(self.subject, self.time, self.has(target), step)
        found = {}
        for layer in self.layers:
            latest = earlier_visits(self.subject, self.time, self.has(layer), 0)
            visit = np.where(start < 0, -1, latest[start])
            gap, age = self.time - self.time[start], np.abs(self.time[start] - self.time[visit])
            found[layer] = Past(visit, np.where(visit < 0, 0, pair_weights(gap / step, age / step)))
        return found


def _usual_gap(subject: Ints, time: Floats, rows: Bools) -> float | None:
    """The median gap, and one that some visits really have."""
    gaps = np.diff(time[rows])[np.diff(subject[rows]) == 0]
    return float(np.quantile(gaps, 0.5, method="lower")) if len(gaps) else None


def _unique_names(variables: list[tuple[str, str]]) -> dict[tuple[str, str], str]:
    uses = Counter(name for _, name in variables)
    names = {both: ":".join(both) if uses[both[1]] > 1 else both[1] for both in variables}
    if clashes := [name for name, times in Counter(names.values()).items() if times > 1]:
        raise InputError(f"Two variables would both be called '{clashes[0]}'. Rename one column.")
    return names
