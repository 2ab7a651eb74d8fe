"""What treatments did: trials planted in real series, a mixed model, and real trials."""

import sys
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
import trials
from evidence import beside_goals
from inputs import present
from measure import once, print_table, seconds
from scipy.stats import norm
from statsmodels.formula.api import mixedlm

import metalica_grid as mg
from metalica_grid.data.grades import LEVEL
from metalica_grid.effects.totals import total_effects
from metalica_grid.stats.fdr import q_values

RUNS, BESIDE_THE_PEER = range(201, 221), range(201, 204)
WITH_EFFECTS = ("arms", "placebo", "crossover", "doses", "plates", "bloom", "shallow", "responders")
CASES = (*WITH_EFFECTS, "cages", "same-batch")
GOALS = 0.15, 0.85


def written(case: str, seed: int, folder: str) -> tuple[Path, set[str]]:
    import planted

    true = planted.write(case, folder, seed)
    if case == "responders":  # its list of the truth has only the taxa
        true |= {f"gene{at:03}" for at in range(10, 14)}
    return Path(folder, "study.toml"), true


def scores(q: pd.Series, true: set[str]) -> dict[str, float]:
    found = set(q.index[q <= LEVEL])
    return {
        "false": len(found - true) / max(len(found), 1),
        "recall": len(found & true) / len(true) if true else np.nan,
        "any": bool(found),
        "tested": q.count(),
    }


def ours(case: str, seed: int) -> dict[str, float]:
    with TemporaryDirectory() as folder:
        study, true = written(case, seed, folder)
        results = mg.test(replace(mg.load_study(study), swaps=0))
    true |= {"total load"} if case == "bloom" else set()
    uneven = results.responses(max_q=LEVEL).query("target != 'total load'")  # blooms do differ
    who = {"uneven": len(uneven) > 0, "predicted": len(results.predictors(max_q=LEVEL)) > 0}
    return scores(results.effects().groupby("target")["q"].min(), true) | who


def as_maaslin_takes_it(case: str, folder: Path) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Give the sheet with the treatment as a column, and the logs of shares, or else of loads."""
    sheet = pd.read_table(folder / "samples.tsv", index_col=0)
    if "drug" in sheet:
        sheet["given"] = sheet["drug"] if case == "doses" else (sheet["drug"] == "given") * 1
    else:
        rows = pd.read_csv(folder / "events.csv").query("name == 'drug'")
        given = sheet["day"].between(rows["start"].min(), rows["end"].max())
        for column in rows.columns[3:]:
            given &= sheet[column].isin(rows[column])
        sheet["given"] = given * 1
    layers = [pd.read_table(one, index_col=0) for one in sorted(folder.glob("[tg][ae][xn]*.tsv"))]
    shares = pd.concat([one.div(one.sum(axis=1), axis=0) for one in layers], axis=1)
    amounts = shares.mul(sheet["load"], axis=0) if "load" in sheet else shares
    return sheet, np.log2(amounts.mask(amounts == 0, amounts[amounts > 0].min() / 2, axis=1))


def mixed_models(case: str, sheet: pd.DataFrame, logs: pd.DataFrame) -> pd.Series:
    """Each subject has a random level. The time is a term too wherever there are controls."""
    controlled = sheet.groupby("day")["given"].nunique().max() > 1
    formula = "y ~ given" + " + C(day)" * int(controlled) + " + plate" * ("plate" in sheet)
    nested = {"groups": "cage", "re_formula": "1", "vc_formula": {"subject": "0 + C(subject)"}}
    levels = nested if case == "cages" else {"groups": "subject"}

    def fitted(y: pd.Series) -> list[float]:
        try:
            fit = mixedlm(formula, sheet.assign(y=y).dropna(), **levels).fit()
        except np.linalg.LinAlgError:
            return [np.nan, np.nan]
        return [fit.params["given"], fit.bse["given"]]

    with warnings.catch_warnings(action="ignore"):
        fits = logs.apply(fitted).T.dropna()
    # MaAsLin 3 tests shares against their layer's median effect.
    typical = 0 if "load" in sheet else fits[0].groupby(lambda name: name[:4]).transform("median")
    p = 2 * ((fits[0] - typical).abs() / fits[1]).map(norm.sf)
    return pd.Series(q_values(p.to_numpy()), p.index)


def both(case: str, seed: int) -> dict[str, Any]:
    """Fit the same features both ways, from tables that have been read."""
    with TemporaryDirectory() as folder:
        study, true = written(case, seed, folder)
        series, (sheet, logs) = mg.plan(study).whole, as_maaslin_takes_it(case, Path(folder))
    took, _ = once(partial(total_effects, series, None))
    peer_took, q = once(partial(mixed_models, case, sheet, logs[series.names]))
    theirs = {f"their {key}": value for key, value in scores(q, true).items()}
    return ours(case, seed) | theirs | {"seconds": took, "their seconds": peer_took}


def planted_rows(run: Callable[..., Any], held: list[bool]) -> Iterator[list[str]]:
    for case in CASES:
        found = pd.DataFrame(run(partial(ours, case), RUNS))
        who = found[["uneven", "predicted"]].sum().tolist()
        if case in WITH_EFFECTS:
            yield [case, *beside_goals(found[["false", "recall"]].mean(), GOALS, held), *who]
        elif case == "cages":
            held.append(found["any"].mean() <= 0.2)
            yield [case, f"a finding in {found['any'].sum()} of {len(RUNS)} runs", "", *who]
        else:
            held.append(not found["tested"].any())
            yield [case, f"{found['tested'].sum()} effects have a q", "", *who]


def peer_rows(run: Callable[..., Any], held: list[bool]) -> Iterator[list[str]]:
    def row(name: str, own: pd.Series) -> list[str]:
        shares = (f"{own[key]:.2f} / {own[f'their {key}']:.2f}" for key in ("false", "recall"))
        times = f"{seconds(own['seconds'])} / {seconds(own['their seconds'])}"
        return [name, *shares, times, f"{own['their seconds'] / own['seconds']:.0f}×"]

    means = {}
    for case in CASES:
        means[case] = pd.DataFrame(run(partial(both, case), BESIDE_THE_PEER)).mean()
        yield row(case, means[case])
    table = pd.DataFrame(means).T
    every, holding = table.mean(), table[table["their false"] <= GOALS[0]]
    held.append(every["false"] <= every["their false"] / 2)
    held.append(not (holding["recall"] < holding["their recall"]).any())
    held.append(every["their seconds"] >= 100 * every["seconds"])
    yield row("all", every)


def main(data: Path) -> bool:
    sys.path.append(str(data.parents[1] / "simulators"))
    held: list[bool] = []
    with ProcessPoolExecutor(2) as pool:
        if present(data, "../simulators/planted.py", "bench/johnson2019"):
            header = ["Case", "False share", "Recall", "Runs with responders", "With predictors"]
            print_table("Planted trials (and the goals)", header, planted_rows(pool.map, held))
            header = ["Case", "False share", "Recall", "CPU time", "Ratio"]
            print_table("Ours / a mixed model's", header, peer_rows(pool.map, held))
        if present(data, "designs"):
            print_table("Made-up sheets", ["Case", "Goal", "Found"], trials.sheet_rows(data, held))
        if present(data, *(f"bench/{name}" for name in trials.SHUFFLED)):
            print_table("Real trials", ["Trial", "Goal", "Found"], trials.real_rows(data, held))
            header = ["Trial", f"Runs of {len(trials.SHUFFLES)} with a finding"]
            print_table("Shuffled treatments", header, trials.shuffled_rows(data, pool.map, held))
    return all(held)
