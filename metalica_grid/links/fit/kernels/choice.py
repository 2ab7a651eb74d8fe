"""The forward search for some variables' parents, a step at a time.

Rough products with all sources rule most of them out. The rest are judged from their own rows, so
that rounding in those products never decides.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from metalica_grid.core.arrays import Bools, Floats, Ints
from metalica_grid.core.jit import inner_summing_kernel, lean_summing_kernel
from metalica_grid.links.fit.kernels.algebra import COLLINEAR, add, dot

Rough = NDArray[np.float32]


class Sources(NamedTuple):
    """What the targets of one layer share."""

    table: Floats  # a model matrix's
    bounds: Ints  # of its units' rows
    first_units: Ints
    columns: Ints  # that are offered to any target
    lasting: Bools  # of each of those


class Searches(NamedTuple):
    """How far some targets have got. Rough figures are of sources that have a length of 1."""

    offered: Bools  # (target, source)
    bars: Floats  # (target, 2): for sources that are not lasting, and those that are
    weights: Floats  # (target, row)
    residual: Floats  # (target, row), of a target that had a length of 1
    basis: Floats  # (target, direction, row): orthonormal, and spanning what is given
    known: Ints  # (target,): its directions
    fits: Rough  # (target, source): products with the residual
    sizes: Rough  # (target, source): weighted squares
    left: Rough  # the same, less the basis


class Probes(NamedTuple):
    """The directions that a step has added, whose products with the sources are needed."""

    rows: Rough  # (probe, row), weighted once more since the sources are not
    target: Ints
    explained: Floats


@lean_summing_kernel
def extend(table: Floats, searches: Searches, given: Ints, probes: Probes) -> int:
    """Give each target a column, unless that is -1, with its past. Count the probes."""
    count = 0
    for target in range(len(given)):
        basis, residual = searches.basis[target], searches.residual[target]
        weights = searches.weights[target]
        for column in range(
            given[target], len(table) if given[target] >= 0 else -1, len(table) // 2
        ):
            new = basis[searches.known[target]]
            size = _apart(table[column], weights, basis[: searches.known[target]], new)
            if size:
                for row in range(len(new)):
                    new[row] *= 1 / np.sqrt(size)
                    probes.rows[count, row] = new[row] * weights[row]
                probes.target[count], probes.explained[count] = target, dot(residual, new)
                add(residual, -probes.explained[count], new)
                searches.known[target] += 1
                count += 1
    return count


@lean_summing_kernel
def choose(
    sources: Sources, searches: Searches, probes: Probes, along: Rough, least: float, given: Ints
) -> None:
    """Replace each column that was `given` by the next parent, or by -1 if there is none.

    That is the best predictor on which the units agree. Their scores must pass its bar, and it must
    explain the share `least` of what is left. `along` has the products of probes and sources.
    """
    for probe in range(len(along)):
        fits, left = searches.fits[probes.target[probe]], searches.left[probes.target[probe]]
        for at in range(len(fits)):
            fits[at] -= probes.explained[probe] * along[probe, at]
            left[at] -= along[probe, at] * along[probe, at]
    for target in range(len(given)):
        if given[target] < 0:
            continue
        fits, left, bars = searches.fits[target], searches.left[target], searches.bars[target]
        residual, known = searches.residual[target], searches.known[target]
        basis, apart = searches.basis[target, :known], searches.basis[target, known]
        rows, unexplained = len(residual), dot(residual, residual)
        rounding = (known + 1) * (rows + 8) * 2.0**-24
        # Below half of the bar in plain least squares, subjects will hardly agree.
        fleeting = max(least, bars[0] / 2 / rows) * unexplained + COLLINEAR
        lasting = max(least, bars[1] / 2 / rows) * unexplained + COLLINEAR
        given[target], best = -1, 0.0
        for at in range(len(fits) if unexplained > COLLINEAR else 0):
            floor = max(lasting if sources.lasting[at] else fleeting, best)
            slack = rounding * (1 + searches.sizes[target, at])  # the most that either can be off
            most = abs(fits[at]) + slack
            if most * most < floor * (left[at] - slack) or not searches.offered[target, at]:
                continue
            size = _apart(
                sources.table[sources.columns[at]], searches.weights[target], basis, apart
            )
            # Of two equal columns the first wins, whatever the rounding.
            gain = np.rint(1e12 * dot(apart, residual) ** 2 / size) / 1e12 if size else 0.0
            bar = bars[int(sources.lasting[at])]
            if gain > floor and _agreed(apart, residual, sources.bounds, sources.first_units, bar):
                given[target], best = sources.columns[at], gain


@inner_summing_kernel
def _apart(column: Floats, weights: Floats, basis: Floats, out: Floats) -> float:
    """Weigh a column and take the basis out. Give its squares, or 0 if the basis spans it."""
    for row in range(len(out)):
        out[row] = column[row] * weights[row]
    whole = dot(out, out)
    for direction in range(len(basis)):
        add(out, -dot(basis[direction], out), basis[direction])
    size = dot(out, out)
    return size if size > COLLINEAR * whole else 0.0


@inner_summing_kernel
def _agreed(source: Floats, target: Floats, bounds: Ints, first_units: Ints, bar: float) -> bool:
    total = squares = 0.0
    subject = 0
    for unit in range(len(bounds) - 1):
        score = 0.0
        for row in range(bounds[unit], bounds[unit + 1]):
            score += source[row] * target[row]
        if subject < len(first_units) and first_units[subject] == unit:
            score += source[bounds[-1] + subject] * target[bounds[-1] + subject]
            subject += 1
        total, squares = total + score, squares + score * score
    return total * total > bar * squares
