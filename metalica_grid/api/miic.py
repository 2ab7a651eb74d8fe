"""MIIC on any one table, without time or layers."""

import warnings
from collections.abc import Collection
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd
from pydantic import ValidationError
from scipy.special import expit

from metalica_grid.core.arguments import listed
from metalica_grid.core.errors import InputError, LeftOutWarning, some, suggest
from metalica_grid.io.files import user_path
from metalica_grid.io.tables.variables import Columns, position_of, read_variables
from metalica_grid.networks.learners.miic.layout import Layout
from metalica_grid.networks.learners.miic.network import Edge, learn_network
from metalica_grid.networks.learners.miic.settings import Options

FEWEST_ROWS, MOST_ROWS, MOST_COLUMNS = 10, 200_000, 1_000


def miic(
    table: Any,
    *,
    categorical: Collection[str] = (),
    contextual: Collection[str] = (),
    ignore: Collection[str] = (),
    worksheet: str | None = None,
    n_eff: float | None = None,
    seed: int = 1,
    **settings: Any,
) -> pd.DataFrame:
    """Learn a network from one table whose rows are samples (Verny et al. 2017).

    There is a row for each edge. Its `orientation` is genuine (x causes y), putative (x does, or
    a hidden cause), bidirected (a hidden cause), undirected, or directed if the settings do not
    tell the first two apart. None has an error rate. `p_arrowhead_x` and `p_arrowhead_y` are near 0
    for a cause, `contributors` explain part of the `information`, and a smaller `confidence` is
    stronger evidence. The table may have 10 to 200,000 independent rows, and 1,000 variables.

    Parameters
    ----------
    table : DataFrame or path
        A row for each sample, and a column for each variable. Constant columns, and those that
        look like IDs, are left out with a LeftOutWarning.
    categorical : list of str
        Numeric columns whose numbers are codes for categories.
    contextual : list of str
        Variables that nothing in the table can cause, such as sex.
    ignore : list of str
        Columns to leave out.
    worksheet : str, optional
        The sheet to read, if the file is a workbook with several.
    n_eff : float, optional
        The effective number of rows, if they are not independent.
    seed : int
        The seed of the random shuffles.
    **settings
        `latent` is "orientation", "yes" to seek contributors beyond the neighbours too, or "no"
        for no hidden causes. `complexity` is "nml" or "bic". With `propagation`, a tail implies an
        arrowhead at the other end. An arrowhead needs `min_odds` (1). An edge stays if
        `max_contributors` (8) do not explain it. Above `confidence_cut` (0, for off) it is dropped,
        as judged by `shuffles` (100).

    Examples
    --------
    >>> edges = mg.miic("table.csv", contextual=["sex"])  # doctest: +SKIP
    """
    options = _options(settings)
    source = user_path(table) if isinstance(table, str | PathLike) else table
    variables = read_variables(
        source, categorical=_names(categorical), ignore=_names(ignore), worksheet=worksheet
    )
    _check(variables, n_eff, seed)
    # By name, so that neither the ties nor the shuffles depend on the order of the columns.
    order = np.argsort(variables.names)
    causeless = [position_of(name, variables, "contextual") for name in _names(contextual)]
    edges = learn_network(
        variables.values[:, order],
        variables.ordered[order],
        Layout.unconstrained(np.isin(order, causeless)),
        options,
        n_eff=n_eff or len(variables.values),
        shuffles=options.shuffles,
        random=np.random.default_rng(seed),
    )
    frame = _frame(edges, np.array(variables.names, dtype=object)[order])
    rows, ordered = len(variables.values), int(variables.ordered.sum())
    unordered = len(variables.ordered) - ordered
    frame.attrs = {"samples": rows, "ordered variables": ordered, "unordered ones": unordered}
    return frame


def _names(names: Any) -> list[str]:
    return [] if names is None else [str(name) for name in listed(names)]


def _options(settings: dict[str, Any]) -> Options:
    for name in settings.keys() - Options.model_fields:
        raise InputError(f"MIIC has no setting '{name}'. {suggest(name, Options.model_fields)}")
    try:
        return Options(**settings)
    except ValidationError as error:
        fault = error.errors()[0]
        raise InputError(f"{fault['loc'][0]} is {fault['input']!r}. {fault['msg']}.") from None


def _check(variables: Columns, n_eff: float | None, seed: int) -> None:
    notes = [f"Left out as {why}: {some(own, most=20)}." for why, own in variables.left_out.items()]
    rows, columns = len(variables.values), len(variables.names)
    if columns < 2:
        need = f"MIIC needs two variables or more, and the table has {columns}."
        raise InputError(" ".join([need, *notes]))
    if not FEWEST_ROWS <= rows <= MOST_ROWS or columns > MOST_COLUMNS:
        raise InputError(
            f"The table has {rows:,} rows and {columns:,} variables. MIIC takes {FEWEST_ROWS} to "
            f"{MOST_ROWS:,} samples, in rows, and up to {MOST_COLUMNS:,} variables, in columns."
        )
    if n_eff is not None and not 1 <= n_eff <= rows:
        raise InputError(f"n_eff is {n_eff:g}. Give a number from 1 to the table's {rows:,} rows.")
    if seed < 0:
        raise InputError(f"seed is {seed}. Give a whole number, 0 or more.")
    for note in notes:
        warnings.warn(note, LeftOutWarning, stacklevel=3)


def _frame(edges: list[Edge], names: Any) -> pd.DataFrame:
    found = pd.DataFrame(edges, columns=Edge._fields)
    found = found.sort_values("information", ascending=False, kind="stable", ignore_index=True)
    correlation = found["correlation"].astype(float)
    return pd.DataFrame(
        {
            "x": names[found["x"].to_numpy(int)],
            "y": names[found["y"].to_numpy(int)],
            "orientation": found["orientation"],
            "p_arrowhead_x": expit(found["odds_x"].to_numpy(float)),
            "p_arrowhead_y": expit(found["odds_y"].to_numpy(float)),
            "information": found["information"].astype(float),
            "contributors": ["; ".join(names[own]) for own in found["contributors"]],
            "sign": np.sign(correlation).astype("Int64"),
            "partial_correlation": correlation,
            "confidence": found["confidence"].astype(float),
        }
    )
