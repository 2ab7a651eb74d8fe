"""Fitting a process to each variable, and reading the processes for new subjects."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from metalica_grid.core.arrays import Bools, Floats, Ints, patterns
from metalica_grid.forecast.cases import Cases, Outline
from metalica_grid.forecast.process import InputRows, Process, fitted, subjects_alike
from metalica_grid.forecast.scales import (
    Scales,
    chosen_scales,
    expected,
    interval,
    modelled,
    presence,
)

# Features of a layer. Few can afford twice the rows each, and many share processes.
_FEW, _MANY = 8, 40
_TUNED_ROWS = 500
_KINDS = 5  # of such features, by each of two shares of their variance
_WILDEST = 4  # standard deviations. A sample that lies further off says no more of its subject.
_UNKNOWN = 1e9  # the variance of a value that was not measured


class Trained(NamedTuple):
    outline: Outline
    scales: Scales
    columns: Sequence[Ints]  # of each process. Those of the species and their total come first.
    processes: Sequence[Process]
    tried: Floats  # (condition, setting): the distinct things that subjects were given
    largest: float  # root of any species' amount

    @property
    def of_species(self) -> Bools:
        member = self.outline.variables["member"]
        return np.append(member, member.any())


class Latent(NamedTuple):
    """All on the modelled scale."""

    inputs: Floats  # (row, input), with the species' predicted amounts last
    mean: Floats  # (row, column)
    doubt: Floats  # the variance of that mean
    scatter: Floats  # the variance of one subject's measurement around it


def trained(outline: Outline, cases: Cases, floors: Floats) -> Trained:
    """What a community makes is fitted given its species' predicted amounts too."""
    scales = chosen_scales(outline, cases, floors)
    values = modelled(outline, scales, cases, floors)
    amounts = np.nan_to_num(values[:, :-1][:, outline.variables["member"]] * values[:, -1:])
    model = Trained(
        outline, scales, [], [], np.unique(cases.given, axis=0), amounts.max(initial=1e-12)
    )
    time = cases.time / (np.ptp(outline.times) or 1.0)
    for stage in (model.of_species, ~model.of_species):
        rows = InputRows(
            latent(model, cases, cases.subject, cases.time).inputs, cases.subject, time
        )
        varying = np.ptp(rows.inputs, axis=0) > 0
        rows = rows._replace(
            inputs=rows.inputs[:, varying] if varying.any() else rows.inputs[:, :1]
        )
        varying[0] |= not varying.any()
        for own, known, table, most in _shared(outline, rows, values, stage):
            process = _widened(fitted(rows.take(known), table, most), varying)
            model = model._replace(
                columns=[*model.columns, own], processes=[*model.processes, process]
            )
    return model


def _widened(process: Process, varying: Bools) -> Process:
    """An input that never varied has no relevance."""
    relevance, points = (
        np.zeros(len(varying)),
        np.zeros((len(process.points), len(varying)), process.points.dtype),
    )
    relevance[varying], points[:, varying] = process.relevance, process.points
    return process._replace(relevance=relevance, points=points)


def _shared(
    outline: Outline, rows: InputRows, values: Floats, stage: Bools
) -> Iterator[tuple[Ints, Ints, Floats, int]]:
    """Give each process its columns, rows and values, and how many rows may choose its kernel."""
    layer = np.append(outline.variables["layer"], "")
    for name in dict.fromkeys(layer[stage]):
        columns = np.flatnonzero(stage & (layer == name) & np.isfinite(values).any(axis=0))
        alike: Ints = np.arange(len(columns))
        if len(columns) > _MANY and not outline.variables["member"].iloc[columns].any():
            sampled = np.isfinite(values[:, columns]).any(axis=1)
            table = pd.DataFrame(values[np.ix_(sampled, columns)])
            values = values.copy()
            values[np.ix_(sampled, columns)] = table = table.fillna(table.mean())
            alike = _kinds(table, rows.take(np.flatnonzero(sampled)))
        for own in (columns[alike == one] for one in np.unique(alike)):
            known = np.flatnonzero(np.isfinite(values[:, own[0]]))
            yield own, known, values[np.ix_(known, own)], _TUNED_ROWS * (1 + (len(columns) <= _FEW))


def _kinds(table: pd.DataFrame, rows: InputRows) -> Ints:
    """Sort features by how much the inputs explain of them, and the subjects of the rest."""
    inputs = np.column_stack([rows.inputs, np.ones(len(table))])
    left = table - inputs @ np.linalg.lstsq(inputs, table)[0]
    shares = (
        1 - left.var() / table.var(),
        left.groupby(rows.subject).transform("mean").var() / left.var(),
    )
    # Finer where the inputs explain little, so that the few which respond are not smoothed away.
    first, second = (
        np.nan_to_num([np.sqrt(shares[0].clip(0)), shares[1]]).clip(0, 0.999) * _KINDS // 1
    )
    return np.asarray(_KINDS * first + second, dtype=int)


def latent(model: Trained, cases: Cases, subject: Ints, time: Floats) -> Latent:
    """Read the processes for a subject of which nothing is known but what it was given."""
    outline, present = model.outline, presence(model.outline, cases.given)[subject]
    member, inputs = (
        np.append(outline.variables["member"], False),
        outline.inputs(cases, subject, time),
    )
    found = Latent(
        np.hstack([inputs, np.zeros((len(inputs), member.sum()))]),
        *(np.where(present, np.nan, 0) for _ in range(3)),
    )
    for stage in (model.of_species, ~model.of_species):
        for own, process in zip(model.columns, model.processes, strict=True):
            if stage[own[0]]:
                inputs = found.inputs[rows := np.flatnonzero(present[:, own[0]])]
                (mean, sure), cells = process.at(inputs), np.ix_(rows, own)
                doubt = (process.prior(inputs, inputs) - np.vecdot(sure, sure)).clip(0)
                found.mean[cells] = process.centre + process.spread * mean
                found.doubt[cells] = np.outer(doubt, process.spread**2)
                found.scatter[cells] = process.sizes[2:5].sum() * process.spread**2
        if member.any():
            roots = np.nan_to_num(found.mean[:, member]).clip(0)
            roots /= np.linalg.norm(roots, axis=1, keepdims=True).clip(1e-12)
            found.inputs[:, -member.sum() :] = (
                2 * roots * np.nan_to_num(found.mean[:, -1:]) / model.largest
            )
    return found


def given_history(model: Trained, cases: Cases, subject: Ints, time: Floats) -> Latent:
    """Carry each subject's deviations so far on to its sorted `subject` and `time` rows."""
    found, values = (
        latent(model, cases, subject, time),
        modelled(model.outline, model.scales, cases),
    )
    if not (known := np.asarray(np.isfinite(values).any(axis=1))).any():
        return found
    past, span = cases.at(known), np.ptp(model.outline.times) or 1.0
    _, usual, *variances = latent(model, cases, past.subject, past.time)
    wildest = _WILDEST * np.sqrt(sum(variances))
    left = (values[known] - usual).clip(-wildest, wildest)
    for visits in subjects_alike(past.subject):
        rows = np.flatnonzero(np.isin(subject, whose := past.subject[visits[:, 0]]))
        at, when = np.searchsorted(whose, subject[rows]), past.time[visits] / span
        for columns, process in zip(model.columns, model.processes, strict=True):
            near = process.own(time[rows, None] / span, when[at])[:, 0]
            for seen, alike in patterns(np.isfinite(left[np.ix_(visits.ravel(), columns)])):
                seen, own = seen.reshape(visits.shape), columns[alike]
                noise = np.where(seen, process.sizes[4], _UNKNOWN)[..., None] * np.eye(
                    visits.shape[1]
                )
                pull = (
                    np.matvec(np.linalg.inv(process.own(when, when) + noise)[at], near) * seen[at]
                )
                found.mean[np.ix_(rows, own)] += np.vecmat(
                    pull, np.nan_to_num(left[:, own])[visits[at]]
                )
                explained = np.outer(np.vecdot(pull, near), process.spread[alike] ** 2)
                found.scatter[np.ix_(rows, own)] -= explained
    return found


def forecasts(model: Trained, cases: Cases, subject: Ints, time: Floats) -> Floats:
    """Give the mean, low and high of each `[row, variable]`, in the user's units."""
    _, mean, doubt, scatter = given_history(model, cases, subject, time)
    middle = expected(model.outline, model.scales, mean, doubt + scatter)
    low, high = interval(model.outline, model.scales, mean, doubt + scatter)
    return np.array([middle, np.minimum(low, middle), np.maximum(high, middle)])
