"""The paper's recipe: smooth each subject's series, resample it, and align it in time."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from metalica_grid.core.audit import Audit
from metalica_grid.core.errors import InputError
from metalica_grid.core.settings import PreprocessTable
from metalica_grid.data.layers import CLINICAL
from metalica_grid.data.series import Series
from metalica_grid.preprocess.paper.align import align
from metalica_grid.preprocess.paper.curves import Curves
from metalica_grid.preprocess.visits import Layer, within_cap

FEWEST_VISITS = 5
MOST_STEPS = 2_000

Smoothed = Mapping[str, Mapping[str, Curves]]  # by layer, then by subject


class _Warp(NamedTuple):
    stretch: float
    shift: float
    first: float  # the reference's span
    last: float


def paper_series(
    read: Sequence[Layer], clock: str, settings: PreprocessTable, audit: Audit, *, aligned: bool
) -> dict[str, Series]:
    """Return the resampled series by alignment."""
    layers = {layer.name: layer.only(within_cap(layer, audit)) for layer in read}
    anchor = "taxa" if "taxa" in layers else read[0].name
    curves = _smoothed(layers, float(np.nanmean(layers[anchor].values)), audit)
    guide = curves[settings.align_on or anchor]
    step = settings.step or np.median(np.concatenate([np.diff(c.times) for c in guide.values()]))
    longest = max(np.ptp(one.times) for own in curves.values() for one in own.values())
    if longest > MOST_STEPS * step:
        raise InputError(
            f"A step of {step:g} gives a subject over {MOST_STEPS:,} rows. Raise [preprocess] step."
        )

    warping = {"unaligned": dict.fromkeys(guide, _Warp(1.0, 0.0, -np.inf, np.inf))}
    warps = pd.DataFrame()
    if aligned:
        reference, warps = align(guide, step, settings, audit)
        first, last = guide[reference].times[[0, -1]]
        pairs = warps[["stretch", "shift"]].itertuples()
        warping["aligned"] = {who: _Warp(a, b, first, last) for who, a, b in pairs}
    columns = [(CLINICAL, clock), *((k, f) for k, one in layers.items() for f in one.features)]
    labelled = pd.MultiIndex.from_tuples(columns)
    series = {}
    for alignment, own in warping.items():
        resampled = _resampled(curves, own, step, alignment, audit).set_axis(labelled, axis=1)
        series[alignment] = Series.of(resampled, clock, float(step), warps=warps)
    return series


def _smoothed(layers: Mapping[str, Layer], mean: float, audit: Audit) -> Smoothed:
    """Scale every layer to the same mean, and fit each subject's splines."""
    frames = {name: one.frame() * (mean / np.nanmean(one.values)) for name, one in layers.items()}
    subjects = _with_enough_visits(frames, audit)
    curves: dict[str, dict[str, Curves]] = {name: {} for name in frames}
    for name, frame in frames.items():
        if imputed := int(frame.isna().sum().sum()):
            audit.count(name, imputed, "missing values are interpolated in time")
        means = frame.mean().to_numpy()
        for who in subjects:
            own = frame.loc[who]
            curves[name][who] = Curves.fit(own.index.to_numpy(), own.to_numpy(), means)
    return curves


def _resampled(
    curves: Smoothed, warps: Mapping[str, _Warp], step: float, alignment: str, audit: Audit
) -> pd.DataFrame:
    """Sample each subject on the reference's clock, where all its layers have been observed."""
    parts, outside = {}, 0
    for subject, (stretch, shift, first, last) in warps.items():
        own = [by_subject[subject] for by_subject in curves.values()]
        seen = [stretch * one.times + shift for one in own]
        first, last = max(first, *(t[0] for t in seen)), min(last, *(t[-1] for t in seen))
        outside += sum(((times < first) | (times > last)).sum() for times in seen)
        if first <= last:
            times = first + step * np.arange(int((last - first) / step + 1e-9) + 1)
            values = [one.at((times - shift) / stretch) for one in own]
            parts[subject] = pd.DataFrame(np.column_stack([times, *values]), times)
    if outside:
        audit.count(alignment, outside, "samples lie outside the span that is resampled")
    audit.name(alignment, warps.keys() - parts, "subjects' layers never overlap in time")
    if not parts:
        raise InputError("No subject's layers overlap in time. Leave a layer out.")
    return pd.concat(parts)


def _with_enough_visits(frames: Mapping[str, pd.DataFrame], audit: Audit) -> list[str]:
    visits = pd.DataFrame({name: frame.groupby(level=0).size() for name, frame in frames.items()})
    enough = (visits >= FEWEST_VISITS).all(axis=1)
    why = f"subjects have under {FEWEST_VISITS} visits in some layer, and are left out"
    audit.name("sheet", visits.index[~enough], why)
    if not enough.any():
        raise InputError(
            f"No subject has the {FEWEST_VISITS} visits in every layer that the splines need. "
            'Use recipe = "observed".'
        )
    return sorted(visits.index[enough])
