"""Published trials, as they were and with their treatments shuffled, and small made-up sheets."""

import shlex
from collections.abc import Callable, Iterator
from contextlib import chdir
from dataclasses import replace
from functools import partial
from itertools import combinations, pairwise
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from measure import EXPERIMENTS

import metalica_grid as mg
from metalica_grid.data.grades import LEVEL
from metalica_grid.study.draft import parse_setting

SHUFFLES = range(201, 241)
# The column that says who got what. Where all got the same, a sham is added for some.
SHUFFLED = {"baxter": "Group", "yogurt": "Gruppe", "infants": "diet", "cdiff": "", "mice": ""}
Goal = tuple[str, bool, str]  # in words, whether it is met, and what was found


def effects_of(study: mg.Study) -> pd.DataFrame:
    effects = mg.test(replace(study, swaps=0)).effects()
    return effects.assign(label=effects["target"].map(lambda one: study.labels.get(one, one)))


def trial(data: Path, name: str) -> mg.Study:
    return mg.load_study(EXPERIMENTS / f"{name}.toml", data.parent / "bench")


def table_of(section: Any) -> pd.DataFrame:
    if section.file.suffix == ".xlsx":
        return pd.read_excel(section.file, dtype=str)
    return pd.read_csv(section.file, sep=None, engine="python", dtype=str)


def with_table(study: mg.Study, section: str, table: pd.DataFrame) -> mg.Study:
    return replace(study, **{section: getattr(study, section).model_copy(update={"file": table})})


def row_of(effects: pd.DataFrame, cause: str, target: str) -> pd.Series:
    return effects[(effects["cause"] == cause) & effects["label"].str.contains(target)].iloc[0]


def in_words(row: pd.Series) -> str:
    return f"{row['effect']:+.2f} ({row['low']:+.2f} to {row['high']:+.2f}), q = {row['q']:.1g}"


def raises(effects: pd.DataFrame, cause: str, target: str) -> Goal:
    row = row_of(effects, cause, target.replace(" ", ".") + "$")
    return f"{cause} raises *{target}*", row["effect"] > 0 and row["q"] <= LEVEL, in_words(row)


def baxter(study: mg.Study) -> Iterator[Goal]:
    effects = effects_of(study)
    yield raises(effects, "potato", "Bifidobacterium")
    yield from (raises(effects, "inulin", one) for one in ("Bifidobacterium", "Anaerostipes"))


def yogurt(study: mg.Study) -> Iterator[Goal]:
    effects, starters = (
        effects_of(study),
        ("Streptococcus thermophilus", "Lactobacillus delbrueckii"),
    )
    yield from (raises(effects, "yogurt", one) for one in starters)
    row = row_of(effects, "oats", "delbrueckii")
    yield "oats on *L. delbrueckii* covers −0.6", row["low"] < -0.6 < row["high"], in_words(row)


def infants(study: mg.Study) -> Iterator[Goal]:
    metabolites = pd.read_table(study.tables["metabolites"].file, index_col=0, nrows=0).columns
    effects = effects_of(study)
    for (level, versus), own in effects.groupby(["level", "versus"]):
        q = own.loc[own["target"].isin(metabolites), "q"]
        found, of_breast_milk = (q <= LEVEL).sum(), versus == "Breast milk"
        goal = f"{level} against {versus}: {'45 or more' if of_breast_milk else 'next to no'}"
        met = found >= 45 if of_breast_milk else found <= 2
        yield f"{goal} metabolites", met, f"{found} of {q.count()}"


def cdiff(study: mg.Study) -> Iterator[Goal]:
    row = row_of(effects_of(study), "C. difficile challenge", "reuteri")
    yield "*L. reuteri* does not fall", row["high"] > 0, in_words(row)


def mice(study: mg.Study) -> Iterator[Goal]:
    whole, sheet = effects_of(study), table_of(study.samples)
    yield raises(whole, "Vancomycin", "Escherichia/Shigella")
    later = effects_of(with_table(study, "samples", sheet[sheet["time"].astype(float) >= 2]))
    found = whole.query("cause == 'Vancomycin' and q <= @LEVEL")
    both = found.merge(later, "left", on=["cause", "target"])
    ratios = both["effect_y"] / both["effect_x"]
    spread = f"{len(both)} effects change {ratios.min():.2f} to {ratios.max():.2f} times"
    yield "without the first two days, none changes twofold", ratios.between(0.5, 2).all(), spread


def as_rows(name: str, goals: Iterator[Goal], held: list[bool]) -> Iterator[list[str]]:
    for goal, met, found in goals:
        held.append(met)
        yield [name, goal, found + " (missed)" * (not met)]


def real_rows(data: Path, held: list[bool]) -> Iterator[list[str]]:
    for goals in (baxter, yogurt, infants, cdiff, mice):
        yield from as_rows(goals.__name__, goals(trial(data, goals.__name__)), held)


def shuffled_has_finding(data: Path, name: str, seed: int) -> bool:
    study, column = trial(data, name), SHUFFLED[name]
    sheet, (subject,) = table_of(study.samples), study.samples.subject
    given = sheet.groupby(subject)[column].first()
    given[:] = np.random.default_rng(seed).permutation(given)
    sheet[column] = sheet[subject].map(given)
    effects = effects_of(with_table(study, "samples", sheet))
    return bool((effects.query("cause != 'yogurt'")["q"] <= LEVEL).any())  # all had the yogurt


def sham_has_finding(data: Path, name: str, sham: tuple[float, float, tuple[str, ...]]) -> bool:
    study = trial(data, name)
    added = pd.DataFrame({"name": "sham", "start": sham[0], "end": sham[1], "subject": sham[2]})
    effects = effects_of(with_table(study, "events", pd.concat([table_of(study.events), added])))
    return bool((effects.query("cause == 'sham'")["q"] <= LEVEL).any())


def shams(study: mg.Study) -> list[tuple[float, float, tuple[str, ...]]]:
    """Give every two of the treated subjects a sham, in each real window."""
    events = table_of(study.events)
    subjects = events.get("subject", table_of(study.samples)[study.samples.subject[0]]).unique()
    windows = events[["start", "end"]].drop_duplicates().itertuples(index=False)
    return [(*window, pair) for window in windows for pair in combinations(subjects, 2)]


def shuffled_rows(data: Path, run: Callable[..., Any], held: list[bool]) -> Iterator[list[str]]:
    for name, column in SHUFFLED.items():
        cases = SHUFFLES if column else shams(trial(data, name))
        found = list(
            run(partial(shuffled_has_finding if column else sham_has_finding, data, name), cases)
        )
        held.append(met := np.mean(found) <= 0.15)
        yield [name, f"{sum(found)} of {len(found)}" + " (missed)" * (not met)]


def sheet_results(folder: Path) -> mg.Results:
    """Test the study that `init` writes from a case's arguments."""
    sheet, *words = shlex.split((folder / "arguments").read_text())
    settings = [after for word, after in pairwise(words) if word == "--set"]
    layers = dict(one.split("=") for one in words if one not in ("--set", *settings))
    with TemporaryDirectory() as scratch, chdir(folder):
        study = Path(scratch, "study.toml")
        mg.init(sheet, layers, study, settings=dict(map(parse_setting, settings)))
        return mg.test(study)


def sheet_goals(folder: Path, true: dict[tuple[str, str], float] | None) -> Iterator[Goal]:
    results = sheet_results(folder)
    effects = results.effects().query("versus not in level").set_index(["level", "target"])
    if true is None:
        yield "no q", effects["q"].isna().all(), effects["reason"].iloc[0]
        return
    for (level, target), size in true.items():
        row = effects.loc[level, target]
        yield f"{level} on {target}: {size:+}", row["low"] < size < row["high"], in_words(row)
    found, targets = effects.query("q <= @LEVEL").reset_index(), {target for _, target in true}
    if true:
        yield "those targets are found", targets <= {*found["target"]}, ", ".join(sorted(targets))
    others = found[~found["target"].isin(targets)]
    yield "no other effect", others.empty, str(len(others))
    if folder.name == "treatment-column-in-sheet":
        links = results.links(grade="direct").query("source != 'antibiotics'")
        yield "no direct link between features", links.empty, str(len(links))


SHEETS: dict[str, dict[tuple[str, str], float] | None] = {
    "crossover-treatment-column": {("fibre", "taxon_3"): 1.5},
    "dose-column-in-events": {("5", "taxon_3"): 0.5, ("20", "taxon_3"): 2.0},
    "treatment-column-in-sheet": {("yes", "taxon_3"): -1.5, ("yes", "met_2"): -1.5},
    "depth-follows-event": {},
    "cage-clusters": {},
    "batch-equals-event": None,
}


def sheet_rows(data: Path, held: list[bool]) -> Iterator[list[str]]:
    for name, true in SHEETS.items():
        yield from as_rows(name, sheet_goals(data.parent / "designs" / name, true), held)
    try:
        sheet_results(data.parent / "designs" / (name := "events-unknown-column"))
        said = "nothing"
    except mg.InputError as error:
        said = str(error).partition(". ")[0].rpartition("/")[2]
    yield from as_rows(name, iter([("the column is named", "'group'" in said, said)]), held)
