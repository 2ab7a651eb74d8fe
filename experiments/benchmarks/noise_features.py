"""Whether features of noise cost real ones their links."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from real_cohorts import COMMUNITIES, study_of

import metalica_grid as mg

SEEDS = range(301, 306)
COHORTS = (
    COMMUNITIES,
    "iHMP, taxa and DNA pathways",
    "iHMP, taxa and metabolites",
    "Johnson, taxa and modules",
)


def with_noise(study: mg.Study, seed: int) -> mg.Study:
    """Give each feature a twin with the same values, shuffled among the samples."""
    rng, tables = np.random.default_rng(seed), {}
    for name, own in study.tables.items():
        real = pd.read_table(own.file, index_col=0) if isinstance(own.file, Path) else own.file
        noise = pd.DataFrame(rng.permuted(real.to_numpy(), axis=0), real.index).add_prefix(
            f"noise_{name}_"
        )
        tables[name] = own.model_copy(update={"file": real.join(noise)})
    return replace(study, tables=tables)


def direct_links(study: mg.Study, seed: int | None) -> set[tuple[str, str]]:
    links = mg.test(study if seed is None else with_noise(study, seed)).links(grade="direct")
    return set(zip(links["source"], links["target"], strict=True))


def rows(
    studies: dict[str, list[mg.Study]], run: Callable[..., Any], held: list[bool]
) -> Iterator[list[str]]:
    """A cohort has one study, or one for each seed."""
    for name, own in studies.items():
        real = list(run(partial(direct_links, seed=None), own)) * (len(SEEDS) // len(own))
        noisy = list(run(direct_links, own * (len(SEEDS) // len(own)), SEEDS))
        kept = [len(one & other) / len(one) for one, other in zip(real, noisy, strict=True)]
        of_noise = np.mean([sum("noise_" in "".join(link) for link in one) for one in noisy])
        held.append(met := np.mean(kept) >= 0.9)
        share = f"{np.mean(kept):.0%} ({min(kept):.0%} to {max(kept):.0%})" + " (missed)" * (
            not met
        )
        yield [name, f"{np.mean([*map(len, real)]):.0f}", share, f"{of_noise:.1f}"]


def real_studies(data: Path) -> dict[str, list[mg.Study]]:
    studies = {name: study_of(data, name) for name in COHORTS}
    # Shuffled first samples would no longer say what was put in.
    tables = {
        name: one.model_copy(update={"inoculum": False})
        for name, one in studies[COMMUNITIES].tables.items()
    }
    studies[COMMUNITIES] = replace(studies[COMMUNITIES], tables=tables)
    return {name: [study] for name, study in studies.items()}
