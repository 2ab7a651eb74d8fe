"""Marking links that the user's table knows, and asking whether they are found more often."""

from collections.abc import Iterable, Mapping, Sequence
from functools import reduce

import numpy as np
import pandas as pd

from metalica_grid.core.arrays import Bools, Ints
from metalica_grid.core.audit import Audit
from metalica_grid.core.names import Finder
from metalica_grid.data.grades import LEVEL
from metalica_grid.io.stores.evidence import Evidence


def known_pairs(
    pairs: Iterable[tuple[str, str]], names: Sequence[str], labels: Mapping[str, str], audit: Audit
) -> Bools:
    """Mark `[source, target]` wherever the table has that link."""
    find, known = Finder(names, labels), np.zeros((len(names), len(names)), dtype=bool)
    strangers = set()
    for source, target in pairs:
        known[np.ix_(find(source), find(target))] = True
        strangers |= {name for name in (source, target) if not find(name)}
    audit.count("known links", known.sum(), "join two variables of the study")
    audit.name("known links", strangers, "names match no variable")
    return known


def enrichment(known: Bools, found: Bools, rule: Ints) -> tuple[float, float]:
    """Return the known links expected among those found, and the chance of as many as there are.

    By chance, links would be found at random among those of the same rule.
    """
    from scipy.stats import hypergeom  # which takes a third of a second

    expected, chances = 0.0, [np.ones(1)]
    for own in (rule == one for one in np.unique(rule)):
        sizes = own.sum(), known[own].sum(), found[own].sum()
        expected += sizes[1] * sizes[2] / sizes[0]
        chances.append(hypergeom.pmf(np.arange(min(sizes[1:]) + 1), *sizes))
    return expected, min(float(reduce(np.convolve, chances)[(known & found).sum() :].sum()), 1.0)


def enrichment_table(evidence: Evidence) -> pd.DataFrame:
    """For each subset, the known links among those found, against chance."""
    rows, layer = [], pd.factorize(evidence.variables.layer)[0]
    for subset in evidence.subsets if evidence.links_have("known") else ():
        if (known := (links := evidence.links(subset)).get("known")) is None:
            continue
        tested, found = np.isfinite(links["q"]), links.get("q_without_prior", links["q"]) <= LEVEL
        rule = (layer[links["source"]] << 16) + (layer[links["target"]] << 8) + links["lag"]
        counts = (one.sum() for one in (tested, tested & known, found, found & known))
        rows.append((subset, *counts, *enrichment(known[tested], found[tested], rule[tested])))
    columns = ["omics", "tested", "known", "found", "known_found", "expected", "p"]
    return pd.DataFrame(rows, columns=columns)
