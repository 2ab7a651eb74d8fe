"""Forecasting subjects that the model has not seen, beside three simple baselines."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from metalica_grid.core.arrays import Arrays, Bools, Floats, Ints, patterns
from metalica_grid.forecast.cases import Cases, Outline
from metalica_grid.forecast.scales import LOG, Scales, chosen_scales, presence
from metalica_grid.forecast.training import forecasts, trained
from metalica_grid.stats.estimates import UPPER

BASELINES = {
    "usual": "the other subjects' mean at that time",
    "first": "the subject's first value, held",
    "ridge": "ridge regression on the same inputs and the first value",
}
_DRAWS = 400
_PENALTIES = np.logspace(-3, 4, 15)


def held_out(outline: Outline, cases: Cases, floors: Floats, held: Bools) -> Arrays:
    """Fit the others, and forecast the `held` subjects' later visits from their first."""
    rest, new = cases.of(~held), cases.of(held)
    model, later = trained(outline, rest, floors[~held[cases.subject]]), ~new.is_first
    mean, low, high = forecasts(model, new.at(~later), new.subject[later], new.time[later])
    judged = chosen_scales(outline, cases, floors)  # one scale for all folds; it fits nothing
    logged = judged.power[:-1] == LOG
    known, unknown = (
        _scored(outline, judged, own, floors[rows[cases.subject]])
        for own, rows in ((rest, ~held), (new, held))
    )
    measured = np.where(np.isnan(unknown), np.nan, new.values)[later]
    # A zero says only that the value lay under what its sample could show.
    seen = np.where(
        logged & (measured == 0), np.minimum(low, 2 * np.exp(unknown[later] * logged)), measured
    )
    guesses = {
        "model": np.where(
            logged, np.log(np.where(logged & (mean > 0), mean, judged.floor[:-1])), mean
        )
    }
    guesses |= {
        key: own[later] for key, own in _baselines(outline, rest, new, known, unknown).items()
    }
    return {
        "visit": np.flatnonzero(held[cases.subject])[later],
        "mean": mean,
        "low": low,
        "high": high,
        "measured": measured,
        "scored": unknown[later],
        "covered": (low <= seen) & (seen <= high),
        "logged": logged[None],
        **guesses,
    }


def _scored(outline: Outline, scales: Scales, cases: Cases, floors: Floats) -> Floats:
    """Give the values that skill is judged on: logs where the whole study's model uses those."""
    logged, floors = (
        scales.power[:-1] == LOG,
        np.where(np.isnan(floors), scales.floor[:-1], floors),
    )
    values = np.where(presence(outline, cases.given)[cases.subject, :-1], cases.values, np.nan)
    values[:, logged] = np.log(np.where(values == 0, floors, values)[:, logged])
    return values


def _baselines(outline: Outline, rest: Cases, new: Cases, known: Floats, unknown: Floats) -> Arrays:
    def first_of(cases: Cases, values: Floats) -> Floats:
        return np.asarray(values[np.searchsorted(cases.subject, cases.subject)])

    def inputs(cases: Cases) -> Floats:
        plain = outline.inputs(cases, cases.subject, cases.time)
        elapsed = (cases.time - outline.times.mean()) / (np.ptp(outline.times) or 1.0)
        return np.hstack([plain, plain * elapsed[:, None]])

    later, (old, asked) = ~rest.is_first, map(inputs, (rest, new))
    usual, ridge = np.full((2, *unknown.shape), np.nan)
    starts = first_of(rest, known), first_of(new, unknown)
    for rows, columns in patterns(np.isfinite(known) & later[:, None]):
        values = known[np.ix_(rows, columns)]
        slots = pd.DataFrame(values).groupby(np.round(rest.time[rows] / outline.step)).mean()
        usual[:, columns] = np.transpose(
            [np.interp(new.time / outline.step, slots.index, slots[k]) for k in slots]
        )
        centre = pd.DataFrame(starts[0][np.ix_(rows, columns)]).mean().to_numpy()
        before, now = (
            np.nan_to_num(own[:, columns] - centre) for own in (starts[0][rows], starts[1])
        )
        ridge[:, columns] = _ridge(old[rows], values, before, asked, now)
    return {
        "usual": usual,
        "first": np.where(np.isnan(starts[1]), usual, starts[1]),
        "ridge": ridge,
    }


def _ridge(
    inputs: Floats, values: Floats, first: Floats, asked: Floats, asked_first: Floats
) -> Floats:
    """Generalised cross-validation chooses each target's penalty."""
    sizes = np.vecdot(first.T, first.T)
    slope = np.vecdot(first.T, (values - values.mean(axis=0)).T) / np.where(
        sizes > 1e-18, sizes, np.inf
    )
    values, centre = values - slope * first, inputs.mean(axis=0)
    left, size, right = np.linalg.svd(inputs - centre, full_matrices=False)
    along, kept = left.T @ (values - values.mean(axis=0)), size**2 / (size**2 + _PENALTIES[:, None])
    errors = len(values) * values.var(axis=0) - (2 * kept - kept**2) @ along**2
    penalty = _PENALTIES[
        (errors / (len(values) - 1 - kept.sum(axis=1)).clip(1e-9)[:, None] ** 2).argmin(axis=0)
    ]
    slopes = right.T @ (along * size[:, None] / (size[:, None] ** 2 + penalty))
    return np.asarray(values.mean(axis=0) + (asked - centre) @ slopes + slope * asked_first)


def skill_table(outline: Outline, cluster: Ints, found: Arrays) -> pd.DataFrame:
    """Skill is the share of the variance that is forecast. Intervals resample the clusters.

    `cluster` is that of each visit, and `found` joins the folds.
    """
    names, truth = ["model", *BASELINES], found["scored"]
    known = np.all([np.isfinite(own) for own in (truth, *(found[key] for key in names))], axis=0)
    cluster = np.unique(cluster[found["visit"]], return_inverse=True)[1]
    count = cluster.max(initial=0) + 1
    draws = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), _DRAWS)
    draws = np.vstack([np.ones(count), draws])

    def total(values: Floats) -> Floats:
        return np.asarray(
            draws @ pd.DataFrame(np.where(known, values, 0)).groupby(cluster).sum().to_numpy()
        )

    with np.errstate(divide="ignore", invalid="ignore"):
        visits, truth = (
            total(known * 1.0),
            truth - pd.DataFrame(np.where(known, truth, np.nan)).mean().to_numpy(),
        )
        spread = total(truth**2) - total(truth) ** 2 / visits
        spread = np.where(spread > 0, spread, np.nan)
        skill = {key: 1 - total((found[key] - found["scored"]) ** 2) / spread for key in names}
        table = pd.DataFrame(
            {"target": outline.variables["name"], "layer": outline.variables["layer"]}
        )
        for key, own in skill.items():
            name, (low, high) = "skill" if key == "model" else key, _ends(own)
            table = table.assign(**{name: own[0], f"{name}_low": low, f"{name}_high": high})
        ahead = np.all([_ends(skill["model"] - skill[key])[0] > 0 for key in BASELINES], axis=0)
        behind = np.any([_ends(skill["model"] - skill[key])[1] < 0 for key in BASELINES], axis=0)
        table.insert(
            5, "against_baselines", np.select([ahead, behind], ["better", "worse"], "no better")
        )
        pairs = (pd.DataFrame(np.where(known, own, np.nan)) for own in (truth, found["model"]))
        table = table.assign(
            r=next(pairs).corrwith(next(pairs)), coverage=total(found["covered"])[0] / visits[0]
        )
    table = table.assign(
        scale=np.where(found["logged"].all(axis=0), "log", "linear"), visits=visits[0].astype(int)
    )
    return table.sort_values("skill", ascending=False, kind="stable").reset_index(drop=True)


def _ends(skill: Floats) -> Floats:
    return np.asarray(pd.DataFrame(skill[1:]).quantile([1 - UPPER, UPPER]))


def skill_in_words(table: pd.DataFrame) -> Sequence[str]:
    lines = []
    for layer, own in table.dropna(subset="skill").groupby("layer", sort=False):
        better, best = (
            (own["against_baselines"] == "better").sum(),
            own[[*BASELINES]].median().max(),
        )
        name = own["target"].iloc[0] if len(own) == 1 else f"the {layer}"
        verdict = "beat every simple baseline" + f" for {better:,} of {len(own):,}" * (len(own) > 1)
        if better <= (1 - UPPER) * len(own):  # as many would by chance
            verdict = "are not shown to beat the simple baselines"
        if worse := (own["against_baselines"] == "worse").sum():
            verdict += f", and lose to one for {worse:,}" if len(own) > 1 else ", and lose to one"
        ours, theirs = (f"{k:.0%}" if k > 0 else "none" for k in (own["skill"].median(), best))
        lines.append(
            f"Forecasts of {name} {verdict}. In unseen subjects, they typically explain {ours} of "
            f"the variance, and the best baseline {theirs}."
        )
    return lines
