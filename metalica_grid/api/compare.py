"""Setting two runs side by side, and pooling the effects of several."""

from collections.abc import Mapping, Sequence
from typing import Any
from warnings import warn

import numpy as np
import pandas as pd

from metalica_grid.core.errors import InputError, suggest
from metalica_grid.effects.across import pooled_effects
from metalica_grid.io.files import UserPath
from metalica_grid.results.results import Results, as_results, declared_tables
from metalica_grid.stats.estimates import difference
from metalica_grid.stats.fdr import q_values

_KEYS = {
    "links": ["omics", "source", "target", "lag"],
    "chains": ["omics", "source", "via", "target"],
    "unrollings": ["base", "richer", "source", "via", "target"],
    "deconfoundings": ["base", "richer", "confounder", "source", "target"],
}
_RUNS = ("first", "second")
_VALUES = ["effect", "low", "high", "q", "subjects", "signs", "score", "se", "df"]


def compare(
    first: Results | UserPath | Sequence[Results | UserPath],
    second: Results | UserPath | None = None,
    table: str | None = None,
    *,
    names: Mapping[str, str] | None = None,
) -> pd.DataFrame:
    """Put the findings of two runs side by side, or pool the effects of several.

    Rows are matched by their names. Side by side, columns end in `_first` and `_second`, and are
    blank where a run lacks the row. A link that is found in only one run does not necessarily
    differ between the two, so links also get the `difference` of their effects, and its q-value in
    `difference_q`. Effects that two runs or more have are pooled, with their heterogeneity in `tau`
    and `i2`. These q-values are valid only if no subject is in two runs.

    Parameters
    ----------
    first, second : Results or path
        The two runs. To pool any number, give a list as the first.
    table : str, optional
        "links", "chains", "unrollings", "deconfoundings" or "effects". By default it is "links"
        for two runs, and "effects" for a list.
    names : dict, optional
        New names for causes or targets of effects, such as `{"abx: yes": "antibiotics"}`.

    Examples
    --------
    >>> float(mg.compare("out", "out")["difference"].abs().max())
    0.0
    """
    several = first if isinstance(first, list | tuple) else None
    given: list[Any] = [*(several or [first]), *([] if second is None else [second])]
    table = table or ("effects" if several else "links")
    if not isinstance(table, str) or several == []:
        raise InputError("Give several results as one list, like compare([a, b, c]).")
    if table not in (known := [*_KEYS, "effects"]):
        raise InputError(f"There is no table '{table}' to compare. {suggest(table, known)}")
    if len(given) < 2 or (table != "effects" and (len(given) > 2 or names)):
        raise InputError('Give two results. Only table="effects" takes more, or names.')
    runs = [as_results(one) for one in given]
    return _pooled(runs, names or {}) if table == "effects" else _side_by_side(runs, table)


def _pooled(runs: list[Results], names: Mapping[str, str]) -> pd.DataFrame:
    tables = [run.effects() for run in runs]
    for at, (run, own) in enumerate(zip(runs, tables, strict=True)):
        if own["q"].notna().any() and (own["basis"] == "").all():
            raise InputError(f"{run.title} is from an earlier release. Run its study again.")
        if len(own) and any(own.equals(other) for other in tables[:at]):
            raise InputError(f"{run.title} is given twice, and would count as two studies.")
    return pooled_effects(tables, names)


def _side_by_side(runs: list[Results], table: str) -> pd.DataFrame:
    if set(runs[0].variables.names).isdisjoint(runs[1].variables.names):
        raise InputError(f"{runs[0].title} and {runs[1].title} share no variable. Name them alike.")
    query = declared_tables()[table].query
    left, right = (getattr(run, query)().filter([*_KEYS[table], *_VALUES]) for run in runs)
    both = left.merge(right, "outer", on=_KEYS[table], suffixes=("_first", "_second"))
    order = pd.DataFrame({"q": np.fmin(both["q_first"], both["q_second"])})
    if table == "links":
        for run, links in zip(runs, (left, right), strict=True):
            if links["se"].isna().all() and links["q"].notna().any():
                advice = "so no difference is tested. Run its study again."
                warn(f"{run.title} is from a release that kept no errors, {advice}", stacklevel=2)
        both = _with_differences(both)
        order.insert(0, "difference_q", both["difference_q"])
    else:
        order["score"] = -np.fmax(both["score_first"], both["score_second"])
    return both.loc[order.sort_values(list(order)).index].reset_index(drop=True)


def _with_differences(both: pd.DataFrame) -> pd.DataFrame:
    keys = ("effect", "se", "df")
    first, second = ({key: both[f"{key}_{run}"].to_numpy(float) for key in keys} for run in _RUNS)
    found = pd.DataFrame(difference(second, first))
    q = found["p"].dropna().groupby(both["omics"]).transform(lambda own: q_values(own.to_numpy()))
    return both.assign(difference=found["effect"], difference_q=q)
