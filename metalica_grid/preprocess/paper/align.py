"""Aligning subjects in time: every pair's best warp, the reference, and the outliers."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import dask
import numpy as np
import pandas as pd
from dask.delayed import delayed

from metalica_grid.core.arrays import Floats
from metalica_grid.core.audit import Audit
from metalica_grid.core.errors import InputError, suggest
from metalica_grid.core.settings import PreprocessTable
from metalica_grid.preprocess.paper.curves import Curves
from metalica_grid.preprocess.paper.warp_kernels import best_warp

_POINTS_PER_STEP = 16
_LEAST_MEAN, _MOST_FEATURES = 0.01, 25
_STRETCH_STEP, _SHIFT_STEP = 0.01, 0.5


class _Tabulated(NamedTuple):
    curves: Floats
    span: tuple[float, float]  # in steps
    variance: Floats  # at the visits; 0 for a feature too rare to align on


def align(
    curves: Mapping[str, Curves], step: float, settings: PreprocessTable, audit: Audit
) -> tuple[str, pd.DataFrame]:
    """Return the reference, and the stretch, shift and error of each subject that aligns to it."""
    subjects = list(curves)
    if settings.reference is not None and settings.reference not in subjects:
        choices = suggest(settings.reference, subjects)
        raise InputError(f"[preprocess] reference '{settings.reference}' is no subject. {choices}")
    references = subjects if settings.reference is None else [settings.reference]
    tables = [_tabulate(own, step) for own in curves.values()]
    shared = delayed(tables, traverse=False)
    searches = [delayed(_warps_onto)(subjects.index(one), shared, settings) for one in references]
    warps = np.array(dask.compute(*searches, scheduler="threads"))

    errors = warps[:, :, 0]
    failed = np.isinf(errors)
    # A pair that fails costs the worst error seen, or references that often fail would win.
    best = int(np.where(failed, errors[~failed].max(), errors).sum(axis=1).argmin())
    found = pd.DataFrame(warps[best] * [1, 1, step], subjects, ["error", "stretch", "shift"])
    audit.name("aligned", [references[best]], "subject is the reference")
    audit.name("aligned", found.index[failed[best]], "subjects cannot be aligned, and are left out")
    found = found[~failed[best]]
    others = found["error"].drop(references[best])
    outliers = others.index[others > others.mean() + 2 * others.std()]
    audit.name("aligned", outliers, "subjects align 2 SD worse than the mean, and are left out")
    return references[best], found.drop(outliers)


def _tabulate(curves: Curves, step: float) -> _Tabulated:
    first, last = curves.times[[0, -1]]
    points = np.linspace(first, last, int((last - first) / step * _POINTS_PER_STEP) + 2)
    seen = curves.at(curves.times)
    usable = (seen.mean(axis=0) >= _LEAST_MEAN) & (np.ptp(seen, axis=0) > 0)
    variance = np.where(usable, seen.var(axis=0), 0.0)
    return _Tabulated(curves.at(points).clip(max=1), (first / step, last / step), variance)


def _warps_onto(reference: int, tables: Sequence[_Tabulated], settings: PreprocessTable) -> Floats:
    steps = round(settings.max_stretch / _STRETCH_STEP)
    stretches = np.arange(1, steps + 1, dtype=float) * _STRETCH_STEP
    reach = round(settings.max_shift / _SHIFT_STEP)
    shifts = np.arange(-reach, reach + 1, dtype=float) * _SHIFT_STEP
    ours = tables[reference]
    warps = np.tile([np.inf, np.nan, np.nan], (len(tables), 1))
    warps[reference] = 0, 1, 0
    by_variance = np.argsort(-ours.variance, kind="stable")
    for subject, its in enumerate(tables):
        common = by_variance[(ours.variance * its.variance)[by_variance] > 0][:_MOST_FEATURES]
        if subject != reference and len(common) >= 2:
            left, right = ours.curves.take(common, axis=1), its.curves.take(common, axis=1)
            warps[subject] = best_warp(
                left, ours.span, right, its.span, stretches, shifts, settings.min_overlap
            )
    return warps
