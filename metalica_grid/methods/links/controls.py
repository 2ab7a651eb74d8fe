"""The columns that each link is tested given."""

from functools import cache

import numpy as np

from metalica_grid.core.arrays import Bools, Ints
from metalica_grid.core.series import Series
from metalica_grid.methods.links.parents import MOST_PARENTS, searches

_MOST_CONTROLS = 3 * MOST_PARENTS + 2


def columns_for(series: Series, allowed: Bools, chosen: Ints, links: Ints) -> Ints:
    """For each (lag, source, target): its controls, padded with -1, its source and its target.

    There are two such tables: one to test the links, and one to estimate their effects.
    """
    variables = len(series.layer)
    search = {one.target: one for one in searches(series, allowed, series.layer[links[0, 2]])}

    @cache
    def parents(variable: int, withheld: int = -1) -> list[int]:
        own = chosen[variable] if withheld < 0 else search[variable].choose(withheld=withheld)[0]
        return [variables + variable, *own[own >= 0].tolist()]

    @cache
    def lineage(variable: int) -> set[int]:
        """The past of the variable, and of its ancestors at the same visit."""
        found = [variable]
        for known in found:
            found += [one for one in parents(known) if one < variables and one not in found]
        return {variables + one for one in found}

    columns = np.full((2, len(links), _MOST_CONTROLS + 2), -1, dtype=np.int32)
    for at, (lag, source, target) in enumerate(links.tolist()):
        column = lag * variables + source
        # The target's other parents are chosen as if the source did not exist, so that choosing
        # again after any change of the source's signs would give the same ones.
        others = parents(target, column) if column in parents(target) else parents(target)
        upstream = parents(source)
        if lag:
            # A source's parents take most of its variation, and lagged effects are faint. They are
            # needed only where it could stand in for a control that is measured with noise.
            same_time = [one for one in upstream if one < variables]
            upstream = [variables + one for one in same_time if not lineage(one).isdisjoint(others)]
        # The effect also allows for parents that show only beside the source.
        for row, more in zip(columns[:, at], ([], parents(target)), strict=True):
            given = sorted({*others, *upstream, *more} - {column, target})
            row[: len(given)], row[-2:] = given, (column, target)
    return columns
