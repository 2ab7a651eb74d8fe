"""Querying what a study's events and groups show."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

import pandas as pd
import xarray as xr

from metalica_grid.io.stores.evidence import Evidence, read_once
from metalica_grid.question.answers import Answers, with_parameters
from metalica_grid.question.protocol import Rows, Table, found_and_best

_ESTIMATE = ("low", "high", "p", "q")
_EVENT_COLUMNS = ("event", "target", "effect", *_ESTIMATE, "subjects", "se", "df")
_DIFFERENCE_COLUMNS = (
    *("source", "target", "lag", "groups", "difference", *_ESTIMATE, "first_effect", "first_low"),
    *("first_high", "second_effect", "second_low", "second_high", "omics", "se", "df"),
)


class EffectQueries(Answers):
    @with_parameters
    def events(
        self, *, variable: Any = None, max_q: float | None = None, top: int | None = None
    ) -> pd.DataFrame:
        """List each event's total effect on each feature, with the strongest evidence first.

        The columns are those of events.csv. It has no rows if the study has no events.

        Examples
        --------
        >>> moved = results.events(max_q=0.1)
        """
        return self._filtered(event_table(self.evidence), variable, max_q, top)

    @with_parameters
    def differences(
        self, *, variable: Any = None, max_q: float | None = None, top: int | None = None
    ) -> pd.DataFrame:
        """List how each link differs between each pair of groups, strongest evidence first.

        The columns are those of differences.csv, with each group's effect. It has no rows if the
        study has no groups.

        Examples
        --------
        >>> differing = results.differences(max_q=0.1)
        """
        return self._filtered(difference_table(self.evidence), variable, max_q, top)


@read_once
def event_table(evidence: Evidence) -> pd.DataFrame:
    frames = [node.to_dataframe().reset_index() for _, node in _nodes(evidence, "events")]
    return _by_q(frames, _EVENT_COLUMNS).drop_duplicates(["event", "target"], ignore_index=True)


@read_once
def difference_table(evidence: Evidence) -> pd.DataFrame:
    frames = []
    for subset, node in _nodes(evidence, "differences"):
        for at, pair in enumerate(combinations(node["group"].values, 2)):
            frame = node.drop_dims("group").isel(groups=at).to_dataframe().assign(omics=subset)
            for side, group in zip(("first", "second"), pair, strict=True):
                for key in ("effect", "effect_low", "effect_high"):
                    column = f"{side}_{key.removeprefix('effect_')}"
                    frame[column] = node[key].sel(group=group).values
            frames.append(frame)
    return _by_q(frames, _DIFFERENCE_COLUMNS)


def _nodes(evidence: Evidence, name: str) -> list[tuple[str, xr.Dataset]]:
    return [(one, node) for one in evidence.richest if (node := evidence.node(f"{one}/{name}"))]


def _by_q(frames: list[pd.DataFrame], columns: Sequence[str]) -> pd.DataFrame:
    frame = pd.concat(frames).reindex(columns=columns) if frames else pd.DataFrame(columns=columns)
    return frame.sort_values(["q", "p"], kind="stable", ignore_index=True)


def _difference_rows(results: Answers) -> Rows:
    table = difference_table(results.evidence)
    return Rows(lambda _size, most: found_and_best([table], most), len(table))


TABLES = (Table("events"), Table("differences", paged=_difference_rows))
