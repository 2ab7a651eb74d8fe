"""Querying what a study's treatments and groups show."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from metalica_grid.core.arrays import Names
from metalica_grid.data.grades import LEVEL
from metalica_grid.effects.arrays import (
    INTERVAL_ARRAYS,
    KEY,
    LOG_FOLD,
    MATRICES,
    PREDICTOR_ARRAYS,
    as_rows,
)
from metalica_grid.effects.conditions import PER_UNIT, PRESENT
from metalica_grid.io.stores.evidence import Evidence, read_once
from metalica_grid.question.answers import Answers, with_parameters
from metalica_grid.question.protocol import Rows, Table
from metalica_grid.stats.estimates import half_width, p_value

_ESTIMATE = ("low", "high", "p", "q")
_WHOLE = ("effect", "se", "df", "low", "high", "p")
_SAID = ("basis", "unit", "fold", "fold_low", "fold_high", "reason")
_SEEN = ("clusters", "detected", "detected_versus")
_COLUMNS = {
    "effects": (*KEY, "target", *_WHOLE, "q", *_SAID, "subjects", *_SEEN),
    "events": (
        *("event", "target", "effect", *_ESTIMATE, "subjects", "se", "df"),
        *("level", "versus", *_SAID, *_SEEN),
    ),
    "courses": (
        *(*KEY, "target", "time", "effect", "low", "high"),
        *("se", "df", "p", "phase", "clock", "subjects"),
    ),
    "means": ("arm", "target", "time", "mean", "low", "high", "se", "df", "clock", "subjects"),
    "responses": (*KEY, "target", "spread", *_WHOLE, "q", "subjects"),
}
_ENDS = {
    "cause": ["cause", "level"],
    "variable": ["cause", "event", "level", "target", "via", "predictor"],
}
_SERIES_OF = {"courses": [*KEY, "target"], "means": ["target"]}


class EffectQueries(Answers):
    @with_parameters
    def effects(
        self,
        *,
        cause: Any = None,
        variable: Any = None,
        max_q: float | None = None,
        top: int | None = None,
    ) -> pd.DataFrame:
        """List what each event, treatment or group did to each target, strongest evidence first.

        The columns are those of effects.csv. It has no rows if the study sets none of those.

        Examples
        --------
        >>> moved = results.effects(max_q=0.1)
        """
        return self._asked(effect_table(self.evidence), cause, variable, max_q, top)

    @with_parameters
    def events(
        self, *, variable: Any = None, max_q: float | None = None, top: int | None = None
    ) -> pd.DataFrame:
        """List the effects of the events alone, with the strongest evidence first.

        The columns are those of events.csv. It has no rows if the study has no events.

        Examples
        --------
        >>> moved = results.events(max_q=0.1)
        """
        return self._asked(event_table(self.evidence), None, variable, max_q, top)

    @with_parameters
    def courses(self, *, cause: Any = None, variable: Any = None) -> pd.DataFrame:
        """Give each effect at each time, with its interval, as in courses.csv.

        Examples
        --------
        >>> over_time = results.courses()
        """
        return self._asked(_timed_table(self.evidence, "courses"), cause, variable)

    @with_parameters
    def means(self, *, variable: Any = None) -> pd.DataFrame:
        """Give each arm's mean of each target at each time, with its interval, as in means.csv.

        Examples
        --------
        >>> by_arm = results.means()
        """
        return self._asked(_timed_table(self.evidence, "means"), None, variable)

    @with_parameters
    def responses(
        self,
        *,
        cause: Any = None,
        variable: Any = None,
        max_q: float | None = None,
        top: int | None = None,
    ) -> pd.DataFrame:
        """List whether subjects differ in each response, as in responses.csv.

        Examples
        --------
        >>> uneven = results.responses(max_q=0.1)
        """
        return self._asked(response_table(self.evidence), cause, variable, max_q, top)

    @with_parameters
    def predictors(
        self,
        *,
        cause: Any = None,
        variable: Any = None,
        max_q: float | None = None,
        top: int | None = None,
    ) -> pd.DataFrame:
        """List the baseline features that best predict each response, as in predictors.csv.

        Examples
        --------
        >>> telling = results.predictors(max_q=0.1)
        """
        table = _by_q([self.evidence.table("predictors", PREDICTOR_ARRAYS)], [*PREDICTOR_ARRAYS])
        return self._asked(table, cause, variable, max_q, top)

    def _asked(
        self,
        table: pd.DataFrame,
        cause: Any,
        variable: Any,
        max_q: float | None = None,
        top: int | None = None,
    ) -> pd.DataFrame:
        for asked, kind in ((cause, "cause"), (variable, "variable")):
            if asked is not None:
                ends = table.filter(_ENDS[kind])
                table = table[ends.isin(self._names(asked, kind)).any(axis=1)]
        return self._filtered(table, None, max_q, top)

    def _names(self, asked: Any, kind: str) -> list[str]:
        """Causes, their levels and the loads can be named too, although they are no variables."""
        effects = effect_table(self.evidence)
        names = [*effects["cause"].unique(), *effects["level"].unique()]
        if kind == "variable":
            names = [*self.variables.names, *names, *effects["target"].unique()]
        names = list(dict.fromkeys(names))
        return [names[at] for at in self._found(asked, names, kind)]


def with_intervals(rows: pd.DataFrame) -> pd.DataFrame:
    keys = "mean" if "mean" in rows else "effect", "se", "df"
    effect, se, df = (rows[key].to_numpy(float) for key in keys)
    half = half_width(se, df)
    with np.errstate(invalid="ignore", divide="ignore"):
        return rows.assign(low=effect - half, high=effect + half, p=p_value(effect, se, df))


def _stored(evidence: Evidence, name: str) -> pd.DataFrame:
    node = evidence.node(name)
    arrays = {str(key): own.values for key, own in node.variables.items()} if node else {}
    if "low" in arrays:
        return as_rows(MATRICES[name] | INTERVAL_ARRAYS, arrays)
    return with_intervals(as_rows(MATRICES[name], arrays))


@read_once
def _every_effect(evidence: Evidence) -> pd.DataFrame:
    rows = with_folds(_stored(evidence, "effects"))
    return _by_q([rows], list(rows))


def with_folds(rows: pd.DataFrame) -> pd.DataFrame:
    with np.errstate(over="ignore"):
        folds = np.exp(rows[["effect", "low", "high"]].where(rows["unit"] == LOG_FOLD))
    return rows.assign(fold=folds["effect"], fold_low=folds["low"], fold_high=folds["high"])


def effect_table(evidence: Evidence) -> pd.DataFrame:
    return _every_effect(evidence)[list(_COLUMNS["effects"])]


def event_table(evidence: Evidence) -> pd.DataFrame:
    rows = _every_effect(evidence).query("in_events")
    return rows.assign(event=rows["cause"])[list(_COLUMNS["events"])].reset_index(drop=True)


@read_once
def response_table(evidence: Evidence) -> pd.DataFrame:
    return _by_q([_stored(evidence, "responses")], _COLUMNS["responses"])


@read_once
def _timed_table(evidence: Evidence, name: str) -> pd.DataFrame:
    """The targets with the surest effects come first, each with all of its times in order."""
    rows, keys = _stored(evidence, name), _SERIES_OF[name]
    surest = pd.MultiIndex.from_frame(effect_table(evidence)[keys].drop_duplicates())
    rank = surest.get_indexer(pd.MultiIndex.from_frame(rows[keys]))
    arm = pd.factorize(rows["arm" if name == "means" else "clock"])[0]
    return rows.iloc[np.lexsort((rows["time"], arm, rank))][list(_COLUMNS[name])]


def comparison_names(rows: pd.DataFrame) -> pd.Series:
    """Name what each row is the effect of, as in "inulin" or "diet: high fibre"."""
    cause, level = (rows[key].astype(object) for key in ("cause", "level"))
    names = cause.where((level == cause) | (level == PRESENT), cause + ": " + level)
    return names.mask(level == PER_UNIT, cause + f" ({PER_UNIT})")


def source_names(rows: pd.DataFrame, variables: Names) -> pd.Series:
    """Name each row's cause as links and chains do. All levels of some share one variable."""
    names = comparison_names(rows)
    return names.mask(~names.isin(variables) & rows["cause"].isin(variables), rows["cause"])


def _timed_rows(name: str, results: EffectQueries) -> Rows:
    table, keys = _timed_table(results.evidence, name), _SERIES_OF[name]
    found = pd.MultiIndex.from_frame(results.effects(max_q=LEVEL)[keys])
    needed = pd.MultiIndex.from_frame(table[keys]).isin(found).sum()
    return Rows(lambda _size, most: iter([table[: max(most, needed)]]), len(table))


def _by_q(frames: list[pd.DataFrame], columns: Sequence[str]) -> pd.DataFrame:
    frame = pd.concat(frames).reindex(columns=columns) if frames else pd.DataFrame(columns=columns)
    return frame.sort_values(["q", "p"], kind="stable", ignore_index=True)


TABLES = (
    Table("effects"),
    Table("events"),
    *(Table(name, paged=partial(_timed_rows, name)) for name in ("courses", "means")),
    Table("responses"),
    Table("predictors"),
)
