"""Fitting a forecast in this process."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import pandas as pd
from threadpoolctl import threadpool_limits

from metalica_grid.core.audit import Audit
from metalica_grid.core.names import labels_for
from metalica_grid.core.settings import ForecastTable
from metalica_grid.data.series import Series
from metalica_grid.forecast import steps
from metalica_grid.forecast.arrays import held_out_node
from metalica_grid.forecast.forecaster import Checked, Forecaster
from metalica_grid.io.files import UserPath
from metalica_grid.preprocess.inputs import load_series
from metalica_grid.study.load import as_study
from metalica_grid.study.model import Study


@threadpool_limits.wrap(1)  # as on the workers, whose sums then have the same rounding
def fit(study: Study | UserPath | Mapping[str, Any]) -> Forecaster:
    """Fit a model that forecasts new subjects from their first values and what they are given.

    Its skill in unseen subjects is measured when it is first printed or asked for, which takes a
    few times as long as the fit. Nothing is written. Bad input raises InputError.

    Parameters
    ----------
    study : Study, path or dict
        The study, its file, or a dictionary of its sections, in which files may be DataFrames.

    Examples
    --------
    >>> model = mg.fit(mg.simulate(design="communities", visits=3).study())
    >>> model.skill["against_baselines"][0]
    'better'
    """
    study = as_study(study)
    loaded = load_series(study, Audit())
    series = loaded.get("unaligned") or loaded["aligned"]
    folds = steps.count_folds(series, (study.forecast or ForecastTable()).folds)
    labels = labels_for(series.ends.names.tolist(), study.labels)
    return Forecaster(steps.fit_all(series), labels, partial(_checked, series, folds, study.seed))


@threadpool_limits.wrap(1)
def _checked(series: Series, folds: int, seed: int) -> Checked:
    each = (steps.fit_fold(series, fold=k, folds=folds, seed=seed) for k in range(folds))
    found = steps.judge(series, None, *each)
    return pd.DataFrame(found["skill"]), held_out_node(found["held_out"])
