"""A simulated cohort's tables, its truth, and the study that reads them."""

import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from metalica_grid.core.errors import InputError, writing_to
from metalica_grid.io.files import UserPath

_GRID = """
[grid]
omics = ["T", "TG", "TM", "TGM"]

[methods.dbn]
max_parents = [3, 4]
constraint = ["skeleton", "augmented"]
"""


@dataclass(frozen=True)
class Cohort:
    """A simulated cohort's tables and its true links. Get one from `simulate`.

    Attributes
    ----------
    samples : pandas.DataFrame
        The sample sheet, with `sample`, `subject` and `day`, and any groups, cages, outcomes and
        loads.
    layers : dict of pandas.DataFrame
        Each layer's table, with samples in rows.
    links : pandas.DataFrame
        The true links, with `source`, `target`, `lag` and `effect`. Own lags and the links from
        hidden causes are not listed.
    chains : pandas.DataFrame
        The true chains from taxon to gene to metabolite to taxon: `source`, `via` and `target`.
    confounded : pandas.DataFrame
        The pairs of taxa with a common cause: `confounder`, `first`, `second` and `hidden`.
    events : pandas.DataFrame
        The events' windows, with `name`, `start`, `end` and `subject`, and any `dose`.
    differences : pandas.DataFrame
        The links that exist only in the first group.
    one_way_chains : pandas.DataFrame
        The true chains that start at an event or end at an outcome.
    inoculated : bool
        Whether these are designed communities. Their chains lead from taxon to metabolite to taxon.
    """

    samples: pd.DataFrame
    layers: Mapping[str, pd.DataFrame]
    links: pd.DataFrame
    chains: pd.DataFrame
    confounded: pd.DataFrame
    events: pd.DataFrame = field(default_factory=pd.DataFrame)
    differences: pd.DataFrame = field(default_factory=pd.DataFrame)
    one_way_chains: pd.DataFrame = field(default_factory=pd.DataFrame)
    inoculated: bool = False

    def study(self) -> dict[str, Any]:
        """Describe a study of this cohort as a dictionary, which `load_study` accepts."""
        samples = {"file": self.samples, "subject": "subject", "time": "day"}
        samples |= {"group": "group"} if "group" in self.samples else {}
        samples |= {"cluster": "cage"} if "cage" in self.samples else {}
        if outcomes := list(self.samples.filter(like="outcome_")):
            samples["outcomes"] = outcomes
        layers = {name: {"file": table} for name, table in self.layers.items()}
        if self.inoculated:
            layers = {name: own | {"values": "absolute"} for name, own in layers.items()}
            layers["taxa"]["inoculum"] = True
        if loads := list(self.samples.filter(like="load_")):
            layers["taxa"]["load"] = loads
        events = {"events": {"file": self.events}} if len(self.events) else {}
        return {"samples": samples, "layers": layers, **events}

    def write(self, folder: UserPath) -> Path:
        """Write the tables, the true links and a study file into a folder.

        It returns the path of the study file.

        Parameters
        ----------
        folder : path
            A new or empty folder.
        """
        folder = Path(folder)
        if folder.exists() and any(folder.iterdir()):
            raise InputError(f"{folder} is not empty. Name a new folder for the cohort.")
        with writing_to(folder.absolute()):
            folder.mkdir(parents=True, exist_ok=True)
            lines = ["# A simulated cohort. The CSV files beside it hold the truth.", "seed = 1"]
            sections = self.study()
            sections |= {f"layers.{name}": own for name, own in sections.pop("layers").items()}
            for section, keys in sections.items():
                name = f"{section.removeprefix('layers.')}.tsv"
                keys["file"].to_csv(folder / name, sep="\t", index=section.startswith("layers."))
                named = keys | {"file": name}
                written = (f"{key} = {json.dumps(named[key])}" for key in named)
                lines += ["", f"[{section}]", *written]
            for name in ("links", "chains", "confounded", "differences", "one_way_chains"):
                if len((truth := getattr(self, name)).columns):
                    truth.to_csv(folder / f"{name}.csv", index=False)
            lines += [""] if self.inoculated else [_GRID]
            (folder / "study.toml").write_text("\n".join(lines), encoding="utf-8")
        return folder / "study.toml"


def chains_of(links: pd.DataFrame, taxa: Collection[str]) -> pd.DataFrame:
    """List the paths of three links from one taxon to another."""
    paths = _paths(links, taxa, 3)
    return _chain_table([one for one in paths if len(one) == 4 and one[-1] in taxa])


def one_way_chains_of(
    links: pd.DataFrame, taxa: Collection[str], events: Collection[str], outcomes: Collection[str]
) -> pd.DataFrame:
    """List the paths that start at an event, or lead from a taxon to an outcome.

    None enters a layer twice.
    """
    to_outcomes = (one for one in _paths(links, taxa, 3) if one[-1] in outcomes)
    paths = [*_paths(links, events, 4), *to_outcomes]
    return _chain_table([one for one in paths if len(one) > 2 and sum(x in taxa for x in one) < 2])


def _paths(links: pd.DataFrame, starts: Collection[str], most: int) -> list[list[str]]:
    pairs = list(zip(links["source"], links["target"], strict=True))
    found = [[start] for start in starts]
    for path in found:
        if len(path) <= most:
            found += [[*path, end] for start, end in pairs if start == path[-1] and end not in path]
    return found


def _chain_table(paths: list[list[str]]) -> pd.DataFrame:
    rows = [(source, " > ".join(via), target) for source, *via, target in paths]
    return pd.DataFrame(rows, columns=["source", "via", "target"])
