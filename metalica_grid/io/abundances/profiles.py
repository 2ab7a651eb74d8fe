"""A folder with one profile for each sample, as MetaPhlAn, HUMAnN and Bracken write them."""

import re
from dataclasses import replace
from pathlib import Path

import pandas as pd

from metalica_grid.core.errors import InputError, some
from metalica_grid.io.tables.cells import read_cells
from metalica_grid.io.tables.numbers import is_number
from metalica_grid.io.tables.sample_names import SampleMatcher
from metalica_grid.io.tables.text import MOST_CELLS, too_large

_is_abundance = re.compile("abundance|fraction", re.IGNORECASE).search


def profile_files(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if path.is_file() and path.name[0] != ".")


def merged_profiles(folder: Path, match: SampleMatcher) -> pd.DataFrame:
    """Give a column to each file that is named for a sample. What it does not list is absent."""
    files = profile_files(folder)
    found = match([path.name for path in files])
    if not found:
        raise InputError(
            f"{folder} has no file named for one of the sheet's samples. It has "
            f"{some((path.name for path in files), most=3) or 'none'}, and the sheet has "
            f"{some(sorted(match.ids), most=3)}."
        )
    profiles, features, ranks = {}, set[str](), dict[str, str]()
    for at in sorted(found):
        profile, own_ranks = _profile(files[at])
        profiles[files[at].name] = profile
        ranks |= own_ranks
        features.update(profile.index)
        if len(features) * len(found) > MOST_CELLS:
            raise too_large(folder)
    columns = {name: own.reindex(sorted(features), fill_value=0) for name, own in profiles.items()}
    merged = pd.DataFrame(columns).rename_axis("feature")
    return merged.assign(rank=pd.Series(ranks)) if ranks else merged


def _profile(path: Path) -> tuple[pd.Series, dict[str, str]]:
    """Read the abundances, and each feature's rank if a column gives it."""
    cells = read_cells(path, str(path))
    header = cells.header.cells
    numeric = [at for at in range(1, len(header)) if any(map(is_number, cells.values(at)))]
    numeric = [at for at in numeric if _is_abundance(header[at])] or numeric
    if len(numeric) != 1 or not cells.is_distinct(0):
        raise InputError(
            f"{path} is no list of features with one column of abundances. Merge the profiles "
            "into one table, with the tool that made them."
        )
    if is_number(header[numeric[0]]):  # it has no header
        cells = replace(cells, rows=[cells.header, *cells.rows])
    values = cells.numbers(range(len(cells.rows)), numeric, limits=True)
    names = cells.values(0)
    ranks = (cells.values(at) for at, title in enumerate(header) if re.search("rank|lvl", title))
    return pd.Series(values[:, 0], names), dict(zip(names, next(ranks, []), strict=False))
