"""Without controls: each window against the visits just before it.

Whatever else moves a subject then looks like an effect. Two such things can be seen in the data,
and each gives another reading: a drift, and the recovery from an earlier event.
"""

import warnings
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from metalica_grid.core.arrays import Bools, Floats, Ints
from metalica_grid.data.design import SETTLED
from metalica_grid.effects.conditions import Cause, Condition, Visits, patterns_of
from metalica_grid.effects.model import Model, less_covariates
from metalica_grid.effects.scale import Measured

_WASHED_OUT = 4 / 3  # the phase from which a visit counts as quiet again
_FEWEST_SHAMS = 2


class Episode(NamedTuple):
    """One window of one subject, as positions among the visits."""

    baseline: Ints
    during: Ints
    fading: list[Condition]  # earlier ones, from which the subject may be recovering
    undisturbed: Ints  # the baseline before those, if there is one
    leading: Ints  # the visits since those ended, up to the baseline


def episodes(visits: Visits, cause: Cause, condition: Condition) -> Iterator[Episode]:
    """A baseline is the later half of the time since anything changed, however long the window."""
    subject, time = visits.subject, visits.time
    state = patterns_of([one.on for one in visits.changing], len(time))
    begun = _run_starts((np.diff(state, prepend=-1) != 0) | (np.diff(subject, prepend=-1) != 0))

    def baseline(last: int, who: int) -> Ints:
        if last < 0 or subject[last] != who:
            return np.arange(0)
        steady = np.arange(begun[last], last + 1)
        return steady[(time[steady] >= time[steady[[0, -1]]].mean()) | (steady >= last - 1)]

    others = [one for one in _active(visits) if one.cause != cause.name]
    starts = {one: _run_starts(_opens(visits, one.on)) for one in others}
    spared = _run_starts(cause.spared)
    on, opens = np.flatnonzero(condition.on), _opens(visits, condition.on)
    for during in np.split(on, np.flatnonzero(opens[on])[1:]) if len(on) else ():
        first, who = during[0], subject[during[0]]
        if len(own := baseline(spared[first], who)):
            fading = [
                one
                for one in others
                if 0 <= one.phase[own[-1]] <= SETTLED and not one.on[during].all()
                if starts[one][own[-1]] >= 0
            ]
            earliest = min((starts[one][own[-1]] for one in fading), default=0)
            ended = not any(one.on[own[0]] for one in fading)
            leading = np.arange(begun[own[0]], own[0] if ended else 0)
            yield Episode(own, during, fading, baseline(earliest - 1, who), leading)


def followed_up(visits: Visits, found: list[Episode]) -> list[Episode]:
    """Go on after each window, until anything else begins."""
    ends = [
        np.diff(visits.subject, prepend=-1) != 0,
        *(_opens(visits, k.on) for k in _active(visits)),
    ]
    stops = np.append(np.flatnonzero(np.any(ends, axis=0)), len(visits.time))
    return [
        one._replace(during=np.arange(one.during[0], stops[stops > one.during[-1]][0]))
        for one in found
    ]


def _opens(visits: Visits, on: Bools) -> Bools:
    return np.asarray(on & ~(np.roll(on, 1) & (np.diff(visits.subject, prepend=-1) == 0)))


def _run_starts(marked: Bools) -> Ints:
    """Give the latest marked visit up to each, or -1."""
    return np.maximum.accumulate(np.where(marked, np.arange(len(marked)), -1))


def _active(visits: Visits) -> list[Condition]:
    return [one for one in visits.changing if not visits.control or one not in visits.control.terms]


def before_model(visits: Visits, condition: Condition, found: list[Episode]) -> Model:
    """Each episode has a level of its own. Other conditions that meet it are fitted beside it."""
    parts = [np.append(one.baseline, one.during) for one in found]
    rows, stratum = np.concatenate(parts), np.repeat(range(len(parts)), list(map(len, parts)))
    beside: dict[str, list[Floats]] = {}
    for other in (one for one in _active(visits) if one.cause != condition.cause):
        apart = np.array([other not in one.fading for one in found])[stratum]
        began = np.concatenate([np.maximum.accumulate(other.on[own]) for own in parts])
        terms = [other.amount[rows] * apart, (began & ~other.on[rows]) * apart]
        beside.setdefault(other.cause, []).extend(terms)
    tables = {name: np.column_stack(own) for name, own in beside.items()}
    tables |= {name: own[rows] for name, own in visits.covariates.items()}
    spans = [_spans(visits.time[own]) for one in found for own in (one.baseline, one.during)]
    tested, weight = condition.amount[rows, None], np.concatenate(spans)
    return Model(rows, tested, np.ones((1, 1)), tables, stratum, visits.cluster[rows], weight)


def _spans(time: Floats) -> Floats:
    """Weigh visits by the time that they stand for, so that days sampled twice count once."""
    spans = np.gradient(time) if len(time) > 1 else np.ones(1)
    return np.asarray(spans / spans.mean())


def _quiet(visits: Visits) -> Bools:
    acting = [(one.phase >= 0) & (one.phase <= _WASHED_OUT) for one in _active(visits)]
    return np.asarray(~np.any(acting, axis=0))


def drift(visits: Visits, found: list[Episode], values: Floats) -> Floats | None:
    """Give what each row of the model owes to its subject's drift, if any subject shows one.

    That is the median slope between quiet visits half a series apart. It is never extrapolated.
    """
    time, quiet, steady = visits.time, _quiet(visits), less_covariates(visits, values)
    parts, shown = [], False
    for one in found:
        own = np.flatnonzero(quiet & (visits.subject == visits.subject[one.during[0]]))
        early, late = own[: len(own) // 2], own[len(own) - len(own) // 2 :]
        gaps, slope = time[late] - time[early], np.zeros(values.shape[1])
        if len(gaps) and np.median(gaps) >= time[one.during].mean() - time[one.baseline].mean():
            slopes = (steady[late] - steady[early]) / gaps[:, None]
            slope, shown = _median(slopes), True
        parts.append(
            np.outer(time[np.append(one.baseline, one.during)] - time[one.during[0]], slope)
        )
    return np.vstack(parts) if shown else None


def recovery(visits: Visits, found: list[Episode], layer: Measured) -> Floats | None:
    """Give what each row of the model may owe to the recovery from an earlier event, if any.

    A recovery goes on at the pace that it had, and ends at the level from before that event. Where
    its pace could not be seen, it may be complete.
    """
    if not (disturbed := [one for one in found if len(one.undisturbed)]):
        return None
    time, values = visits.time, less_covariates(visits, layer.values)

    def change(table: Floats, pairs: list[tuple[Ints, Ints]]) -> Floats:
        return _mean(np.array([_mean(table[last]) - _mean(table[first]) for first, last in pairs]))

    left = np.nan_to_num(change(values, [(one.baseline, one.undisturbed) for one in disturbed]))
    pace = np.full(len(left), np.nan)
    if watched := [(one.leading, one.baseline) for one in disturbed if len(one.leading)]:
        pace = change(values, watched) / change(time[:, None], watched)
    seen = _mean(layer.seen[np.concatenate([one.baseline for one in disturbed])])
    hidden, parts = np.isnan(pace) | ((seen < 0.5) & (left > 0)), []
    for one in found:
        ahead = np.outer(time[one.during] - time[one.baseline].mean(), pace)
        owed = np.where(hidden, left, ahead.clip(left.clip(max=0), left.clip(0)))
        parts += [np.zeros((len(one.baseline), len(left))), owed * bool(len(one.undisturbed))]
    return np.vstack(parts)


def _mean(table: Floats) -> Floats:
    """Average the rows that are known."""
    known = np.isfinite(table)
    with np.errstate(invalid="ignore"):
        return np.asarray(np.where(known, table, 0).sum(axis=0) / known.sum(axis=0))


def _median(table: Floats) -> Floats:
    median = np.median(table, axis=0)
    if (gaps := np.isnan(median)).any():
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
            median[gaps] = np.nan_to_num(np.nanmedian(table[:, gaps], axis=0))
    return np.asarray(median)


def sham_error(visits: Visits, found: list[Episode], values: Floats) -> tuple[Floats, float]:
    """For one or two subjects: slide each window over the quiet times, and see what moves there.

    One that is too long for that is shortened, which errs on the side of a larger error.
    """
    who, quiet = np.array([visits.subject[one.during[0]] for one in found]), _quiet(visits)
    shams, freedom = [], 0.0
    for subject, one in dict(zip(who, found, strict=True)).items():
        own = np.flatnonzero(quiet & (visits.subject == subject))
        runs = np.split(own, np.flatnonzero(np.diff(own) > 1) + 1)
        sizes = np.array([len(one.baseline), len(one.during)])
        sizes = np.ceil(sizes * min(max(map(len, runs)) / 2 / sizes.sum(), 1)).clip(1).astype(int)
        for run in (run for run in runs if len(run) >= sizes.sum()):
            moved = sliding_window_view(values[run], sizes.sum(), axis=0)
            before, during = np.split(moved, sizes[:1], axis=-1)
            shams.append(during.mean(axis=-1) - before.mean(axis=-1))
            freedom += len(run) / sizes.sum()
    if freedom < _FEWEST_SHAMS:
        return np.full(values.shape[1], np.nan), np.nan
    scale = np.linalg.norm(np.bincount(who)) / len(who)
    return scale * np.sqrt(
        np.ma.masked_invalid(np.vstack(shams) ** 2).mean(0).filled(np.nan)
    ), freedom
