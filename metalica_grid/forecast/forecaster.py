"""A fitted model, and the three things that users ask of it."""

import os
import warnings
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from threadpoolctl import threadpool_limits

from metalica_grid.core.arguments import listed
from metalica_grid.core.arrays import Arrays, Bools, Floats, Ints
from metalica_grid.core.errors import InputError, OutsideDataWarning, counted, suggest
from metalica_grid.forecast import search
from metalica_grid.forecast.arrays import from_arrays
from metalica_grid.forecast.cases import CHOICE, DOSE, EVENT, SPECIES, SUBJECT, Cases
from metalica_grid.forecast.differences import DRAWS, differences
from metalica_grid.forecast.skill import skill_in_words
from metalica_grid.forecast.starts import Reader, Start, outside
from metalica_grid.forecast.training import forecasts

MOST_VALUES, MOST_PROPOSED = 100_000_000, 1_000
_VALUES_AT_ONCE = 200_000
_STRATEGIES = ("promising", "informative")
Checked = tuple[pd.DataFrame, xr.Dataset]  # the skill, and the held-out forecasts behind it


class Forecaster:
    """Forecasts for new subjects. Get one from `fit`, or as the `model` of results.

    Attributes
    ----------
    skill : pandas.DataFrame
        Each target's skill in unseen subjects, beside simple baselines, as in forecast.csv.
    held_out : xarray.Dataset
        The `measured` values behind that table, with their forecasts' `mean`, `low` and `high`.
    """

    def __init__(
        self, arrays: Arrays, labels: Mapping[str, str], check: Callable[[], Checked]
    ) -> None:
        self._model, self._check, self.labels = from_arrays(arrays), check, dict(labels)
        self._outline = self._model.outline
        self._reader = Reader(self._outline, labels)

    @cached_property
    def _checked(self) -> Checked:
        return self._check()

    @property
    def skill(self) -> pd.DataFrame:
        return self._checked[0]

    @property
    def held_out(self) -> xr.Dataset:
        return self._checked[1]

    def __repr__(self) -> str:
        return "\n".join(skill_in_words(self.skill))

    def variable(self, name: object) -> str:
        """Find a variable by its name or label."""
        return self._reader.name_of(name, self._outline.variables["name"], "variable")

    def predict(self, start: Any, times: Any = None, events: Any = None) -> xr.Dataset:
        """Predict every variable of new subjects, with 95% intervals for a measurement.

        It gives `mean`, `low` and `high` over `subject`, `time` and `variable`, in your units. The
        coordinate `outside` says how a subject is unlike any in the study.

        Parameters
        ----------
        start : DataFrame
            A row for each subject, with its first values and treatments as columns. A species that
            is 0 or has no column was not put in. To give a history, repeat a `subject` on several
            rows, each with the study's time column.
        times : number or list of numbers, optional
            By default, those at which the study has visits.
        events : DataFrame, optional
            Windows with `name`, `start` and `end`, and any `subject` or `dose`. By default,
            subjects have the events that all had in the study, and any that `start` sets above 0.

        Examples
        --------
        >>> model.predict({"taxon_1": 1, "taxon_2": 1}, times=[1, 2])["mean"].shape
        (1, 2, 10)
        """
        begun = self._reader.start(start, events)
        return self._answer(begun, [begun.cases], times, forecasts, ("mean", "low", "high"), 1)

    def what_if(
        self,
        start: Any,
        *,
        add: Any = None,
        drop: Any = None,
        treatments: Mapping[str, Any] | None = None,
        times: Any = None,
        events: Any = None,
    ) -> xr.Dataset:
        """Predict the difference that a change to what was assigned would make.

        It gives the `difference` with its 95% interval from `low` to `high`, and the means `before`
        and `after` the change. The interval is that of the mean difference over like subjects.

        Parameters
        ----------
        start, times, events
            As in `predict`, for the subjects before the change.
        add, drop : str or list of str, optional
            Species to put in or leave out, or events to give or withhold.
        treatments : dict, optional
            New levels or doses, by the name of the treatment.

        Examples
        --------
        >>> change = model.what_if({"taxon_1": 1, "taxon_2": 1}, drop="taxon_2", times=2)
        >>> change["difference"].sel(variable="taxon_2").item() < 0
        True
        """
        begun = self._reader.start(start, events)
        sides = [begun.cases, self._reader.changed(begun.cases, add, drop, treatments or {})]
        names = "difference", "low", "high", "before", "after"
        return self._answer(begun, sides, times, differences, names, DRAWS // 4)

    def design(
        self,
        maximize: Any = None,
        minimize: Any = None,
        *,
        count: int = 8,
        size: Any = None,
        include: Any = None,
        exclude: Any = None,
        treatments: Mapping[str, Any] | None = None,
        time: float | None = None,
        strategy: str = "promising",
        apart: int = 2,
        seed: int = 1,
    ) -> pd.DataFrame:
        """Propose a varied batch of communities or treatments to try next.

        Each row has 1 for the species to put in, its treatments, and each aim's prediction. The
        table can be given to `predict` as its `start`.

        Parameters
        ----------
        maximize, minimize : str, list of str or dict, optional
            The variables to raise and to lower. Each counts by its standard deviation among the
            candidates, times any weight that a dictionary gives it.
        count : int
            The number of proposals.
        size : int or two ints, optional
            How many species each has, or the least and the most. By default, the study's range.
        include, exclude : str or list of str, optional
            The species that all must have, and those that none may.
        treatments : dict, optional
            Levels or doses to keep fixed. The others take the combinations that the study tried.
        time : number, optional
            When the aim counts. By default, at the study's last visit.
        strategy : str
            "promising" seeks the best outcome, and "informative" what would teach most about it.
        apart : int
            The least number of species by which any two promising communities should differ.
        seed : int
            The seed of the search.

        Examples
        --------
        >>> len(model.design("metabolite_1", size=3, count=4))
        4
        """
        aims, names = self._aims(maximize, minimize), self._outline.variables["name"]
        if strategy not in _STRATEGIES:
            raise InputError(f"There is no strategy '{strategy}'. {suggest(strategy, _STRATEGIES)}")
        if not all(
            isinstance(one, Integral) for one in [count, *listed(0 if size is None else size)]
        ):
            raise InputError("count and size must be whole numbers.")
        if not 1 <= count <= MOST_PROPOSED:
            raise InputError(f"count is {count}. Ask for 1 to {MOST_PROPOSED:,} proposals.")
        limits = self._limits(size, include, exclude, treatments or {})
        for name in names[self._outline.variables["member"]][
            limits.excluded & (aims > 0)[self._outline.variables["member"]]
        ]:
            raise InputError(f"{name} is both to be raised and excluded. Choose one.")
        (time,) = self._times(self._outline.times[-1] if time is None else time)[:1]
        with threadpool_limits(1):
            if strategy == "promising":
                given = search.promising(self._model, limits, aims, time, count, apart, seed)
            else:
                given = search.informative(self._model, limits, aims, time, count, seed)
        table = self._as_start(given)
        found = self.predict(table, time).isel(time=0)
        for name in names[aims != 0]:
            for key, end in (("mean", ""), ("low", " low"), ("high", " high")):
                table[f"predicted {name}{end}"] = found[key].sel(variable=name).values
        return table.assign(**{"predicted outside the data": found["outside"].values})

    def _aims(self, maximize: Any, minimize: Any) -> Floats:
        aims = pd.Series(0.0, self._outline.variables["name"])
        for asked, sign in ((maximize, 1), (minimize, -1)):
            weights = (
                asked
                if isinstance(asked, Mapping)
                else dict.fromkeys(() if asked is None else listed(asked), 1)
            )
            for name, weight in weights.items():
                if aims[name := self.variable(name)] or not 0 < weight < np.inf:
                    raise InputError(f"Name '{name}' as an aim only once, with a weight above 0.")
                aims[name] = sign * weight
        if not aims.any():
            raise InputError("Name an aim: a variable to maximize or to minimize.")
        return np.asarray(aims)

    def _limits(
        self, size: Any, include: Any, exclude: Any, treatments: Mapping[str, Any]
    ) -> search.Limits:
        outline, options = self._outline, search.tried_treatments(self._model)
        species = outline.settings["name"].to_numpy()[outline.having(SPECIES)]

        def marked(asked: Any) -> Bools:
            words = () if asked is None else listed(asked)
            return np.isin(
                species, [self._reader.name_of(one, species, "assigned species") for one in words]
            )

        included, excluded = marked(include), marked(exclude)
        if treatments:
            options = self._reader.changed(
                search.cases_of(self._model, options), None, None, treatments
            ).given
        if not len(species) and len(options) < 2:
            raise InputError(
                "There is nothing to choose: no inoculum, and no treatment that differs."
            )
        asked = (
            self._model.tried[:, outline.having(SPECIES)].sum(axis=1)
            if size is None
            else listed(size)
        )
        least, most = (
            max(min(asked), included.sum(), bool(len(species))),
            min(max(asked), (~excluded).sum()),
        )
        if least > most or (included & excluded).any():
            raise InputError(
                f"No set of the {len(species)} species meets size, include and exclude together."
            )
        return search.Limits(
            included, excluded, range(int(least), int(most) + 1), np.unique(options, axis=0)
        )

    def _as_start(self, given: Floats) -> pd.DataFrame:
        settings, columns = self._outline.settings, {}
        for name, own in settings.iloc[self._outline.having(SPECIES, DOSE, CHOICE, EVENT)].groupby(
            "name", sort=False
        ):
            kind, values = own["kind"].iloc[0], given[:, own.index]
            columns[name] = (
                own["level"].to_numpy()[values.argmax(axis=1)] if kind == CHOICE else values[:, 0]
            )
            columns[name] = columns[name].astype(int) if kind == SPECIES else columns[name]
        return pd.DataFrame({SUBJECT: [f"proposal {k + 1}" for k in range(len(given))]} | columns)

    def _times(self, times: Any) -> Floats:
        if times is None:
            known = self._outline.times[1:]
            return known if len(known) <= 100 else np.linspace(known[0], known[-1], 100)
        try:
            found = np.array(listed(times), dtype=float)
        except (TypeError, ValueError):
            found = np.empty(0)
        if not len(found) or not np.isfinite(found).all():
            raise InputError(
                f"times must be numbers, in the unit of the study's '{self._outline.clock}'."
            )
        return np.asarray(pd.unique(found))

    def _answer(
        self,
        start: Start,
        sides: list[Cases],
        times: Any,
        work: Callable[..., Floats],
        names: tuple[str, ...],
        cost: int,
    ) -> xr.Dataset:
        """Work through the subjects in parts, on all cores. `cost` is that of one value."""
        outline, times, subjects = self._outline, self._times(times), len(start.names)
        shape = subjects, len(times), len(outline.variables)
        if cost * np.prod(shape, dtype=float) > MOST_VALUES * min(cost, 10):
            raise InputError(
                f"That is {np.prod(shape):,} values, which is too many. Ask for fewer at a time."
            )
        if times.min() < outline.times[0]:
            raise InputError(f"Time {times.min():g} lies before the start. Give later times.")
        size, found = (
            max(_VALUES_AT_ONCE // (cost * shape[1] * shape[2]), 1),
            np.empty((len(names), *shape)),
        )

        def part(first: int) -> None:
            kept = np.zeros(subjects, dtype=bool)
            kept[rows := slice(first, first + size)] = True
            subject: Ints = np.repeat(np.arange(kept.sum()), len(times))
            own = work(
                self._model, *(one.of(kept) for one in sides), subject, np.tile(times, kept.sum())
            )
            found[:, rows] = own.reshape(len(names), -1, *shape[1:])

        with threadpool_limits(1), ThreadPoolExecutor(os.cpu_count()) as pool:
            list(pool.map(part, range(0, subjects, size)))
        reasons = outside(outline, self._model.tried, sides[-1])
        reasons = np.where(reasons == "", outside(outline, self._model.tried, sides[0]), reasons)
        reasons[(reasons == "") & (times.max() > outline.times[-1] + outline.step / 2)] = (
            f"the study ended at {outline.clock} {outline.times[-1]:g}"
        )
        if (strange := reasons != "").any():
            text = (
                f"Outside the data, for {counted(strange.sum(), 'subject')}: {reasons[strange][0]}."
            )
            warnings.warn(text, OutsideDataWarning, stacklevel=3)
        dims = SUBJECT, "time", "variable"
        coords = dict(
            zip(dims, (start.names, times, outline.variables["name"].to_numpy()), strict=True)
        )
        arrays = {name: (dims, own) for name, own in zip(names, found, strict=True)}
        return xr.Dataset(
            arrays, coords | {"outside": (SUBJECT, reasons)}, {"clock": outline.clock}
        )
