"""A Gaussian process over what was set, plus each subject's own lasting and passing deviations.

The first has a Matérn 3/2 and a linear kernel, with a relevance for each input (Rasmussen and
Williams 2006). Several targets may share one process, each at its own centre and spread.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import cholesky, eigh, lapack, solve_triangular
from scipy.optimize import minimize

from metalica_grid.core.arrays import Floats, Ints

_MOST_POINTS, _MOST_DIRECTIONS = 768, 192  # that stand for all rows, and for what they made sure
_STEPS = 20
_AT_ONCE = 128  # rows, whose kernel then stays in the processor's cache
_JITTER = 1e-4
# The usual logs of the Matérn, linear, lasting, passing and noise variances, of a deviation's
# duration, and of the inputs' common relevance. Each has a normal prior, with these spreads.
_USUAL = np.array([-0.5, -2.0, -3.0, -3.0, -2.0, -1.5, 0.0])
_LEEWAY, _RELEVANCE_LEEWAY = 1.5, 0.6


class InputRows(NamedTuple):
    """Visits, sorted by subject. Inputs and time are scaled to a range of about 1."""

    inputs: Floats
    subject: Ints
    time: Floats

    def take(self, rows: Ints) -> "InputRows":
        return InputRows(*(own[rows] for own in self))  # type: ignore[arg-type]


class Process(NamedTuple):
    relevance: Floats  # (input,)
    sizes: Floats  # the five variances, and the duration
    centre: Floats  # (target,)
    spread: Floats  # (target,)
    points: Floats  # (point, input), times the relevance
    weights: Floats  # (point, target)
    sure: Floats  # (point, direction): what the data took off the prior variance

    def kernel(self, inputs: Floats, points: Floats) -> Floats:
        return _kernel((inputs * self.relevance).astype(points.dtype), points, self.sizes)[0]

    def at(self, inputs: Floats) -> tuple[Floats, Floats]:
        """Give the standardised `[row, target]` means, and each row's part along `sure`."""
        means, sure = (
            np.empty((len(inputs), own.shape[1]), own.dtype) for own in (self.weights, self.sure)
        )
        for first in range(0, len(inputs), _AT_ONCE):
            near = self.kernel(inputs[(rows := slice(first, first + _AT_ONCE))], self.points)
            means[rows], sure[rows] = near @ self.weights, near @ self.sure
        return means, sure

    def prior(self, first: Floats, second: Floats) -> Floats:
        """The covariance of two lists of inputs, row by row."""
        first, second = first * self.relevance, second * self.relevance
        far = np.sqrt(3) * np.linalg.norm(first - second, axis=1)
        linear = np.vecdot(first, second)
        return np.asarray(self.sizes[0] * (1 + far) * np.exp(-far) + self.sizes[1] * linear + 1)

    def own(self, first: Floats, second: Floats) -> Floats:
        """The covariance of one subject's deviations at two `[..., time]` lists, without noise."""
        apart = np.abs(first[..., :, None] - second[..., None, :])
        return np.asarray(self.sizes[2] + self.sizes[3] * np.exp(-apart / self.sizes[5]))


def fitted(rows: InputRows, values: Floats, most_tuned: int) -> Process:
    """Fit `[row, target]` values, of which none is missing. Some subjects choose the kernel."""
    centre, spread = values.mean(axis=0), values.std(axis=0)
    values = (values - centre) / np.where(spread > 0, spread, 1)
    rng = np.random.default_rng(0)
    order = np.argsort(rng.permutation(rows.subject.max() + 1)[rows.subject], kind="stable")
    relevance, sizes = _tuned(rows.take(some := order[:most_tuned]), values[some])
    distinct = np.unique(rows.inputs, axis=0)
    points = distinct[rng.permutation(len(distinct))[:_MOST_POINTS]] * relevance
    process = Process(relevance, sizes, centre, spread, points, values[:0], values[:0])
    weights, sure = _posterior(process, rows, values)
    single: Iterator[Any] = (
        own.astype(np.float32) for own in (points, weights, sure)
    )  # twice as fast to use
    return Process(relevance, sizes, centre, spread, *single)


def _kernel(first: Floats, second: Floats, sizes: Floats) -> tuple[Floats, Floats, Floats]:
    """Also give its Matérn part without the size, and that part's exponential."""
    far = first @ second.T
    whole = far * float(sizes[1])
    far *= -6
    far += 3 * np.vecdot(first, first)[:, None]
    far += 3 * np.vecdot(second, second)
    np.sqrt(np.abs(far, out=far), out=far)
    fading = np.exp(-far)
    far += 1
    far *= fading
    whole += float(sizes[0]) * far
    whole += 1
    return whole, far, fading


def _tuned(rows: InputRows, values: Floats) -> tuple[Floats, Floats]:
    """Maximise the marginal likelihood, under the priors."""
    first, second = np.nonzero(rows.subject[:, None] == rows.subject)
    apart, inputs = np.abs(rows.time[first] - rows.time[second]), rows.inputs.shape[1]
    usual = _USUAL - np.eye(len(_USUAL))[-1] * np.log(inputs) / 2

    def unpacked(logs: Floats) -> tuple[Floats, Floats]:
        return np.exp(logs[6] + logs[7:]), np.exp(logs[:6])

    def loss(logs: Floats) -> tuple[float, Floats]:
        relevance, sizes = unpacked(logs)
        scaled, passing = rows.inputs * relevance, sizes[3] * np.exp(-apart / sizes[5])
        whole, smooth, fading = _kernel(scaled, scaled, sizes)
        whole[first, second] += sizes[2] + passing + (sizes[4] + _JITTER) * (first == second)
        root = cholesky(whole.T, lower=True, overwrite_a=True, check_finite=False)
        size = np.log(root.diagonal()).sum()
        inverse = lapack.dpotri(root, lower=True, overwrite_c=True)[0]
        inverse += np.tril(inverse, -1).T
        pull = inverse @ values
        slope = (values.shape[1] * inverse.T - pull @ pull.T) / 2
        own, linear = slope[first, second], sizes[1] * np.vecdot(scaled.T, (slope @ scaled).T)
        of_sizes = [sizes[0] * np.vdot(slope, smooth), linear.sum(), sizes[2] * own.sum()]
        of_sizes += [own @ passing, sizes[4] * np.trace(slope), own @ (passing * apart) / sizes[5]]
        slope *= fading
        bent = slope.sum(axis=1) @ scaled**2 - np.vecdot(scaled.T, (slope @ scaled).T)
        of_inputs = 2 * linear - 6 * sizes[0] * bent
        off = np.append((logs[:7] - usual) / _LEEWAY**2, logs[7:] / _RELEVANCE_LEEWAY**2)
        prior = off @ (logs - np.append(usual, np.zeros(inputs))) / 2
        fit = values.shape[1] * size + np.vdot(values, pull) / 2
        return fit + prior, off + np.r_[of_sizes, of_inputs.sum(), of_inputs]

    start = np.append(usual, np.zeros(inputs))
    bounds, options = [(-9, 3)] * len(usual) + [(-3, 3)] * inputs, {"maxfun": _STEPS, "ftol": 1e-4}
    return unpacked(minimize(loss, start, jac=True, bounds=bounds, options=options).x)


def _posterior(process: Process, rows: InputRows, values: Floats) -> tuple[Floats, Floats]:
    """Let the points stand for all rows, as in FITC (Snelson and Ghahramani 2006).

    It is exact where every distinct row is a point. Memory does not grow with the rows.
    """
    count = len(points := process.points)
    root = cholesky(_kernel(points, points, process.sizes)[0] + _JITTER * np.eye(count), lower=True)
    gained, pull = np.zeros((count, count)), np.zeros((count, values.shape[1]))
    for own in subjects_alike(rows.subject):
        inputs, time = rows.inputs[own.ravel()], rows.time[own]
        basis = solve_triangular(
            root, process.kernel(inputs, points).T, lower=True, check_finite=False
        ).T
        missed = (
            (process.prior(inputs, inputs) - np.vecdot(basis, basis)).clip(0).reshape(own.shape)
        )
        noise = (process.sizes[4] + missed)[..., None] * np.eye(own.shape[1])
        whitening = np.linalg.inv(np.linalg.cholesky(process.own(time, time) + noise))
        basis = (whitening @ basis.reshape(*own.shape, -1)).reshape(own.size, -1)
        gained += basis.T @ basis
        pull += basis.T @ (whitening @ values[own]).reshape(own.size, -1)
    gains, directions = eigh(gained, driver="evd", check_finite=False)
    gains = gains.clip(0)
    back = solve_triangular(root, directions, lower=True, trans="T", check_finite=False)
    sure = (back * np.sqrt(gains / (1 + gains)))[:, -_MOST_DIRECTIONS:]
    return back @ (directions.T @ pull / (1 + gains)[:, None]), sure


def subjects_alike(subject: Ints, most: int = 2_000) -> Iterator[Ints]:
    """Give `[subject, visit]` rows of subjects with equally many visits, about `most` at a time."""
    _, starts, sizes = np.unique(subject, return_index=True, return_counts=True)
    for size in np.unique(sizes):
        rows = starts[sizes == size, None] + np.arange(size)
        yield from np.array_split(rows, min(-(-rows.size // most), len(rows)))
