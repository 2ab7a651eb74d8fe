"""Querying how links differ between groups. There may be millions, and few are wanted."""

from collections.abc import Iterator
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from metalica_grid.core.arguments import check_limits
from metalica_grid.core.arrays import Names
from metalica_grid.data.grades import LEVEL
from metalica_grid.io.stores.evidence import Evidence, read_once, values_of
from metalica_grid.links.listing import least
from metalica_grid.question.answers import Answers, with_parameters
from metalica_grid.question.protocol import MOST_LINKS_OF_NOISE, Rows, Table

_COLUMNS = (
    *("source", "target", "lag", "groups", "difference", "low", "high", "p", "q", "first_effect"),
    *("first_low", "first_high", "second_effect", "second_low", "second_high", "omics", "se", "df"),
)


class DifferenceQueries(Answers):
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
        check_limits(top, max_q=max_q)
        names = None if variable is None else self.variables.names[self.positions(variable)]
        frames = list(_frames(self.evidence, names, max_q, top))
        frame = pd.concat(frames) if frames else pd.DataFrame()
        frame = frame.reindex(columns=_COLUMNS).sort_values(["q", "p"], kind="stable")
        return frame[:top].reset_index(drop=True)


def _nodes(evidence: Evidence) -> Iterator[tuple[str, Any]]:
    for subset in evidence.richest:
        if "differences" in evidence.tree[subset].children:
            yield subset, evidence.tree[subset]["differences"]


def _frames(
    evidence: Evidence, names: Names | None, max_q: float | None, top: int | None
) -> Iterator[pd.DataFrame]:
    for subset, node in _nodes(evidence):
        q, p = values_of(node["q"]), values_of(node["p"])
        kept = np.ones(q.shape, dtype=bool) if max_q is None else q <= max_q
        if names is not None:
            ends = (pd.Index(values_of(node[end]), object).isin(names) for end in _COLUMNS[:2])
            kept &= np.logical_or(*ends)[:, None]
        link, pair = np.nonzero(kept.T if top is None else least(kept.T, [q.T, p.T], top))[::-1]
        best = np.lexsort((p[link, pair], q[link, pair]))
        link, pair = link[best], pair[best]
        sides = np.array([*combinations(range(node.sizes["group"]), 2)])[pair].T
        columns = {"groups": node["groups"].values.astype(object)[pair], "omics": subset}
        for name, array in node.data_vars.items():
            own = values_of(array)[link]
            if "group" in array.dims:
                for side, group in zip(("first", "second"), sides, strict=True):
                    column = f"{side}_{name.removeprefix('effect_')}"
                    columns[column] = own[np.arange(len(link)), group]
            else:
                own = own[np.arange(len(link)), pair] if own.ndim > 1 else own
                columns[name] = own.astype(object) if own.dtype.kind == "T" else own
        yield pd.DataFrame(columns)


@read_once
def difference_counts(evidence: Evidence) -> tuple[int, int]:
    """Count the links that were compared between any groups, and those that differ."""
    least = [np.fmin.reduce(values_of(node["q"]), axis=1) for _, node in _nodes(evidence)]
    return sum(int(np.isfinite(q).sum()) for q in least), sum(
        int((q <= LEVEL).sum()) for q in least
    )


def _rows(results: Any) -> Rows:
    every = [values_of(node["q"]) for _, node in _nodes(results.evidence)]
    found = sum(int((q <= LEVEL).sum()) for q in every)
    return Rows(
        lambda _size, most: iter([results.differences(top=max(most, found))]),
        sum(q.size for q in every),
    )


TABLES = (
    Table(
        "differences",
        exists=lambda results: results.has_tests and any(_nodes(results.evidence)),
        paged=_rows,
        most_noise=MOST_LINKS_OF_NOISE,
    ),
)
