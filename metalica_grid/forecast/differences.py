"""The difference between two things that the same subjects could be given."""

import numpy as np

from metalica_grid.core.arrays import Floats, Ints
from metalica_grid.forecast.cases import Cases
from metalica_grid.forecast.scales import expected
from metalica_grid.forecast.training import Trained, given_history, latent
from metalica_grid.stats.estimates import UPPER

DRAWS = 400


def differences(model: Trained, before: Cases, after: Cases, subject: Ints, time: Floats) -> Floats:
    """Give the `[row, variable]` difference, the ends of its interval, and both sides' means.

    The interval is that of the mean difference, from joint draws of both sides.
    """
    first, plain, second = (
        given_history(model, before, subject, time),
        *(latent(model, own, subject, time) for own in (before, after)),
    )
    # What its past says of a subject holds on both sides.
    both = np.isfinite(plain.mean) & (plain.scatter > 0) & (second.scatter > 0)
    second = second._replace(
        mean=second.mean + np.where(both, first.mean - plain.mean, 0),
        scatter=np.where(both, first.scatter, second.scatter),
    )
    shared = np.zeros(first.mean.shape)
    for own, process in zip(model.columns, model.processes, strict=True):
        sure = np.vecdot(*(process.at(one.inputs)[1] for one in (first, second)))
        shared[:, own] = np.outer(
            process.prior(first.inputs, second.inputs) - sure, process.spread**2
        )
    spreads = np.sqrt(first.doubt), np.sqrt(second.doubt)
    alike = np.divide(shared, size := spreads[0] * spreads[1], out=0 * shared, where=size > 0).clip(
        -1, 1
    )
    alike[(first.inputs == second.inputs).all(axis=1)] = 1
    noise = np.random.default_rng(0).normal(size=(2, DRAWS, 1, first.mean.shape[1]))
    noise = np.concatenate([noise, -noise], axis=1)
    moves = noise[0], alike * noise[0] + np.sqrt(1 - alike**2) * noise[1]
    drawn = [
        expected(model.outline, model.scales, one.mean + spread * move, one.scatter)
        for one, spread, move in zip((first, second), spreads, moves, strict=True)
    ]
    means = [
        expected(model.outline, model.scales, one.mean, one.doubt + one.scatter)
        for one in (first, second)
    ]
    low, high = np.quantile(drawn[1] - drawn[0], [1 - UPPER, UPPER], axis=0)
    change = means[1] - means[0]
    return np.array([change, np.minimum(low, change), np.maximum(high, change), *means])
