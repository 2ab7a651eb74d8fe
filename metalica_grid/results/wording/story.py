"""How one thing affects another, in order: the total effect, its routes, and what is left."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from metalica_grid.chains.mediated import MEDIATED, RULED_OUT, TOO_FEW
from metalica_grid.core.errors import counted
from metalica_grid.data.grades import CAUSED, LEVEL
from metalica_grid.effects.members import ABSENT
from metalica_grid.effects.queries import comparison_names

_MOST_ROUTES = 5


def story_of(effects: pd.DataFrame, chains: pd.DataFrame, routes: pd.DataFrame) -> Iterator[str]:
    yield from map(_total, effects.assign(name=comparison_names(effects)).itertuples())
    if effects.empty and len(chains):
        yield "The total effect was never tested, because the source was not assigned."
    yield from map(_chain, chains[:_MOST_ROUTES].itertuples())
    yield from map(_left, routes.itertuples())


def _total(row: Any) -> str:
    if pd.isna(row.q):
        return f"The effect of {row.name} on {row.target} was not tested: {row.reason}."
    size = f"{row.effect:+.2g} ({row.low:.2g} to {row.high:.2g})"
    if pd.notna(row.fold):
        size = f"{row.fold:.2g}-fold ({row.fold_low:.2g} to {row.fold_high:.2g})"
    verb = "has no clear effect on" if row.q > LEVEL else "raises" if row.effect > 0 else "lowers"
    verb = (
        "goes with " + ("more" if row.effect > 0 else "less")
        if row.basis == "observed" and row.q <= LEVEL
        else verb
    )
    against = f", against {row.versus}" if row.versus not in ("", ABSENT) else ""
    return f"{row.name} {verb} {row.target}: {size}{against}, q = {row.q:.2g}."


def _chain(row: Any) -> str:
    name = f"{row.source} > {row.via} > {row.target} {row.signs}"
    if row.grade == MEDIATED:
        return (
            f"{name} is mediated (q = {row.q:.2g}). It carries {row.share:.0%} of the effect "
            f"({row.share_low:.0%} to {row.share_high:.0%}). To undo it, a hidden cause would have "
            f"to explain {row.robustness:.0%} of the variation left in both {row.via} and "
            f"{row.target}."
        )
    if row.grade != "lead":
        return f"{name} is a chain of the grade {row.grade} (q = {row.q:.2g})."
    unordered = row.grade_1 == CAUSED and pd.isna(row.q)
    doubt = ", whose direction is not shown" if unordered else ""
    return f"{name} is a lead. Its weakest step is {row.weakest}{doubt}."


def _left(row: Any) -> str:
    tried = counted(row.mediators, "measured feature")
    if row.answer == MEDIATED:
        left = min(max(1 - row.share_low, 0), 1)
        return f"Up to {left:.0%} of the effect may take other routes than {row.via}."
    if row.answer == RULED_OUT:
        return f"No route: of {tried} tried, none can carry half of the effect."
    if row.answer == TOO_FEW:
        return f"No route is shown, but the data are too few to rule one out, of {tried} tried."
    return "No route was tested, because no link leads to the target from what the source may move."
