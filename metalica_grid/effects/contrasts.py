"""How far features move in an event's windows, against the course that they would have taken."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from metalica_grid.core.arrays import Arrays, Bools, Floats, Ints
from metalica_grid.data.design import is_during
from metalica_grid.data.series import Series
from metalica_grid.data.stretches import FEWEST_SUBJECTS
from metalica_grid.data.trends import subject_means
from metalica_grid.stats.clustered import effective_units, scores_of_mean

_WASHED_OUT = 4 / 3  # the phase from which a visit can be a baseline again
_FEWEST_CONTROLS = _FEWEST_PLACEBOS = 2


class Exposure(NamedTuple):
    """One window of one subject, as rows of a layer's visits."""

    before: Ints
    during: Ints
    controls_before: Bools  # the same times in the subjects that were spared
    controls_during: Bools


class Contrasts:
    """Sets one event's windows against the visits before them, in one layer.

    Subjects that were spared at the time give the change to expect, as in difference in
    differences (Callaway and Sant'Anna 2021). Without any, it is the subject's own drift.
    """

    def __init__(self, series: Series, layer: str, event: str) -> None:
        rows, phase = series.has(layer), series.phases(layer)
        self._subject, self._time = series.subject[rows], series.time[rows]
        self._acting = (phase >= 0) & (phase <= _WASHED_OUT)
        self.exposures = list(self._find(series, event, phase, series.step_of(layer)))

    def _find(self, series: Series, event: str, phase: Floats, step: float) -> Iterator[Exposure]:
        subject, time, at = self._subject, self._time, list(series.events).index(event)
        acting = np.delete(self._acting, at, axis=1) @ 2 ** np.arange(phase.shape[1] - 1)
        others = np.unique(acting, return_inverse=True)[1]
        windows = series.events[event]
        # A first visit is the baseline, even if the window starts on its day.
        first = np.diff(subject, prepend=-1) != 0
        for who, start, end in zip(*windows, strict=True):
            following = windows.start[(windows.subject == who) & (windows.start > start)]
            own = (subject == who) & (time < following.min(initial=np.inf))
            baseline = first & (time == start)
            during = own & (time >= start) & is_during(phase[:, at]) & ~baseline
            free = ~self._acting[:, at] | (own & baseline)
            before = free & ((time < start) | baseline)
            # Only visits under the same other events are compared: the most that have a baseline.
            usable = during & np.isin(others, others[own & before])
            if not usable.any():
                continue
            alike = others == np.bincount(others[usable]).argmax()
            spared, earlier = alike & free, alike & before
            earlier &= time >= time[own & earlier][-1] - max(end - start, 2 * step) - step / 2
            later = spared & (time >= start) & ~baseline & (time <= max(end, time[during][-1]))
            controls = np.isin(subject, np.intersect1d(subject[earlier], subject[later])) & ~own
            controls &= len(set(subject[controls])) >= _FEWEST_CONTROLS
            rows = np.flatnonzero(own & earlier), np.flatnonzero(during & alike)
            yield Exposure(*rows, earlier & controls, later & controls)

    def of(self, values: Floats) -> Arrays:
        """Give `[reading, feature]` arrays: as the values are, and then less the subjects' drift.

        A course need not be straight, so neither reading is right by itself.
        """
        subjects, count = self._subject.max() + 1, len(self.exposures)
        exposed = np.array([self._subject[one.during[0]] for one in self.exposures])
        changes = np.empty((2, count, values.shape[1]))
        scores, weights = np.zeros((2, subjects, values.shape[1])), np.zeros(subjects)
        for at, one in enumerate(self.exposures):
            changes[:, at] = values[one.during].mean(axis=0) - values[one.before].mean(axis=0)
            if one.controls_during.any():
                who = np.unique(self._subject[one.controls_during])
                before, during = (subject_means(values[k], self._subject[k])[who] for k in one[2:])
                changes[:, at] -= (during - before).mean(axis=0)
                scores[:, who] -= scores_of_mean(during - before, len(who)) / count
                weights[who] -= 1 / len(who)
            else:
                changes[1, at] -= self._drift(values, one)
        slope, n_exposed = changes.mean(axis=1), len(set(exposed))
        spread = scores_of_mean(changes, n_exposed, axis=1)
        np.add.at(scores.swapaxes(0, 1), exposed, spread.swapaxes(0, 1))
        squares = np.bincount(exposed, minlength=subjects) ** 2 + weights**2
        error = np.linalg.norm(scores, axis=1)
        freedom = effective_units(squares.sum(), squares @ squares) - 1  # were all equally noisy
        if n_exposed < FEWEST_SUBJECTS:  # they are set against their own quiet times
            error, freedom = self._placebo_error(values, np.sqrt(squares.sum()) / count)
        figures = {"slope": slope, "error": error, "freedom": freedom, "subjects": n_exposed}
        return {name: np.broadcast_to(own, slope.shape) for name, own in figures.items()}

    def _quiet(self, one: Exposure) -> Ints:
        own = self._subject == self._subject[one.during[0]]
        return np.flatnonzero(own & ~self._acting.any(axis=1))

    def _drift(self, values: Floats, one: Exposure) -> Floats | float:
        """The median slope between quiet visits half a series apart. It is never extrapolated."""
        quiet, time = self._quiet(one), self._time
        early, late = quiet[: len(quiet) // 2], quiet[len(quiet) - len(quiet) // 2 :]
        gaps, span = time[late] - time[early], time[one.during].mean() - time[one.before].mean()
        if not len(gaps) or np.median(gaps) < span:
            return 0.0
        return np.asarray(span * np.median((values[late] - values[early]) / gaps[:, None], axis=0))

    def _placebo_error(self, values: Floats, scale: float) -> tuple[Floats, float]:
        """Slide each window over its subject's quiet times, and see how far features move there.

        One that is too long for that is shortened, which errs on the side of a larger error.
        """
        placebos, freedom = [], 0.0
        for one in {self._subject[one.during[0]]: one for one in self.exposures}.values():
            quiet, sizes = self._quiet(one), np.array([len(one.before), len(one.during)])
            runs = np.split(quiet, np.flatnonzero(np.diff(quiet) > 1) + 1)
            fitting = min(max(map(len, runs)) / 2 / sizes.sum(), 1)
            sizes = np.ceil(sizes * fitting).clip(1).astype(int)
            for run in (own for own in runs if len(own) >= sizes.sum()):
                moved = sliding_window_view(values[run], sizes.sum(), axis=0)
                before, during = np.split(moved, sizes[:1], axis=-1)
                placebos.append(during.mean(axis=-1) - before.mean(axis=-1))
                freedom += len(run) / sizes.sum()
        if freedom < _FEWEST_PLACEBOS:
            return np.full(values.shape[1], np.nan), np.nan
        return scale * np.sqrt((np.vstack(placebos) ** 2).mean(axis=0)), freedom
