"""Real series in which no link of some kind can be real."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

import metalica_grid as mg

RUNS = range(201, 221)


def graded_links(study: mg.Study) -> pd.DataFrame:
    results = mg.test(replace(study, swaps=0))
    return results.links(omics=results.richest, grade=["direct", "one of a set", "associated"])


def planted_links(case: str, seed: int) -> pd.DataFrame:
    import planted

    with TemporaryDirectory() as folder:
        planted.write(case, folder, seed)
        return graded_links(mg.load_study(Path(folder, "study.toml")))


def shuffled_diet_study(seed: int) -> bool:
    return bool(planted_links("shuffled", seed)["lag"].any())


def shuffled_ihmp(data: Path, seed: int) -> bool:
    sheet = pd.read_table((folder := data.parent / "bench/ihmp_dna") / "samples.tsv")
    sheet["day"] = sheet.groupby("subject")["day"].transform(
        np.random.default_rng(seed).permutation
    )
    samples = {"file": sheet, "subject": "subject", "time": "day"}
    study = mg.load_study({"samples": samples, "layers": {"taxa": {"file": "taxa.tsv"}}}, folder)
    return bool(graded_links(study)["lag"].any())


def responders(seed: int) -> bool:
    links = planted_links("responders", seed).query("grade == 'direct' and source != 'drug'")
    return bool((links["source"].str[:4] != links["target"].str[:4]).any())


def rows(data: Path, run: Callable[..., Any], held: list[bool]) -> Iterator[list[str]]:
    for name, has_finding in {
        "The diet study with shuffled visits: a lagged link of any grade": shuffled_diet_study,
        "iHMP's taxa with shuffled visits: the same": partial(shuffled_ihmp, data),
        "Unrelated layers, and half respond to a drug: a direct link between them": responders,
    }.items():
        held.append(met := (count := sum(run(has_finding, RUNS))) <= 0.15 * len(RUNS))
        yield [name, f"{count} of {len(RUNS)}" + " (missed)" * (not met)]
