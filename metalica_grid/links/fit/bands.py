"""Laying links out for the kernels, which fit a band of sources to one target at a time."""

from collections.abc import Iterator

import numpy as np

from metalica_grid.core.arrays import Arrays, Floats, Ints, few_at_a_time, renumbered
from metalica_grid.core.lanes import FEW_LANES, aligned
from metalica_grid.links.fit.kernels.controls import source_columns, target_columns
from metalica_grid.links.fit.kernels.fits import ACCOUNTS, FitRoom, Groups, fit_band
from metalica_grid.links.fit.kernels.rows import Band, Ends
from metalica_grid.links.fit.matrix import ModelMatrix
from metalica_grid.stats.clustered import FIGURES


def fit_links(
    matrix: ModelMatrix,
    sources: Ints,
    targets: Ints,
    parents: Ints | None,
    groups: Groups | None = None,
) -> Arrays:
    """Give each link's FIGURES. Given `parents`, it has controls, and gets their ACCOUNTS too."""
    (starts, across), (ends, down) = renumbered(sources), renumbered(targets)
    own, shared = starts[:, None], ends[:, None]
    if parents is not None:
        own = np.hstack([own, source_columns(starts, parents)])
        shared = np.hstack([shared, target_columns(ends, np.full(len(ends), -1), parents)])
    links = np.full((len(starts) + 1, len(ends)), -1)  # the last row is for lanes that stay empty
    links[across, down] = np.arange(len(sources))
    left, (right, places) = renumbered(own)[0], renumbered(shared)
    products = _products(matrix, left, right[: 0 if parents is None else None])
    laid_out, room = _ends(matrix, shared, places), FitRoom.of(matrix.units)
    design = matrix.units, matrix.bounds, matrix.first_units, groups
    fits = np.empty((len(FIGURES), len(sources)))
    accounts = np.empty((0 if parents is None else len(ACCOUNTS), len(sources)))
    for some, columns in _bands(own):
        table, instruments, among = _gathered(matrix, columns)
        onward, back = (_by_lane(one[np.searchsorted(left, columns)].mT) for one in products)
        rows = links[np.pad(some, (0, FEW_LANES - len(some)), constant_values=-1)].T.copy()
        band = Band(
            _by_lane(columns),
            _by_lane(table),
            _by_lane(instruments),
            _by_lane(among),
            onward,
            back,
            np.asarray(columns.min(axis=0) < matrix.variables),
            rows,
            np.flatnonzero(rows.max(axis=1) >= 0),
        )
        fit_band(band, laid_out, *design, room, fits, accounts)
    return named(fits) | dict(zip(ACCOUNTS, accounts, strict=False))


def named(fits: Floats) -> Arrays:
    """Name the figures on the first axis of a kernel's answer."""
    found = dict(zip(FIGURES, fits, strict=True))
    return found | {name: found[name].astype(np.int32) for name in ("units", "subjects")}


def _bands(columns: Ints) -> Iterator[tuple[Ints, Ints]]:
    """Give the places of FEW_LANES ends with about as many slots, and their `[lane, slot]`."""
    counts = (columns >= 0).sum(axis=1)
    order, filled = (
        np.argsort(counts, kind="stable"),
        np.where(columns < 0, columns[:, :1], columns),
    )
    for some in few_at_a_time(order, FEW_LANES):
        yield some, filled[np.resize(some, FEW_LANES), : counts[some[-1]]]


def _gathered(matrix: ModelMatrix, columns: Ints) -> tuple[Floats, Floats, Floats]:
    """Give some ends' `[lane, slot, row]`, any instruments, and their products over the visits."""
    table, visits = matrix.table[columns], slice(len(matrix.visits))
    probes = matrix.instruments[columns] if matrix.is_lagged else table
    among = np.vecdot(probes[:, :, None, visits], table[:, None, :, visits])
    return table, probes if matrix.is_lagged else table[:, :0], among


def _ends(matrix: ModelMatrix, columns: Ints, places: Ints) -> Ends:
    slots = (columns >= 0).sum(axis=1)
    among = np.zeros((len(columns), slots.max(), slots.max()))
    for some, own in _bands(columns):
        among[some, : own.shape[1], : own.shape[1]] = _gathered(matrix, own)[2][: len(some)]
    weights = matrix.weights(columns[:, 0])
    return Ends(matrix.table, matrix.instruments, columns, places, slots, among, weights)


def _products(matrix: ModelMatrix, left: Ints, right: Ints) -> tuple[Floats, Floats]:
    """Give `[left, right]` over the visits, with the left as instruments and then the right."""
    table, probes = (one[:, : len(matrix.visits)] for one in (matrix.table, matrix.instruments))

    def times(first: Floats, second: Floats) -> Floats:
        return np.asarray(first[left] @ second[right].T) if len(right) else first[left, :0]

    onward = times(probes, table)
    return onward, times(table, probes) if matrix.is_lagged else onward


def _by_lane(table: Floats | Ints) -> Floats:
    """Move the lanes from the first axis to the last."""
    moved = aligned(table[0].size, FEW_LANES, np.float64).reshape(*table.shape[1:], FEW_LANES)
    moved[...] = np.moveaxis(table, 0, -1)
    return moved
