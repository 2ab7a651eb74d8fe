"""Fitting the links of one rule, and lining the fits of all rules up."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from metalica_grid.core.arrays import Arrays, Bools, Floats, Ints, joined
from metalica_grid.data.constraints import ends_at, position
from metalica_grid.data.series import Series
from metalica_grid.links.fit.association import predicts, together
from metalica_grid.links.fit.direct import direct
from metalica_grid.links.fit.matrix import Factors, ModelMatrix, model_matrix
from metalica_grid.links.fit.parents import drivers_of
from metalica_grid.links.fit.rivals import rivals
from metalica_grid.question.tasks import Reader, Wanted

_LEAST_RELIABLE = 0.25  # a source that is nearly all noise would get any slope at all


class Fits(NamedTuple):
    """All but the rivals have a row for each link. All are empty if no link could be fitted."""

    direct: Arrays  # given all else that could explain the link
    plain: Arrays  # given only time and covariates
    groups: Arrays  # [link, group]: the direct fit within each group, if groups are compared
    rivals: Arrays  # rows that pair a parent's link, `rival_of`, with that of a source like it


def fitted(
    series: Series,
    factors: Factors,
    loadings: Floats,
    parents: Ints,
    allowed: Bools,
    links: Ints,
    groups: int = 0,
    noise: Floats | None = None,
) -> Fits:
    """Fit some links of one rule, given as rows of (lag, source, target).

    The direct fits' `position` in the mask says which could be fitted. Rivals go by theirs too.
    """
    lag, (start, end) = links[0, 0], series.layer[links[0, 1:]]

    def matrix(*controlled: str, fed_back: bool = False) -> ModelMatrix | None:
        present = controlled if lag else (start, *controlled)
        return model_matrix(series, end, present, [start] if lag else [], fed_back=fed_back)

    if (alone := matrix()) is None:
        return _joined([])
    variables, found = len(parents), []
    loadings = loadings[: 0 if lag else factors.within.shape[2]]
    # Relative values of one sample are measured against each other, and so are correlated.
    closed = not lag and start == end and series.relative[links[0, 1]]
    shared = {
        "by_reference": 1 / ((series.layer == end).sum() - 1) if closed else 0.0,
        "given_factors": bool(factors.within.size + (0 if lag else factors.between.size)),
    }
    for layers, fed_back, rows in _by_matrix(series, links, parents):
        if (own := matrix(*layers, fed_back=fed_back) if layers or fed_back else alone) is None:
            continue
        sources, targets = links[rows, 1:].T.copy()
        columns = lag * variables + sources
        plain = predicts(own, columns, targets) if lag else together(alone, sources, targets)
        del plain["spread"]
        own = own.given(factors, series, end)
        fits, by_group = direct(own, columns, targets, parents, series.design.group, groups)
        _undo_noise(fits, by_group, 0.0 if noise is None else noise[sources])
        fits["position"] = position(lag, sources, targets, variables).astype(np.int32)
        fits["by_factors"] = sum((one[targets] * one[sources] for one in loadings), 0.0 * rows)
        fits |= {name: np.full(len(rows), value) for name, value in shared.items()}
        like = rivals(own, columns[fits["chosen"]], targets[fits["chosen"]], parents, allowed)
        found.append(Fits(fits, plain, by_group, like))
    return _joined(found)


def _undo_noise(fits: Arrays, by_group: Arrays, noise: Floats | float) -> None:
    """Divide slopes by the share of the source's variance that is no noise (Fuller 1987).

    Their errors grow alike. Levels are means of many samples, and are left alone.
    """
    with np.errstate(divide="ignore", invalid="ignore"):
        reliability = np.fmax(1 - np.nan_to_num(noise / fits.pop("spread")), _LEAST_RELIABLE)
    for name in ("slope", "error", "model_error", "within_slope", "within_error", "scale"):
        share = np.sqrt(reliability) if name == "scale" else reliability
        fits[name] /= share
        if name in by_group:
            by_group[name] /= share[:, None]


def allowed_links(allowed: Bools) -> tuple[Arrays, Ints]:
    """List every allowed link but own lags, and their positions in the mask."""
    flat = np.flatnonzero(allowed & ~np.eye(size := allowed.shape[1], dtype=bool)).astype(np.int32)
    return ends_at(flat, size), flat


def lined_up(
    allowed: Bools, blocks: Sequence[Reader], wanted: Wanted
) -> tuple[Arrays, Fits, list[Ints]]:
    """Give each allowed link the `wanted` figures of its fits. Also give each block's rows.

    One block is read at a time, since all of them twice over may not fit in memory.
    """
    (links, flat), fits = allowed_links(allowed), Fits({}, {}, {}, {})
    pairs, places = list[Arrays](), list[Ints]()
    for read in blocks:
        block = Fits(**read(lambda part, name: name == "position" or wanted(part, name)))
        places.append(
            rows := np.searchsorted(flat, block.direct.pop("position", flat[:0])).astype(np.int32)
        )
        pairs.append(block.rivals)
        for whole, own in zip(fits[:3], block[:3], strict=True):
            for name, values in own.items():
                if name not in whole:
                    blank = np.nan if values.dtype.kind == "f" else 0
                    whole[name] = np.full((len(flat), *values.shape[1:]), blank, values.dtype)
                whole[name][rows] = values
    for name, values in joined(pairs).items():
        fits.rivals[name] = values if name == "rival_fit" else np.searchsorted(flat, values)
    return links, fits, places


def _joined(blocks: Sequence[Fits]) -> Fits:
    return Fits._make(joined(block[part] for block in blocks) for part in range(len(Fits._fields)))


def _by_matrix(
    series: Series, links: Ints, parents: Ints
) -> Iterator[tuple[list[str], bool, Ints]]:
    """Group a rule's links by the other layers that they need, and by whether they are fed back.

    Where a parent was not measured, the source would take the credit for it.
    """
    (lag, sources, targets), variables = links.T, len(parents)
    others = [layer for layer in series.layers if layer != series.layer[sources[0]]]
    at_once = [np.isin(parents, np.flatnonzero(series.layer == one)).any(axis=1) for one in others]
    needs = 2 ** np.arange(1, len(others) + 1) @ np.array(at_once, int).reshape(-1, variables)
    code = needs[targets]
    if lag[0]:
        drives = np.zeros((variables, variables), dtype=bool)
        for source in np.unique(sources):
            drives[source, drivers_of(source, parents)] = True
        code += drives[sources, targets]
    for one in np.flatnonzero(np.bincount(code)):
        layers = [layer for at, layer in enumerate(others, start=1) if one >> at & 1]
        yield layers, bool(one & 1), np.flatnonzero(code == one)
