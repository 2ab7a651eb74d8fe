"""The scale of the link tests: logarithms, unless the values are amounts that add up."""

from dataclasses import replace

import numpy as np

from metalica_grid.core.arrays import Floats
from metalica_grid.data.layers import Role
from metalica_grid.data.series import Series

# The typical feature's standard deviation over its mean. Past it, a few blooms would be all the
# evidence. Below it, little is lost if the truth is linear in the logarithms after all.
_WIDEST = 1.0


def adds_up(series: Series) -> bool:
    """What several taxa make is a sum of their amounts, and not of their logarithms."""
    omic = series.variables.having(Role.OMIC)
    if len(series.omic_layers) < 2 or not (series.logged & ~series.relative)[omic].all():
        return False
    return bool(np.median(np.nanstd(_amounts(series)[:, omic], axis=0)) < _WIDEST)


def on_its_scale(series: Series) -> Series:
    if not adds_up(series):
        return series
    omic = series.variables.having(Role.OMIC)
    return replace(series, values=np.where(omic, _amounts(series), series.values))


def _amounts(series: Series) -> Floats:
    """Each is a multiple of its mean, so that a slope is still a ratio of percentages, there."""
    amounts = np.exp(np.where(series.logged, series.values, 0)) * (series.detected | ~series.logged)
    return np.asarray(amounts / np.nanmean(amounts, axis=0))
