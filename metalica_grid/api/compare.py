"""Setting two runs side by side, such as those of two diagnoses."""

from warnings import warn

import numpy as np
import pandas as pd

from metalica_grid.core.errors import InputError, suggest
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
    first: Results | UserPath,
    second: Results | UserPath,
    table: str = "links",
) -> pd.DataFrame:
    """Put the findings of two runs side by side, matched by their variables' names.

    A link that is found in only one run does not necessarily differ between the two. Links
    therefore also get the `difference` of their effects, and its q-value in `difference_q`. That
    q-value is valid only if no subject is in both runs. Columns end in `_first` and `_second`, and
    are blank where a run lacks the row.

    Parameters
    ----------
    first, second : Results or path
        The two runs.
    table : str
        "links", "chains", "unrollings" or "deconfoundings".

    Examples
    --------
    >>> float(mg.compare("out", "out")["difference"].abs().max())
    0.0
    """
    if table not in _KEYS:
        raise InputError(f"There is no table '{table}' to compare. {suggest(table, _KEYS)}")
    runs = [as_results(one) for one in (first, second)]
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
