"""The same effects in several studies, pooled."""

from collections.abc import Mapping, Sequence

import pandas as pd

from metalica_grid.core.errors import InputError, some, suggest
from metalica_grid.effects.comparisons import OBSERVED
from metalica_grid.effects.queries import comparison_names, with_folds
from metalica_grid.stats.fdr import q_values
from metalica_grid.stats.pooling import pooled

_MATCHED = ["comparison", "against", "target", "unit"]
_SHOWN = (
    *("cause", "level", "versus", "target", "effect", "se", "df", "low", "high", "p", "q"),
    *("basis", "unit", "fold", "fold_low", "fold_high", "studies", "tau", "i2"),
    *("heterogeneity_p", "heterogeneity_q"),
)


def pooled_effects(tables: Sequence[pd.DataFrame], names: Mapping[str, str]) -> pd.DataFrame:
    """Pool what two or more of these tables have. `names` renames what they differ in."""
    known = {one for table in tables for one in (*comparison_names(table), *table["target"])}
    for name in names.keys() - known:
        raise InputError(f"names: no result has '{name}'. {suggest(name, sorted(known))}")
    levels = {one.casefold() for table in tables for one in table["level"].unique()}
    numbered = [
        _keyed(table, names, levels).assign(study=at + 1) for at, table in enumerate(tables)
    ]
    rows = pd.concat(numbered, ignore_index=True)
    for row in rows[rows.duplicated([*_MATCHED, "study"])].itertuples():
        raise InputError(f"Result {row.study} has {row.comparison} > {row.target} under two names.")
    rows = rows[rows.duplicated(_MATCHED, keep=False)]
    if rows.empty:
        causes = "; ".join(some(comparison_names(one).unique()) or "none" for one in tables)
        raise InputError(
            "No two results have an effect of the same cause on the same target, in one unit. "
            f"Their causes are: {causes}. Match causes or targets with names={{'old': 'new'}}."
        )
    wide = rows.pivot(index=_MATCHED, columns="study", values=["effect", "se", "df"]).astype(float)
    table = pd.DataFrame(pooled(*(wide[k].to_numpy() for k in ("effect", "se", "df"))), wide.index)
    for p, q in (("p", "q"), ("heterogeneity_p", "heterogeneity_q")):
        table[q] = table[p].groupby(level=_MATCHED[:2]).transform(q_values)
    each = rows.groupby(_MATCHED)
    table[["cause", "level", "target"]] = each[["cause", "level", "shown"]].first()
    table[["versus", "basis"]] = each[["versus", "basis"]].agg(lambda own: " / ".join(own.unique()))
    table = with_folds(table.assign(unit=wide.index.get_level_values("unit")))[list(_SHOWN)]
    table = table.join(wide["effect"].add_prefix("effect_"))
    return table.reset_index(drop=True).sort_values(["q", "p"], ignore_index=True)


def _keyed(table: pd.DataFrame, names: Mapping[str, str], levels: set[str]) -> pd.DataFrame:
    """Controls match whatever they are called. A treatment or a group must have one name."""
    rows = table.dropna(subset=["q", "se"])
    is_named = rows["versus"].astype(object).str.casefold().isin(levels) | (
        rows["basis"] == OBSERVED
    )
    against = rows["versus"].where(is_named, "")
    keys = {"comparison": comparison_names(rows), "against": against, "target": rows["target"]}
    keys = {key: own.astype(object).replace(names) for key, own in keys.items()}
    return rows.assign(shown=keys["target"], **{k: own.str.casefold() for k, own in keys.items()})
