"""The total effects that chains may explain, and must not contradict."""

import numpy as np
import pandas as pd
from scipy.special import stdtr

from metalica_grid.core.arrays import Arrays, Bools, Floats, Names
from metalica_grid.data.grades import LEVEL, Grade
from metalica_grid.data.series import Series
from metalica_grid.effects.arrays import EFFECT_ARRAYS, as_rows
from metalica_grid.effects.comparisons import OBSERVED, THEIR_SUM
from metalica_grid.effects.conditions import PER_UNIT, PRESENT
from metalica_grid.effects.queries import source_names
from metalica_grid.stats.estimates import UPPER
from metalica_grid.stats.fdr import local_fdr


def assigned_effects(series: Series, effects: Arrays) -> pd.DataFrame:
    """List what each assigned `source` did to each variable, with the `doubt` that it is false."""
    rows = as_rows(EFFECT_ARRAYS, effects).dropna(subset="q")
    dosed = rows["cause"].isin(rows["cause"][rows["level"] == PER_UNIT])
    further = rows["versus"].isin([*rows["level"].unique(), THEIR_SUM])
    further |= dosed & (rows["level"] != PER_UNIT)
    rows = rows[~further & (rows["basis"] != OBSERVED) & rows["target"].isin(series.names)]
    source = source_names(rows, series.ends.names)
    layer = series.layer[series.variables.places(rows["target"].to_numpy())]
    families = rows["joint_p"].groupby([source.mask(rows["level"] == PRESENT, ""), layer])
    doubt = np.maximum(families.transform(lambda own: local_fdr(own.to_numpy())), rows["q"])
    rows = rows.assign(source=source, layer=layer, doubt=doubt)
    return rows.drop_duplicates(["source", "target"]).reset_index(drop=True)


def beside_totals(
    chains: Arrays, ends: Names, sign: Floats, totals: pd.DataFrame
) -> tuple[Arrays, Bools]:
    """Give chains the total effect between their `ends`, and mark those that may still be offered.

    No chain may run clearly against it, and a lead must have it on its side.
    """
    own = totals.set_index(["source", "target"]).reindex(pd.MultiIndex.from_arrays(ends.T))
    effect, se, df, q = (own[key].to_numpy(float) for key in ("effect", "se", "df", "q"))
    against = stdtr(df, -sign * effect / se)
    most = np.where(chains["grade"] == Grade.ASSOCIATED, LEVEL, UPPER)
    chance = chains["chance"] * (1 - np.nan_to_num(against))
    return chains | {"total_effect": effect, "total_q": q, "chance": chance}, ~(against > most)
