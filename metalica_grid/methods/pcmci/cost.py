"""Estimating PCMCI's time, which depends on how many links survive their first tests.

The constants are seconds on one AMD EPYC core, fitted to smooth and to noisy series of 20 to 300
visits. A rare subject whose same-time links nearly all survive takes far longer than this says.
"""

from collections.abc import Sequence
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from metalica_grid.core.arrays import Bools, Floats
from metalica_grid.core.panel import Panel

_MOST_LINKS_SAMPLED = 1000
_SHUFFLING = ("CMIknnMixed", "CMIsymb")


class Survey(NamedTuple):
    """Fisher's z of a sample of the candidate links."""

    lagged: Bools
    marginal: Floats
    given_past: Floats  # with each end's own past taken out
    tied: Bools  # an end has repeated values


def _survey(panel: Panel, allowed: Bools) -> Survey:
    links = np.argwhere(allowed)
    lag, source, target = links[:: len(links) // _MOST_LINKS_SAMPLED + 1].T
    ends = panel.windows(2)
    values = np.stack([_unit(panel.values[ends - back]) for back in range(3)])
    news = np.stack([_unit(_without(values[back], values[back + 1])) for back in range(2)])

    def fisher_z(series: Floats) -> Floats:
        r = np.abs(np.einsum("lr,lr->l", series[lag, :, source], series[0, :, target]))
        return np.arctanh(r.clip(max=0.999999)) * np.sqrt(max(len(ends) - 3, 1))

    marginal = fisher_z(values)
    ties = (np.diff(np.sort(values[0], axis=0), axis=0) == 0).any(axis=0)
    given_past = np.where(source == target, marginal, fisher_z(news))
    return Survey(lag == 1, marginal, given_past, ties[source] | ties[target])


def _unit(columns: Floats) -> Floats:
    centred = columns - columns.mean(axis=0)
    return centred / np.linalg.norm(centred, axis=0).clip(1e-12)


def _without(present: Floats, past: Floats) -> Floats:
    return present - past * (present * past).sum(axis=0)


def seconds(panel: Panel, allowed: Bools, test: str, alphas: Sequence[float]) -> float:
    """Estimate one search of a panel at these alphas."""
    survey, rows = _survey(panel, allowed), len(panel.windows(2))
    same_time, links, variables = allowed[0].sum(), allowed.sum(), allowed.shape[1]

    def passing(z: Floats, alpha: float, among: Bools | bool = True) -> float:
        return float(links * np.mean((z > -NormalDist().inv_cdf(alpha / 2)) & among))

    surviving = passing(survey.marginal, max(alphas), survey.lagged)
    lasting = sum(passing(survey.given_past, alpha) for alpha in alphas)
    by_chance = same_time * np.sqrt(alphas).sum()
    shuffles = max(500, 1 / min(alphas))
    if test == "gpdc":
        fits = 4.8 * surviving + 0.34 * same_time + 6.4 * by_chance + 1.5 * lasting
        tied = passing(survey.marginal, min(alphas), survey.tied)
        each_fit = 1e-4 * ((rows / 40) ** 2 + 3 * (rows / 100) ** 3)
        return float(fits * each_fit + rows**2 * (5.5e-10 * tied * shuffles + 3e-9 * links))
    if test == "cmiknn":
        drawn = links * (11 + 1200 * max(alphas)) + 220 * by_chance + 290 * lasting
        drawn += shuffles * 0.16 * passing(survey.marginal, min(alphas))
        drawn += shuffles * (rows / 250) * passing(survey.given_past, min(alphas))
        return float(drawn * 1e-6 * (rows / 40 if rows <= 64 else 0.17 * rows + 2.5e-4 * rows**2))
    tests = links * len(alphas) + 2 * surviving + 4.5 * by_chance + 3.3 * lasting
    if test == "parcorr":
        return float(3e-4 + 4e-7 * tests + 3.7e-8 * variables * (variables * len(alphas) + rows))
    return float(tests * (3e-4 * shuffles if test in _SHUFFLING else 8e-4))
