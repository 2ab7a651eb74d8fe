"""Testing one half of the subjects, and setting its findings beside the other's estimates."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from metalica_grid.core.arrays import Arrays, Bools
from metalica_grid.core.schema import Array
from metalica_grid.data.grades import LEVEL, Grade
from metalica_grid.data.series import Series
from metalica_grid.data.swaps import Half
from metalica_grid.effects.arrays import EFFECT_ARRAYS, KEY, as_rows
from metalica_grid.effects.totals import total_effects
from metalica_grid.links.steps import rate
from metalica_grid.question.tasks import Answer
from metalica_grid.stats.estimates import p_value

EFFECT, DIRECT, ASSOCIATED = "effect", "direct link", "associated link"
_ROW = ("row",)
REPLICATION_ARRAYS = {
    "finding": Array(_ROW, f"{EFFECT}, {DIRECT} or {ASSOCIATED}", ""),
    "source": Array(_ROW, "the link's source, or the comparison that has the effect", ""),
    "target": Array(_ROW, "what it changes", ""),
    "lag": Array(_ROW, "the link's lag; 0 for an effect", 0),
    "half": Array(_ROW, "the half in which it was found: 1 or 2", 0),
    "effect": Array(_ROW, "its size there"),
    "q": Array(_ROW, "its false discovery rate there"),
    "other_effect": Array(_ROW, "its size in the other half"),
    "other_p": Array(_ROW, "its p-value in the other half; associations have none"),
    "other_q": Array(_ROW, "its false discovery rate in the other half"),
}
_KEPT = (
    "source",
    "target",
    "lag",
    "grade",
    "effect",
    "p",
    "q",
    "association_effect",
    "association_q",
)


def links_in_half(series: Series, allowed: Bools, *fitted: Any, **known: Any) -> Answer:
    links = rate(series, allowed, *fitted, **known)["links"]
    return {key: links.get(key, np.full(len(links["lag"]), np.nan)) for key in _KEPT}


def effects_in_half(series: Series, allowed: Bools, *, half: Half) -> Answer:
    return total_effects(series.of_visits(half.visits(series)), allowed)


def links_beside(series: Series, _allowed: Bools, *halves: Answer) -> Answer:
    def rows(links: Arrays, kept: Bools, grade: Grade) -> pd.DataFrame:
        prefix = "association_" * (grade == Grade.ASSOCIATED)
        columns = {end: series.names[links[end][kept]] for end in ("source", "target")}
        columns |= {key: links[prefix + key][kept] for key in ("effect", "q")}
        p = np.nan if prefix else links["p"][kept]
        return pd.DataFrame(columns).assign(lag=links["lag"][kept], p=p)

    def tables() -> Iterator[pd.DataFrame]:
        for name, grade in ((DIRECT, Grade.DIRECT), (ASSOCIATED, Grade.ASSOCIATED)):
            for side, own in enumerate(halves):
                kept = own["grade"] == grade
                yield _beside(
                    rows(own, kept, grade), rows(halves[1 - side], kept, grade), name, side
                )

    return _columns(pd.concat(tables()))


def effects_beside(_series: Series, _allowed: Bools, *halves: Answer) -> Answer:
    both = [as_rows(EFFECT_ARRAYS, own).set_index([*KEY, "target"]) for own in halves]
    both = [own.assign(p=p_value(own["effect"], own["se"], own["df"])) for own in both]
    tables = []
    for side, own in enumerate(both):
        found = own[own["q"] <= LEVEL]
        names = [f"{cause}: {level} vs {versus}" for cause, level, versus, _ in found.index]
        other = both[1 - side].reindex(found.index)
        found = found.reset_index().assign(source=names, lag=0)
        tables.append(_beside(found, other, EFFECT, side))
    return _columns(pd.concat(tables))


def _beside(found: pd.DataFrame, other: pd.DataFrame, finding: str, side: int) -> pd.DataFrame:
    others = {f"other_{key}": other[key].to_numpy(float) for key in ("effect", "p", "q")}
    return found.assign(finding=finding, half=side + 1, **others).sort_values("q", kind="stable")


def _columns(table: pd.DataFrame) -> Answer:
    return {key: table[key].to_numpy() for key in REPLICATION_ARRAYS} if len(table) else {}
