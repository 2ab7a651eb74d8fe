"""All that a figure may have to name: the variables, and what is no variable."""

from typing import NamedTuple

from metalica_grid.effects.arrays import KEY
from metalica_grid.effects.queries import source_names
from metalica_grid.results.results import Results


class Named(NamedTuple):
    place: dict[str, int]  # the variables come first
    labels: list[str]
    others: dict[str, str]  # the kinds of genes that are only known, of causes, and of loads


def named(results: Results) -> Named:
    variables, others = results.variables, dict[str, str]()
    if results.has_tests:
        effects = results.effects()
        others |= dict.fromkeys(results.mechanisms()["via"], "genes")
        others |= dict.fromkeys(
            source_names(effects.drop_duplicates(KEY), variables.names), "events"
        )
        others |= dict.fromkeys(effects["target"].unique(), "loads")
    others = {name: kind for name, kind in others.items() if name not in variables.place}
    place = {name: at for at, name in enumerate([*variables.names, *others])}
    return Named(place, [*results.labels, *others], others)
