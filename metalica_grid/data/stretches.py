"""The units of evidence: subjects, or stretches of their time where the subjects are too few."""

import numpy as np

from metalica_grid.core.arrays import Ints
from metalica_grid.data.autocorrelation import correlation_time
from metalica_grid.data.series import Series

FEWEST_SUBJECTS = 3  # or stretches, from which their spread can be judged
_ENOUGH_UNITS = 40
_FEWEST_VISITS = 8  # and one more for each cluster, since more of them have less need of a cut
_MEMORIES = 3  # autocorrelation times, after which a stretch says next to nothing of the next


def independent_clusters(series: Series) -> Ints:
    """Give each visit's cluster. Too few to show their spread are removed as groups instead."""
    cluster = series.design.cluster
    return cluster if len(np.unique(cluster)) >= FEWEST_SUBJECTS else series.subject


def stretches(series: Series, visits: Ints, cluster: Ints) -> Ints:
    """Number the stretch of each of some visits, from 0. A short series is one stretch."""
    _, first, subject, sizes = np.unique(
        series.subject[visits], return_index=True, return_inverse=True, return_counts=True
    )
    clusters = len(np.unique(cluster[visits]))
    length = max(
        _FEWEST_VISITS + clusters, len(visits) * clusters / max(len(sizes), 1) / _ENOUGH_UNITS
    )
    if sizes.max(initial=0) < 2 * length:
        return subject
    lasting = max(correlation_time(series, layer, np.median) for layer in series.omic_layers)
    counts = (sizes // max(length, _MEMORIES * lasting)).clip(1).astype(int)
    place = (np.arange(len(visits)) - first[subject]) * counts[subject] // sizes[subject]
    return np.asarray((np.cumsum(counts) - counts)[subject] + place)


def all_stretches(series: Series) -> Ints:
    return stretches(series, np.arange(len(series.subject)), series.subject)


def folds_of(cluster: Ints, folds: int, seed: int) -> Ints:
    """Deal out the subjects, so that each one's `cluster` stays together."""
    names, place = np.unique(cluster, return_inverse=True)
    return np.asarray(np.random.default_rng(seed).permutation(len(names))[place] % folds)
