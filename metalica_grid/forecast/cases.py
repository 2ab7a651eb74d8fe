"""What a forecast starts from: what each subject was given, and what is known of it so far."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from metalica_grid.core.arrays import Bools, Floats, Ints, Names
from metalica_grid.data.design import runs
from metalica_grid.data.layers import Role
from metalica_grid.data.series import Series

# The kinds of setting. The last two were only observed, and so cannot be changed.
SPECIES, DOSE, CHOICE, EVENT, GROUP, FIRST = "species", "dose", "choice", "event", "group", "first"
SUBJECT = "subject"
WINDOW = ["subject", "setting", "start", "end", "dose"]
_MOST_FIRST_VALUES = 10  # of a designed community's medium, up to which each is a setting
_FADING = (1, 8, np.inf)  # the steps in which an event's effect may build up and fade


class Cases(NamedTuple):
    """Some subjects. Their visits are sorted, and all times are on the study's common clock."""

    given: Floats  # (subject, setting)
    windows: pd.DataFrame  # of the events, with the columns WINDOW
    subject: Ints  # (visit,)
    time: Floats  # (visit,)
    values: Floats  # (visit, variable), in the user's units; NaN where unknown

    def of(self, kept: Bools) -> "Cases":
        """Keep some subjects."""
        place, rows = np.cumsum(kept) - 1, kept[self.subject]
        windows = self.windows[kept[self.windows["subject"].to_numpy(int)]]
        windows = windows.assign(subject=place[windows["subject"].to_numpy(int)])
        return Cases(
            self.given[kept], windows, place[self.subject[rows]], *(k[rows] for k in self[3:])
        )

    def at(self, rows: Bools) -> "Cases":
        """Keep some visits."""
        return self._replace(
            subject=self.subject[rows], time=self.time[rows], values=self.values[rows]
        )

    @property
    def is_first(self) -> Bools:
        return np.diff(self.subject, prepend=-1) != 0


class Outline(NamedTuple):
    """What a study set and measured. Nothing here is fitted."""

    settings: pd.DataFrame  # name, kind, level, usual, low and high
    schedule: pd.DataFrame  # each event's windows in a typical subject
    variables: pd.DataFrame  # name, layer, logged, sequenced, total, member, least and most
    clock: str
    times: Floats  # the distinct ones, sorted
    step: float
    staggered: bool  # each subject's time counts from its own first visit
    ignored: Names  # columns that `start` may have, and that no forecast uses
    ignored_layer: Names  # if such a column is a feature that the filters dropped; or SUBJECT

    def having(self, *kinds: str) -> Ints:
        return np.flatnonzero(self.settings["kind"].isin(kinds))

    def inputs(self, cases: Cases, subject: Ints, time: Floats) -> Floats:
        """Give the `[visit, input]` numbers that a process sees, each with a range of about 1."""
        low, high = (self.settings[key].to_numpy(float) for key in ("low", "high"))
        given = (cases.given - (low + high) / 2) / np.where(high > low, high - low, np.inf)
        given = np.delete(given, self.having(EVENT), axis=1)
        if len(species := self.having(SPECIES)) > 1:  # the more species, the less room for each
            richness = np.log(cases.given[:, species].sum(axis=1).clip(1)) / np.log(len(species))
            given = np.column_stack([given, 2 * richness - 1])
        elapsed = (time - self.times[0]).clip(0) / self.step
        span = np.ptp(self.times) / self.step or 1.0
        columns = [given[subject], elapsed / span - 0.5, np.log1p(elapsed) / np.log1p(span) - 0.5]
        for at in self.having(EVENT):
            own = cases.windows[cases.windows["setting"] == at]
            columns.append(_exposures(own, subject, time, self.step) / high[at])
        return np.column_stack(columns)

    def scheduled(self, given: Floats) -> pd.DataFrame:
        """Give each subject the usual windows of the events that it has."""
        subject, at = np.nonzero(given[:, events := self.having(EVENT)])
        had = pd.DataFrame(
            {"subject": subject, "setting": events[at], "dose": given[subject, events[at]]}
        )
        had = had.merge(self.schedule, on="setting")
        return had.assign(dose=had["dose"] * had["share"])[WINDOW]


def _exposures(windows: pd.DataFrame, subject: Ints, time: Floats, step: float) -> Floats:
    """Whether a visit is in a window, and how much of a quick, slow or lasting effect there is."""
    pairs = pd.DataFrame({"subject": subject, "row": np.arange(len(subject))}).merge(windows)
    row, (start, dose) = pairs["row"].to_numpy(int), pairs[["start", "dose"]].to_numpy(float).T
    since, length = (
        (time[row] - start) / step,
        ((pairs["end"].to_numpy(float) - start) / step).clip(1),
    )
    had, over = since.clip(0, length), (since - length).clip(0)
    parts = [(since > 0) & (over == 0)]
    parts += [(1 - np.exp(-had / min(k, _FADING[1]))) * np.exp(-over / k) for k in _FADING]
    return np.array([np.bincount(row, dose * own, len(subject)) for own in parts], dtype=float).T


def laid_out(series: Series) -> tuple[Outline, Cases, Floats]:
    """Also give what each value would be if it were only just missed, where that is known."""
    first = np.flatnonzero(np.diff(series.subject, prepend=-1))
    step = min(map(series.step_of, series.omic_layers))
    staggered = bool(np.std(series.time[first]) > step)
    shift = series.time[first] * staggered
    values, floors = _in_own_units(series)
    windows = _windows(series, shift)
    found = list(_settings(series, windows, values[first], shift))
    given = np.reshape([own for *_, own in found], (len(found), len(first))).T.astype(float)
    settings = pd.DataFrame([row[:4] for row in found], columns=["name", "kind", "level", "usual"])
    settings = settings.assign(low=given.min(axis=0), high=given.max(axis=0))
    # All subjects of a crossover have the treatment, but each is also seen without it.
    crossed = (
        windows.groupby("event")["start"].nunique().gt(1)
        & windows.groupby("event")["derived"].all()
    )
    settings.loc[settings["name"].isin(crossed.index[crossed]), "low"] = 0.0
    events = settings[settings["kind"] == EVENT]
    windows["setting"] = windows["event"].map(dict(zip(events["name"], events.index, strict=True)))
    cases = Cases(
        given, windows[WINDOW], series.subject, series.time - shift[series.subject], values
    )
    covariates = {name for name, _ in series.design.terms} - {*series.design.treatments}
    ignored = dict.fromkeys(["sample", *map(str, series.sheet), *sorted(covariates)], "")
    ignored[series.named_by or SUBJECT] = SUBJECT
    ignored |= {name: layer for layer, own in series.originals.items() for name in own.left_out}
    outline = Outline(
        *(settings, _schedule(windows), _variables(series, values), series.clock),
        *(np.unique(cases.time), step, staggered),
        *(np.array([*own], dtype=object) for own in (ignored, ignored.values())),
    )
    return outline, cases, floors


def _in_own_units(series: Series) -> tuple[Floats, Floats]:
    values, floors = series.values.copy(), np.full(series.values.shape, np.nan)
    for layer in series.layers:
        if (own := series.layer == layer)[series.logged].any():
            reference, total, _ = series.originals.get(layer, (np.zeros(len(values)), np.inf, ()))
            unit = np.exp(reference)[:, None] * (total if np.isfinite(total) else 1)
            seen = series.detected[:, own] | (series.role[own] == Role.OUTCOME)
            values[:, own] = np.exp(values[:, own]) * unit * seen
            floors[:, own] = (
                np.exp(series.limits.get(layer, floors[:, 0] * np.nan))[:, None] * unit / 2
            )
    return values, floors


def _variables(series: Series, values: Floats) -> pd.DataFrame:
    inoculum, totals = series.design.inoculum, {k: own.total for k, own in series.originals.items()}
    return pd.DataFrame(
        {"name": series.names, "layer": series.layer, "logged": series.logged}
    ).assign(
        sequenced=series.relative | np.isin(series.layer, [*series.limits]),
        total=[totals.get(layer, np.inf) for layer in series.layer],
        least=pd.DataFrame(values).where(values != 0).min(),
        most=pd.DataFrame(values).max(),
        member=np.isin(series.names, inoculum.species if inoculum else []),
    )


def _windows(series: Series, shift: Floats) -> pd.DataFrame:
    """A treatment that changes within subjects has its dose in the sheet."""
    rows = []
    for event, own in series.events.items():
        doses = series.design.windows.query("event == @event and subject in @series.subjects")[
            "dose"
        ]
        spans = [
            (*span, np.nan_to_num(dose, nan=1)) for *span, dose in zip(*own, doses, strict=True)
        ]
        if (treatment := series.design.treatments.get(event)) and treatment.doses:
            spans = [
                (*span, dose)
                for level, dose in enumerate(treatment.doses)
                for span in zip(
                    *runs(treatment.level == level, series.subject, series.time), strict=True
                )
                if level
            ]
        # Such a treatment's first visit is already under it.
        lead = (derived := event not in series.design.listed) * series.step_of(
            series.omic_layers[0]
        )
        rows += [
            (event, k, start - lead - shift[k], end - shift[k], dose, derived)
            for k, start, end, dose in spans
        ]
    kinds = {
        "event": object,
        SUBJECT: int,
        "start": float,
        "end": float,
        "dose": float,
        "derived": bool,
    }
    return pd.DataFrame(rows, columns=list(kinds)).astype(kinds)


def _schedule(windows: pd.DataFrame) -> pd.DataFrame:
    began = (
        windows.groupby(["setting", "subject"], as_index=False)["start"].min().sort_values("start")
    )
    middle = (
        began.groupby("setting").cumcount()
        == began.groupby("setting")["start"].transform("size") // 2
    )
    typical = windows.merge(began.loc[middle, ["setting", "subject"]])
    leeway = began.groupby("setting")["start"].agg(np.ptp)  # by how much the subjects differ
    typical = typical.assign(leeway=typical["setting"].map(leeway).astype(float))
    typical["share"] = typical["dose"] / typical.groupby("setting")["dose"].transform("max")
    return typical[["setting", "start", "end", "leeway", "share"]].astype({"setting": int})


def _settings(
    series: Series, windows: pd.DataFrame, first_values: Floats, shift: Floats
) -> Iterator[tuple[str, str, str, float, Any]]:
    """Give each one's name, kind and level, its value if none is named, and each subject's."""
    design, subjects = series.design, len(series.subjects)

    def of_subjects(values: Ints) -> Ints:
        return np.asarray(pd.Series(values).groupby(series.subject).max())

    if inoculum := design.inoculum:
        for name, own in zip(inoculum.species, inoculum.present.T, strict=True):
            yield name, SPECIES, "", 0.0, of_subjects(own)
        medium = (series.layer != inoculum.layer) & (
            pd.DataFrame(first_values).nunique() > 1
        ).to_numpy()
        for at in np.flatnonzero(medium).tolist() if medium.sum() <= _MOST_FIRST_VALUES else ():
            usual = float(np.nanmean(first_values[:, at]))
            yield series.names[at], FIRST, "", usual, np.nan_to_num(first_values[:, at], nan=usual)
    for name, one in design.treatments.items():
        if not {one.event_of(name, at) for at in range(len(one.levels))}.isdisjoint(series.events):
            continue
        level = of_subjects(one.level)
        if one.doses:
            yield name, DOSE, "", one.doses[0], np.take(one.doses, level.clip(0))
        for at, word in enumerate(() if one.doses else one.levels):
            yield name, CHOICE, word, float(at == 0), level == at
    for at, word in enumerate(design.groups):
        yield design.grouped_by, GROUP, word, (own := of_subjects(design.group) == at).mean(), own
    ended = pd.Series(series.time).groupby(series.subject).max().to_numpy() - shift
    for name, own in windows.groupby("event"):
        dose = (
            own.groupby("subject")["dose"].max().reindex(range(subjects), fill_value=0).to_numpy()
        )
        # Those who left before it began are no sign of what happens without it.
        dose = np.where((dose == 0) & (ended <= own["start"].min()), np.median(own["dose"]), dose)
        treatment = design.treatments.get(name)
        levels = "\n".join(treatment.levels) if treatment and not treatment.doses else ""
        yield (
            str(name),
            EVENT,
            levels,
            np.median(dose) * (dose > 0).all() * ~own["derived"].all(),
            dose,
        )
