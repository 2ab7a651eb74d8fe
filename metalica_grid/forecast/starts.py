"""Reading the new subjects that a user describes, and saying where they leave the study's range."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from metalica_grid.core.arguments import listed
from metalica_grid.core.arrays import Bools, Floats, Ints, Names
from metalica_grid.core.errors import InputError, some, suggest
from metalica_grid.core.names import Finder
from metalica_grid.forecast.cases import (
    CHOICE,
    DOSE,
    EVENT,
    FIRST,
    GROUP,
    SPECIES,
    SUBJECT,
    WINDOW,
    Cases,
    Outline,
)
from metalica_grid.io.tables.text import as_text

_TOTAL_SLACK = 1.05  # a sample whose sum is further past its total is in counts


class Start(NamedTuple):
    cases: Cases
    names: Names


class Reader:
    def __init__(self, outline: Outline, labels: Mapping[str, str]) -> None:
        self._outline, self._labels = outline, labels
        self._known = list(dict.fromkeys([*outline.settings["name"], *outline.variables["name"]]))
        self._find = Finder(self._known, labels)

    def name_of(self, asked: object, choices: Any, what: str) -> str:
        choices = list(dict.fromkeys(choices))
        found = [self._known[at] for at in self._find(str(asked)) if self._known[at] in choices]
        if len(found) > 1:
            raise InputError(f"'{asked}' could be {some(found)}. Give its whole name.")
        if not found:
            shown = (self._labels.get(one, one) for one in choices)
            nearest = suggest(asked, shown) if choices else "It has none."
            raise InputError(f"The study has no {what} '{asked}'. {nearest}")
        return found[0]

    def start(self, table: Any, events: pd.DataFrame | None) -> Start:
        outline, table = self._outline, _as_table(table)
        naming = [
            k for k in (SUBJECT, *outline.ignored[outline.ignored_layer == SUBJECT]) if k in table
        ]
        who = table.pop(naming[0]) if naming else table.index
        subject, names = pd.factorize(pd.Index(who), use_na_sentinel=False)
        time = np.full(len(table), outline.times[0])
        if outline.clock in table:
            if not pd.to_numeric(column := table.pop(outline.clock), errors="coerce").notna().all():
                raise InputError(
                    f"Give start's '{outline.clock}' as numbers, with days since the first sample "
                    "for dates. If each subject has one row, you may leave the column out."
                )
            time = _numbers(column)
        order = np.lexsort((time, subject))
        table, subject, time = table.iloc[order], subject[order], time[order]
        if (again := (np.diff(subject) == 0) & (np.diff(time) == 0)).any():
            raise InputError(
                f"start has '{names[subject[again.argmax()]]}' twice at one time. Give each "
                f"subject a name of its own, or each of its rows a '{outline.clock}'."
            )
        first = np.flatnonzero(np.diff(subject, prepend=-1))
        shift = time[first] * outline.staggered
        columns = self._columns(table)
        values = self._values(columns, table)
        given = np.tile(outline.settings["usual"].to_numpy(float), (len(names), 1))
        for name in columns.keys() & outline.settings["name"]:
            self.put(given, name, columns[name].iloc[first])
            if len(first) < len(table):
                self._check_steady(name, columns[name].groupby(subject))
        windows = outline.scheduled(given)
        if events is not None:  # a table says when all but the events that `start` names happen
            named = outline.settings["name"].isin(columns).to_numpy()[windows["setting"]]
            windows = pd.concat([windows[named], self._windows(events, names)])
            doses = windows.groupby([SUBJECT, "setting"], as_index=False)["dose"].max()
            given[:, outline.having(EVENT)] = 0
            given[doses[SUBJECT].to_numpy(int), doses["setting"].to_numpy(int)] = doses["dose"]
        cases = Cases(given, windows, subject, time - shift[subject], values)
        return Start(cases, np.asarray(names))

    def _check_steady(self, name: str, history: Any) -> None:
        """Only a history's first row says what the subject is given."""
        kind = self._outline.settings.query("name == @name")["kind"].iloc[0]
        if kind == SPECIES and history.apply(lambda own: own.any() and not own.iloc[0] > 0).any():
            raise InputError(
                f"{name} appears after a first row without it. Put it in from the start."
            )
        if kind not in (SPECIES, FIRST) and history.nunique().max() > 1:
            raise InputError(
                f"{name} changes within a subject of start. Give its windows in events."
            )

    def put(self, given: Floats, name: str, values: pd.Series) -> None:
        """Write a column of `start` into the subjects' settings."""
        own = self._outline.settings.query("name == @name")
        if own["kind"].iloc[0] == EVENT and (levels := own["level"].item().casefold()):
            on = {word: at for at, word in enumerate(levels.split("\n"))}
            values = values.map(lambda one: on.get(as_text(one).casefold(), one))
        if own["kind"].iloc[0] in (CHOICE, GROUP):
            if values.isna().any():
                raise InputError(f"The column '{name}' has a blank. Give {some(own['level'])}.")
            words, levels = values.map(as_text).str.casefold(), own["level"].str.casefold()
            for word in values[~words.isin(levels)][:1]:
                raise InputError(
                    f"The study's {name} has no level '{word}'. {suggest(word, own['level'])}"
                )
            given[:, own.index] = words.to_numpy()[:, None] == levels.to_numpy()
            return
        kind, numbers = (
            own["kind"].iloc[0],
            _numbers(values.rename(name), blank=own["kind"].iloc[0] != DOSE),
        )
        if kind in (SPECIES, EVENT) and (numbers < 0).any():
            raise InputError(f"{name} is {np.nanmin(numbers):g}. Give 0 to leave it out, or more.")
        numbers = np.nan_to_num(numbers, nan=own["usual"].item() * (kind == FIRST))
        given[:, own.index[0]] = numbers > 0 if kind == SPECIES else numbers

    def _columns(self, table: pd.DataFrame) -> dict[str, pd.Series]:
        found, ignored = {}, {*self._outline.ignored} - {*self._known}
        for column, values in table.items():
            if str(column) not in ignored and not str(column).startswith("predicted "):
                name = self.name_of(column, self._known, "species, feature or treatment")
                if name in found:
                    raise InputError(f"start has two columns for '{name}'. Keep only one.")
                found[name] = values
        return found

    def _values(self, columns: Mapping[str, pd.Series], table: pd.DataFrame) -> Floats:
        outline, variables = self._outline, self._outline.variables
        values = np.full((len(table), len(variables)), np.nan)
        for at in np.flatnonzero(variables["name"].isin(columns)):
            values[:, at] = _numbers(columns[variables["name"][at]])
        # A blank can leave an amount slightly negative.
        values = values.clip(np.where(variables["logged"], 0, -np.inf))
        for (layer, total), own in variables.groupby(["layer", "total"]).indices.items():
            dropped = table.filter(outline.ignored[outline.ignored_layer == layer])
            whole = np.nansum(
                [*values[:, own].T, *(_numbers(k) for _, k in dropped.items())], axis=0
            )
            counted = whole > _TOTAL_SLACK * total
            if (
                counted.any()
                and not variables["name"].iloc[own].isin(columns).all()
                and not variables["member"].iloc[own].any()
            ):
                raise InputError(
                    f"start has counts of only some {layer}. Give them all, or give shares."
                )
            values[np.ix_(counted, own)] *= total / whole[counted, None]
        return values

    def _windows(self, events: pd.DataFrame, names: Any) -> pd.DataFrame:
        outline, events = (
            self._outline,
            _as_table(events, "events").rename(columns=lambda k: str(k).lower()),
        )
        if not {"name", "start", "end"} <= {*events} <= {"name", "start", "end", "dose", SUBJECT}:
            raise InputError(
                "events needs the columns name, start and end, and may have subject and dose."
            )
        if events["name"].isna().any():
            raise InputError("A row of events has no name. Name its event.")
        own = outline.settings.iloc[outline.having(EVENT)]
        place = dict(zip(own["name"], own.index, strict=True))
        setting = events["name"].map(
            {k: place[self.name_of(k, place, "event")] for k in set(events["name"])}
        )
        windows = pd.DataFrame(
            {key: _numbers(events[key], blank=False) for key in ("start", "end")}
        )
        if (windows["end"] < windows["start"]).any():
            raise InputError("A window of events ends before it starts. Swap its start and end.")
        doses = _numbers(events["dose"]) if "dose" in events else np.full(len(events), np.nan)
        highest = outline.settings["high"].to_numpy()[setting.to_numpy(int)]
        windows = windows.assign(
            setting=setting.to_numpy(int), dose=np.where(np.isnan(doses), highest, doses)
        )
        everyone = pd.DataFrame({SUBJECT: range(len(names)), "who": [*map(as_text, names)]})
        whose = (
            events[SUBJECT].map(as_text, na_action="ignore")
            if SUBJECT in events
            else pd.Series("", events.index)
        )
        windows["who"] = whose.fillna("").to_numpy()
        # A mistyped name would otherwise leave its subject untreated.
        for who in windows["who"][~windows["who"].isin(["", *everyone["who"]])][:1]:
            raise InputError(
                f"events names '{who}', and start does not. {suggest(who, everyone['who'])}"
            )
        windows = pd.concat(
            [windows.merge(everyone), windows.query("who == ''").merge(everyone, "cross")]
        )
        return windows[WINDOW]

    def changed(self, cases: Cases, add: Any, drop: Any, treatments: Mapping[str, Any]) -> Cases:
        """Only what was assigned in the study can be changed."""
        settings, given = self._outline.settings, cases.given.copy()
        names = settings["name"].to_numpy()
        changes: list[tuple[str, Any]] = []
        for asked, on in ((add, True), (drop, False)):
            for one in () if asked is None else listed(asked):
                name = self.name_of(
                    one, names[self._outline.having(SPECIES, EVENT)], "assigned species or event"
                )
                changes.append((name, settings["high"][names == name].item() * on))
        for one, value in treatments.items():
            assigned = names[self._outline.having(DOSE, CHOICE, EVENT)]
            changes.append((self.name_of(one, assigned, "assigned treatment"), value))
        if not changes or len(dict(changes)) < len(changes):
            raise InputError(
                "Say what to change with add, drop or treatments, and name each thing once."
            )
        for name, value in changes:
            self.put(given, name, pd.Series([value] * len(given)))
        # An event that a subject already has keeps its times.
        subject, setting = (cases.windows[key].to_numpy(int) for key in (SUBJECT, "setting"))
        kept = cases.windows.assign(
            dose=cases.windows["dose"] * given[subject, setting] / cases.given[subject, setting]
        )
        added = self._outline.scheduled(given * (cases.given == 0))
        return cases._replace(given=given, windows=pd.concat([kept[kept["dose"] > 0], added]))


def _as_table(table: Any, name: str = "start") -> pd.DataFrame:
    if isinstance(table, Mapping | pd.Series) and np.ndim([*dict(table).values(), 0][0]) == 0:
        table = [dict(table)]
    try:
        found = pd.DataFrame(table).copy()
    except (TypeError, ValueError):
        raise InputError(f"{name} must be a table, such as a DataFrame.") from None
    if not len(found) and name == "start":
        raise InputError("start has no rows. Give it one for each new subject.")
    return found


def _numbers(column: pd.Series, *, blank: bool = True) -> Floats:
    numbers = pd.to_numeric(column, errors="coerce").to_numpy(float, na_value=np.nan)
    if (wrong := ~np.isfinite(numbers) & ~(column.isna().to_numpy() & blank)).any():
        cell = column.iloc[wrong.argmax()]
        holds = "has a blank" if pd.isna(cell) else f"holds '{cell}'"
        raise InputError(f"The column '{column.name}' {holds}. Give a number.")
    return np.asarray(numbers)


def outside(outline: Outline, tried: Floats, cases: Cases) -> Names:
    """Say for each subject the first way, if any, in which it is unlike all in the study."""
    reasons = np.full(len(cases.given), "", dtype=object)
    for marked, reason in reversed(list(_departures(outline, tried, cases))):
        reasons[marked] = reason
    return reasons


def _departures(
    outline: Outline, tried: Floats, cases: Cases
) -> Iterator[tuple[Bools | Ints, str]]:
    given, settings = cases.given, outline.settings
    for at, (name, kind, _, _, low, high) in enumerate(settings.itertuples(index=False)):
        reason = f"{name} lay between {low:g} and {high:g} in the study"
        reason = f"every subject had {name}" if kind in (SPECIES, EVENT) and low == high else reason
        yield (given[:, at] < low) | (given[:, at] > high), reason
    for kind, what in (
        (SPECIES, "the communities had {:g} to {:g} species"),
        (DOSE, "the doses added up to between {:g} and {:g}"),
    ):
        totals, asked = (
            own[:, outline.having(kind)].sum(axis=1).round(6) for own in (tried, given)
        )
        yield (
            (asked < totals.min()) | (asked > totals.max()),
            what.format(totals.min(), totals.max()),
        )
    for layer, own in outline.variables[~outline.variables["member"]].groupby("layer"):
        values = cases.values[:, own.index]
        known = np.isfinite(values) & (values != 0)
        beyond = known & ((values < own["least"].to_numpy()) | (values > own["most"].to_numpy()))
        reason = f"its {layer} lie beyond the study's values; give them in the forecasts' units"
        yield cases.subject[2 * beyond.sum(axis=1) > known.sum(axis=1)], reason
    assigned = outline.having(SPECIES, DOSE, CHOICE, EVENT)
    had, has = (own[:, assigned] > 0 for own in (tried, given))
    names = (
        (settings["name"] + " " + settings["level"].where(settings["kind"] == CHOICE, ""))
        .str.strip()
        .to_numpy()[assigned]
    )
    for first, second in np.argwhere(np.triu(~(had.T @ had), 1) & ((has.T * 1.0) @ has > 0)):
        yield (
            has[:, first] & has[:, second],
            f"no subject had both {names[first]} and {names[second]}",
        )
    for at, own in outline.schedule.groupby("setting"):
        windows = cases.windows[cases.windows["setting"] == at]
        apart = np.abs(
            windows[["start", "end"]].to_numpy(float)[:, None] - own[["start", "end"]].to_numpy()
        )
        moved = windows[SUBJECT].to_numpy(int)[
            apart.max(axis=2).min(axis=1) > own["leeway"].max() + outline.step
        ]
        yield moved, f"no subject had {settings['name'][at]} at that time"
