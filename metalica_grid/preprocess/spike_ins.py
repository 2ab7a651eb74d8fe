"""Loads from organisms that were added to every sample in equal amounts."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from metalica_grid.core.arrays import Floats
from metalica_grid.core.audit import Audit
from metalica_grid.core.errors import InputError, suggest
from metalica_grid.core.names import Finder
from metalica_grid.io.abundances.abundances import Abundances

# Those that kits and published protocols add, none of which lives in a gut.
_is_usual = re.compile(
    r"imtechella|allobacillus|truepera.radiovictrix|salinibacter.ruber"
    r"|alicyclobacillus.acidiphilus|spike.?in",
    re.IGNORECASE,
).search


def likely_spike_ins(names: Iterable[str], labels: Mapping[str, str]) -> list[str]:
    return [name for name in names if _is_usual(name) or _is_usual(labels.get(name, ""))]


def without_spike_ins(
    read: Abundances, names: Sequence[str], layer: str, audit: Audit
) -> tuple[Abundances, Floats]:
    """Give the other features, and each sample's load: their reads over the spike-ins'."""
    find, added = Finder(read.features, read.labels), np.zeros(len(read.features), dtype=bool)
    for name in names:
        if not (found := find(name)):
            choices = suggest(name, read.features)
            raise InputError(f"[layers.{layer}] spike_in: there is no feature '{name}'. {choices}")
        added[found] = True
    features = np.array(read.features, dtype=object)
    audit.name(layer, features[added], "features give the loads, by spike-in")
    spiked, own = (np.nansum(read.values[:, part], axis=1) for part in (added, ~added))
    loads = own / np.where(spiked > 0, spiked, np.nan)
    return replace(read, features=[*features[~added]], values=read.values[:, ~added]), loads
