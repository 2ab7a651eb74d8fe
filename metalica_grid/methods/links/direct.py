"""Whether a source acts on a target given all else that could explain it."""

from collections.abc import Iterator

import numpy as np

from metalica_grid.core.arrays import Arrays, Bools, Floats, Ints
from metalica_grid.methods.links.design import Design
from metalica_grid.methods.links.inference import slopes
from metalica_grid.methods.links.kernels.residuals import residuals
from metalica_grid.methods.links.parents import controls_for, offered_to, rivals_of


def direct(
    design: Design, sources: Ints, target: int, parents: list[list[int]]
) -> tuple[Arrays, Floats]:
    """Fit each source given the parents of both ends (Belloni, Chernozhukov and Hansen 2014).

    Also return the residuals that were fitted.
    """
    variables = design.variables
    rows = [list(_controls(one, target, parents)) for one in sources.tolist()]
    columns = np.full((len(rows), max(map(len, rows)) + 2), -1)
    for row, own in zip(columns, rows, strict=True):
        row[: len(own)] = own
    columns[:, -2], columns[:, -1] = sources, target
    ends, shares = residuals(
        design.table, design.instruments, design.within, design.weight(target), columns
    )
    if sources[0] >= variables:
        shares[:, 0] = 0  # a lagged association is given the target's own past too
    fits = slopes(design, *ends) | {
        "position": sources * variables + target,
        "chosen": np.isin(sources, parents[target]),
        "explained": shares.sum(axis=1),
        "raised_by": columns[np.arange(len(rows)), shares[:, :-2].argmax(axis=1)] % variables,
        "lowered_by": columns[np.arange(len(rows)), shares[:, :-2].argmin(axis=1)] % variables,
    }
    return fits, ends


def _controls(source: int, target: int, parents: list[list[int]]) -> Iterator[int]:
    variables = len(parents)
    columns = controls_for(target, [one for one in parents[target] if one != source], variables)
    # A lagged source's parents would take most of its variation, and lagged effects are faint.
    if source < variables:
        columns += [variables + source, *parents[source]]
    return (one for one in dict.fromkeys(columns) if one not in (source, target))


def rivals(
    design: Design, sources: Ints, target: int, parents: list[int], allowed: Bools
) -> Arrays:
    """Pair the link of each parent among the sources with those of the sources like it."""
    offered, variables = offered_to(target, allowed), design.variables
    rows = [
        (parent * variables + target, rival * variables + target, *figures)
        for parent in np.intersect1d(parents, sources).astype(int).tolist()
        for rival, *figures in rivals_of(design, target, parent, parents, offered)
    ]
    lead, rival, alike, fit = np.reshape(rows, (-1, 4)).T
    return {
        "rival_of": lead.astype(int),
        "rival": rival.astype(int),
        "rival_alike": alike,
        "rival_fit": fit,
    }
