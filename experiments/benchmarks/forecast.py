"""Forecasts of unseen subjects against the published ones, and what_if and design in simulation."""

import resource
import time
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from copy import deepcopy
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from inputs import present
from measure import EXPERIMENTS, once, print_table
from sklearn.gaussian_process import GaussianProcessRegressor, kernels
from sklearn.linear_model import RidgeCV

import metalica_grid as mg
from metalica_grid.simulation import communities

FIBRES = ["AcGum", "ArGal", "Inulin", "Pectin", "Xylan"]
ACIDS = {
    "venturelli": ["Butyrate", "Acetate", "Lactate", "Succinate"],
    "connors": ["Butyrate", "Acetate", "Lactate"],
}
SEEDS = range(301, 311)
Row = tuple[str, object, object, bool]  # what, the goal, what was found, and whether that meets it
Tables = tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]  # the sheet, taxa and metabolites


def tables_of(data: Path, name: str) -> Tables:
    folder = data.parent / "bench" / name
    sheet, taxa, made = (
        pd.read_table(folder / f"{k}.tsv", index_col=0) for k in ("samples", "taxa", "metabolites")
    )
    if name == "venturelli":
        sheet["fold"] = sheet["subject"].map(
            pd.read_table(folder / "folds20.tsv", index_col=0)["trial1"]
        )
    return sheet, taxa.reindex(sheet.index), made.reindex(sheet.index)


def fitted(tables: Tables, rows: Any) -> mg.Forecaster:
    sheet, taxa, made = (one[rows] for one in tables)
    samples = {"file": sheet, "subject": "subject", "time": "day"}
    samples["treatments"] = dict.fromkeys(sheet.columns.intersection(FIBRES), 0)
    layers = {
        "taxa": {"file": taxa.dropna(how="all"), "values": "absolute", "inoculum": True},
        "metabolites": {"file": made, "values": "absolute", "keep": list(made)},
    }
    return mg.fit({"samples": samples, "layers": layers})


def start_of(tables: Tables, rows: Any) -> pd.DataFrame:
    sheet, taxa, _ = tables
    first = taxa.join(sheet.filter(FIBRES))[rows & (sheet["day"] == 0)]
    return first.set_axis(sheet.loc[first.index, "subject"].to_numpy())


def forecast(tables: Tables, split: tuple[str, str]) -> pd.DataFrame:
    """Fit the rows that one query finds, and set forecasts of the other's beside their values."""
    sheet, taxa, made = tables
    trained, asked = (sheet.eval(one) for one in split)
    start, later = start_of(tables, asked), asked & (sheet["day"] > 0)
    with warnings.catch_warnings(action="ignore", category=mg.OutsideDataWarning):
        found = fitted(tables, trained).predict(start, sheet["day"][later].unique())
    put_in = start[list(taxa)].loc[sheet["subject"][later]].to_numpy() > 0
    true = (
        taxa[later]
        .where(put_in)
        .join(made)
        .set_index([sheet[k][later] for k in ("subject", "day")])
    )
    true = (
        true.rename_axis(["subject", "time"], axis=0)
        .rename_axis(columns="variable")
        .stack()
        .dropna()
    )
    return found.to_dataframe().reset_index().merge(true.rename("measured").reset_index())


def correlations(found: pd.DataFrame) -> pd.Series:
    return found.groupby("variable")[["mean", "measured"]].corr().xs("mean", level=1)["measured"]


def covering(name: str, found: pd.DataFrame) -> Row:
    share = found["measured"].clip(lower=0).between(found["low"], found["high"]).mean()
    return f"{name}: intervals that cover", "90% to 98%", f"{share:.1%}", 0.9 <= share <= 0.98


def reaching(what: str, figure: float, goal: float) -> Row:
    return what, f"{goal:.2f}", f"{figure:.3f}", round(figure, 2) >= goal


def designed(data: Path, run: Callable[..., Any]) -> Iterator[Row]:
    folds = [(f"fold != {k}", f"fold == {k}") for k in range(20)]
    tables = tables_of(data, "venturelli")
    r = correlations(found := pd.concat(run(partial(forecast, tables), folds)))
    yield reaching("venturelli: species", r[list(tables[1])].median(), 0.66)
    yield reaching("venturelli: acids", r[ACIDS["venturelli"]].mean(), 0.91)
    yield covering("venturelli", found)
    tables = tables_of(data, "connors")
    splits = [("cycle < 3", "cycle == 3"), ("cycle < 2", "1 < cycle < 4")]
    third, later, *parts = run(
        partial(forecast, tables), splits + [(f"cycle < 4 and {a}", b) for a, b in folds]
    )
    r = correlations(found := pd.concat(parts))
    for acid, goal in zip(ACIDS["connors"], (0.87, 0.70, 0.88), strict=True):
        yield reaching(f"connors: {acid.lower()}", r[acid], goal)
    yield reaching("connors: species", r[list(tables[1])].median(), 0.69)
    yield covering("connors", found)
    yield reaching(
        "connors, cycle 3 from the earlier ones: species",
        correlations(third)[list(tables[1])].median(),
        0.5,
    )
    yield covering("connors, cycle 3", third)
    yield top_tenth(tables, later)
    yield real_pairs(tables)


def top_tenth(tables: Tables, later: pd.DataFrame) -> Row:
    sheet, taxa, made = tables
    start = start_of(tables, sheet["cycle"] >= 0)
    inputs = (start[list(taxa)] > 0).join(start[FIBRES])
    rows = (sheet["cycle"] < 2) & (sheet["day"] == 3) & made["Butyrate"].notna()
    ridge = RidgeCV(np.logspace(-2, 3, 11)).fit(
        inputs.loc[sheet["subject"][rows]], made["Butyrate"][rows]
    )
    last = later.query("variable == 'Butyrate' and time == 3")
    last = last.assign(ridge=ridge.predict(inputs.loc[last["subject"]]))
    ours, theirs = (
        last.nlargest(len(last) // 10, key)["measured"].mean() for key in ("mean", "ridge")
    )
    return (
        "connors: butyrate of the top tenth, in mM",
        f"{theirs:.1f} (ridge)",
        f"{ours:.1f}",
        ours >= theirs,
    )


def real_pairs(tables: Tables) -> Row:
    """Hold out the wells that differ from another by one species, on the same fibres."""
    sheet, taxa, made = tables
    start = start_of(tables, sheet["set"] == "main")
    members, medium = (start[list(taxa)] > 0).astype(int), start.groupby(FIBRES).ngroup().to_numpy()
    apart = members.to_numpy() @ (1 - members.to_numpy()).T
    pairs = np.argwhere((apart == 1) & (apart.T == 0) & (medium[:, None] == medium))
    model = fitted(tables, ~sheet["subject"].isin(start.index[pairs.ravel()]))
    true, right = taxa.join(made).set_index([sheet["subject"], sheet["day"]]), []
    for more, fewer in start.index.to_numpy()[pairs]:
        dropped = (members.loc[more] - members.loc[fewer]).idxmax()
        with warnings.catch_warnings(action="ignore", category=mg.OutsideDataWarning):
            found = model.what_if(start.loc[[more]], drop=dropped, times=true.loc[more].index[1:])
        change = (
            (true.loc[fewer] - true.loc[more]).rename_axis(index="time", columns="variable").stack()
        )
        found = (
            found.to_dataframe().reset_index().merge(change.rename("true").dropna().reset_index())
        )
        sure = found.query("low * high > 0 and variable != @dropped and true != 0")
        right += list(sure["difference"] * sure["true"] > 0)
    figure = f"{sum(right)} of {len(right)} ({np.mean(right):.0%})"
    return (
        f"connors: sure differences with the measured sign, in {len(pairs)} held-out pairs",
        "",
        figure,
        True,
    )


def mouse(data: Path, held: str) -> pd.DataFrame:
    folder = data.parent / "bench/mice"
    sheet = pd.read_table(folder / "metadata.tsv", index_col=0, dtype={"subject": str})
    sheet = sheet[sheet["subject"].isin([*"2345"]) & (sheet["time"] >= 1)]
    counts, load = (pd.read_table(folder / f"{k}.tsv", index_col=0) for k in ("counts", "qpcr"))
    shares = (counts / counts.sum()).T.reindex(sheet.sort_values("time").index).dropna()
    # MDSINE2's taxa: at 1e-4 or more for seven times in a row from day 5, in two mice.
    runs = (
        (shares[sheet["time"].loc[shares.index] >= 5] >= 1e-4)
        .groupby(sheet["subject"])
        .rolling(7)
        .sum()
    )
    taxa = list(shares.columns[(runs.groupby(level=0).max() == 7).sum() >= 2])
    true = shares.mul(np.exp(np.log(load).mean(axis=1)), axis=0).dropna()[taxa]
    true = true.set_axis(pd.MultiIndex.from_frame(sheet.loc[true.index])).sort_index()
    study = mg.load_study(EXPERIMENTS / "mice.toml", data.parent / "bench")
    study.samples.exclude["subject"].extend([held, "1"])
    study.tables["taxa"].keep.extend(taxa)
    own = true.loc[held]
    found = (
        mg.fit(study)
        .predict(own[:1].reset_index(), own.index[1:])
        .sel(variable=taxa)
        .isel(subject=0)
    )
    mean, low, high = (found[key].values for key in ("mean", "low", "high"))
    own, others = own[1:], true.drop(held)
    errors = {}
    # The published measure adds 1,000 and skips zeros. With them, all under 100,000 count as that.
    for end, logs, where in (
        ("", lambda k: np.log10(k + 1e3), 0),
        ("_zeros", lambda k: np.log10(np.maximum(k, 1e5)), -1),
    ):
        usual = logs(others).where(others > where).groupby("time").mean().reindex(own.index)
        for key, one in (("ours", logs(mean)), ("others", usual)):
            errors[key + end] = ((logs(own) - one) ** 2).where(own > where).mean() ** 0.5
    return pd.DataFrame(errors).assign(
        inside=((own >= low) & (own <= high) & (own > 0)).sum(), seen=(own > 0).sum()
    )


def mice(data: Path, run: Callable[..., Any]) -> Iterator[Row]:
    found = pd.concat(run(partial(mouse, data), "2345"))
    error, share = found.median(), found["inside"].sum() / found["seen"].sum()
    figure = f"{error['ours']:.3f} (the other mice {error['others']:.3f})"
    yield f"mice: RMSE of {len(found) // 4} taxa, where not 0", "0.50", figure, error["ours"] <= 0.5
    yield (
        "mice: RMSE with zeros",
        "",
        f"{error['ours_zeros']:.3f} (the other mice {error['others_zeros']:.3f})",
        True,
    )
    yield (
        "mice: intervals that cover, where not 0",
        "90% to 98%",
        f"{share:.1%}",
        0.9 <= share <= 0.98,
    )


def simulated(seed: int) -> list[float]:
    """Give design's share of the best, and what_if's coverage and right, void and wrong claims."""
    sizes = {"taxa": 12, "metabolites": 8, "chains": 8, "hidden": 0}
    cohort = mg.simulate(design="communities", subjects=100, visits=4, seed=seed, **sizes)
    model, (species, made) = mg.fit(cohort.study()), map(list, cohort.layers.values())
    rng = np.random.default_rng(seed)  # repeat the simulation's draws, up to the species' rates
    planted = communities.planted_routes(rng, **sizes, effect=0.6)
    rng.random((100, len(species))), rng.integers(len(species), size=100)

    def grown(members: Any) -> Any:
        amounts = communities.grown_in(deepcopy(rng), members > 0, *planted, luck=0)
        return np.hstack([own[:, -1] for own in amounts])

    every = np.array([one for one in product((0, 1), repeat=len(species)) if 3 <= sum(one) <= 5])
    chosen = model.design(made[0], size=(3, 5), count=1)[species].to_numpy()
    reached = grown(chosen)[0, len(species)] / grown(every)[:, len(species)].max()
    start, right = np.random.default_rng([seed, 1]).random((10, len(species))) < 0.5, []
    inside = []
    for at, name in enumerate(species):
        before = pd.DataFrame(start | (np.arange(len(species)) == at), columns=species) * 1
        found = model.what_if(before, drop=name, times=2).sel(variable=species + made).isel(time=0)
        true = grown(before.assign(**{name: 0}).to_numpy()) - grown(before.to_numpy())
        sure = (found["low"] * found["high"] > 0).values & (np.arange(true.shape[1]) != at)
        right += list(np.sign(true.round(3) * found["difference"].values)[sure])
        inside += [
            ((found["low"] - 1e-3 <= true) & (true <= found["high"] + 1e-3)).values[
                found["high"] > found["low"]
            ]
        ]
    return [reached, np.concatenate(inside).mean(), *(right.count(sign) for sign in (1, 0, -1))]


def speeds(data: Path) -> Iterator[Row]:
    sheet, taxa, made = tables = tables_of(data, "venturelli")
    ours, _ = once(partial(fitted, tables, sheet["day"] >= 0))
    later = sheet["day"] > 0
    members = start_of(tables, later | True).loc[sheet["subject"][later]].to_numpy() > 0
    inputs, theirs = np.column_stack([members, sheet["day"][later]]), 0.0
    for _, values in taxa[later].where(members).join(made).iloc[:, ::4].items():
        kernel = kernels.ConstantKernel() * kernels.Matern(np.full(inputs.shape[1], 3.0), nu=1.5)
        peer = GaussianProcessRegressor(
            kernel + kernels.DotProduct() + kernels.WhiteKernel(), normalize_y=True
        )
        theirs += once(partial(peer.fit, inputs[values.notna()], values.dropna()))[0]
    ratio = theirs / 8 * 29 / ours
    yield (
        "venturelli: fitting, against scikit-learn on every fourth target",
        "5 times",
        f"{ratio:.0f} times",
        ratio >= 5,
    )
    sheet, taxa, _ = tables = tables_of(data, "connors")
    model, rng = fitted(tables, sheet["day"] >= 0), np.random.default_rng(1)
    start = pd.DataFrame(rng.random((100_000, taxa.shape[1])) < 0.5, columns=taxa.columns) * 1
    began = time.perf_counter()
    model.predict(start.assign(Inulin=1.0))
    taken = time.perf_counter() - began
    yield "connors: 100,000 communities at three times", "60 s", f"{taken:.0f} s", taken < 60
    with ProcessPoolExecutor(1) as pool:
        taken, peak = pool.submit(ten_times, tables).result()
    yield "connors, ten times over: fitting", "4 GB", f"{peak:.1f} GB, {taken:.0f} s", peak < 4


def ten_times(tables: Tables) -> tuple[float, float]:
    sheet, *layers = (
        pd.concat(one.rename(index=f"{k}.{{}}".format) for k in range(10)) for one in tables
    )
    sheet["subject"] = sheet.index.str[:2] + sheet["subject"]
    taken, _ = once(partial(fitted, (sheet, *layers), sheet["day"] >= 0))
    return taken, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def rows(data: Path, run: Callable[..., Any]) -> Iterator[Row]:
    reached, inside, *signs = np.transpose(list(run(simulated, SEEDS)))
    figure = f"{reached.mean():.0%} ({reached.min():.0%} at least)"
    yield "simulation: design's share of the best yield", "90%", figure, reached.mean() >= 0.9
    right, void, wrong = np.sum(signs, axis=1)
    yield reaching(
        "simulation: sure differences with the right sign", right / (right + void + wrong), 0.9
    )
    yield reaching("The same, where the true difference is not 0", right / (right + wrong), 0.9)
    yield reaching("simulation: intervals that cover the true difference", inside.mean(), 0.9)
    yield from mice(data, run)
    if present(data, "bench/connors", "bench/venturelli/folds20.tsv"):
        yield from designed(data, run)
        yield from speeds(data)


def main(data: Path) -> bool:
    held: list[bool] = []

    def shown(row: Row) -> list[object]:
        held.append(row[3])
        return [*row[:2], f"{row[2]}{'' if row[3] else ' (missed)'}"]

    warnings.simplefilter("ignore")  # of requests outside the data, and scikit-learn's bounds
    with ProcessPoolExecutor(2) as pool:
        print_table("Forecasts", ["What", "Goal", "Found"], map(shown, rows(data, pool.map)))
    return all(held)
