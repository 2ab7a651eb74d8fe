"""The numbers behind the figures of treatments and species, which the page and matplotlib draw."""

import pandas as pd

from metalica_grid.data.grades import LEVEL
from metalica_grid.effects.conditions import PRESENT
from metalica_grid.results.results import Results

MOST_ARROWS = 60


def species_effects(results: Results) -> pd.DataFrame:
    """List what inoculated species do to each other: the mediated first, and then the surest.

    `via` has the labels of the mediators.
    """
    members = results.effects().loc[lambda rows: rows["level"] == PRESENT]
    layer = dict(zip(results.variables.names, results.variables.layer, strict=True))
    among = members["target"].map(layer).isin(members["cause"].map(layer).dropna())
    if (found := members[among & (members["q"] <= LEVEL)]).empty:
        return found
    chains = results.chains(grade="mediated")
    ends = [chains["source"], chains["target"]]
    via = chains["via"].map(results.label_of).groupby(ends).agg(", ".join)
    pairs = zip(found["cause"], found["target"], strict=True)
    found = found.assign(via=[via.get(pair, "") for pair in pairs])
    return found.sort_values("via", key=lambda own: own == "", kind="stable")
