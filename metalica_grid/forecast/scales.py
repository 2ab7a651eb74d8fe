"""The scale on which each variable is modelled, and the way back to the user's units.

The members of a designed community are modelled as their shares and their total, since they compete
for one medium. Modelled values have the total as their last column.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri

from metalica_grid.core.arrays import Bools, Floats
from metalica_grid.forecast.cases import SPECIES, Cases, Outline
from metalica_grid.stats.estimates import UPPER

LOG, ROOT, PLAIN = 0.0, 0.5, 1.0


class Scales(NamedTuple):
    power: Floats  # (column,): LOG, ROOT or PLAIN
    floor: Floats  # (column,): what stands for a zero on the log scale


def chosen_scales(outline: Outline, cases: Cases, floors: Floats) -> Scales:
    """What was sequenced changes by factors. An amount stays as it is, unless it varies widely."""
    variables = outline.variables
    table = pd.DataFrame(cases.values[~(cases.is_first & variables["member"].any())])
    narrow = (table.std() < table.mean()).to_numpy()
    kinds = {
        PLAIN: ~variables["logged"] | (narrow & ~variables["sequenced"] & ~variables["member"]),
        ROOT: variables["member"] | (variables["member"].any() & ~variables["sequenced"]),
    }
    floor = pd.DataFrame(floors).median().fillna(table.where(table > 0).min() / 2).fillna(1)
    return Scales(
        np.append(np.select(list(kinds.values()), list(kinds), LOG), ROOT), np.append(floor, 0)
    )


def presence(outline: Outline, given: Floats) -> Bools:
    """Mark `[subject, column]` where there is something to predict."""
    present = np.ones((len(given), len(outline.variables) + 1), dtype=bool)
    species = outline.having(SPECIES)
    present[:, :-1][:, outline.variables["member"].to_numpy()] = given[:, species] > 0
    present[:, -1] = given[:, species].any(axis=1)
    return present


def modelled(
    outline: Outline, scales: Scales, cases: Cases, floors: Floats | None = None
) -> Floats:
    """A zero on the log scale is half of what its sample could show, or else a usual one."""
    member, present = np.append(outline.variables["member"], False), presence(outline, cases.given)
    values = np.column_stack([cases.values, np.zeros(len(cases.values))])
    values[~present[cases.subject]] = np.nan
    if member.any():
        values[:, -1] = pd.DataFrame(values[:, member]).sum(axis=1, min_count=1)
        values[:, member] /= np.where(values[:, -1:] > 0, values[:, -1:], np.nan)
        values[cases.is_first] = np.nan  # it only says what was put in
    floor = np.tile(scales.floor, (len(values), 1))
    if floors is not None:
        floor[:, :-1] = np.where(np.isnan(floors), floor[:, :-1], floors)
    logs, roots = scales.power == LOG, scales.power == ROOT
    values[:, logs] = np.log(np.where(values == 0, floor, values)[:, logs])
    values[:, roots] = np.sqrt(values[:, roots])
    return values


def expected(outline: Outline, scales: Scales, mean: Floats, variance: Floats) -> Floats:
    """Give `[..., variable]` means in the user's units. On the log scale, they are geometric."""
    found = _back(scales, mean) + (scales.power == ROOT) * variance
    if (member := np.append(outline.variables["member"], False)).any():
        whole = np.nansum(found[..., member], axis=-1, keepdims=True)
        found[..., member] *= found[..., -1:] / np.where(whole > 0, whole, 1)
    return _bounded(outline, found)


def interval(
    outline: Outline, scales: Scales, mean: Floats, variance: Floats
) -> tuple[Floats, Floats]:
    """Give the ends between which a new measurement should lie."""
    if (member := np.append(outline.variables["member"], False)).any():
        mean, variance = mean.copy(), variance.copy()
        share, doubt = mean[:, member].clip(0), variance[:, member]
        whole = np.nansum(share**2 + doubt, axis=1, keepdims=True).clip(1e-12)
        total, unsure = mean[:, -1:].clip(0), variance[:, -1:]
        mean[:, member] = share * total / np.sqrt(whole)
        variance[:, member] = (doubt * (total**2 + unsure) + share**2 * unsure) / whole
    half = ndtri(UPPER) * np.sqrt(variance)
    low, high = (_back(scales, mean + sign * half) for sign in (-1, 1))
    return _bounded(outline, low), _bounded(outline, high)


def _back(scales: Scales, values: Floats) -> Floats:
    values, logs, roots = values.astype(float), scales.power == LOG, scales.power == ROOT
    values[..., logs], values[..., roots] = (
        np.exp(values[..., logs]),
        values[..., roots].clip(0) ** 2,
    )
    return values


def _bounded(outline: Outline, values: Floats) -> Floats:
    own = outline.variables
    binary = ~own["logged"] & (own["least"] == 1) & (own["most"] == 1)
    least, most = np.where(own["logged"] | binary, 0, -np.inf), np.where(binary, 1, own["total"])
    return np.asarray(values[..., :-1].clip(least, most))
