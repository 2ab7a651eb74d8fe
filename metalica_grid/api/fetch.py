"""Fetching the public data on which the manual's figures and some tests rest."""

from pathlib import Path

import pandas as pd

from metalica_grid.core.errors import InputError, counted, suggest, writing_to
from metalica_grid.io.files import UserPath, user_path
from metalica_grid.io.public.catalogue import DataSet, read_catalogue
from metalica_grid.io.public.derived import DERIVATIONS
from metalica_grid.io.public.saving import RESUME, download, save_table


def fetch(*names: str, out: UserPath = "data", mirror: str | None = None) -> pd.DataFrame:
    """Download public data sets from GitHub, and derive the tables that are not published.

    Each download must have a known SHA-256 checksum. A file that is already there is not fetched
    again, and one that you have changed is never replaced. There is a row for each data set, by
    name: what it is `about`, its `credit`, its files' `licences`, the `megabytes` to download, and
    the `paths` of the files that it now has in `out`.

    Parameters
    ----------
    *names : str
        Data sets such as "communities", "baxter" or "paper", or "all". With no name, every data set
        is described and none is downloaded.
    out : path
        The data folder. Several data sets can share one.
    mirror : str, optional
        The web address of a copy of a data folder, which is then asked in place of GitHub.

    Raises
    ------
    InputError
        If a name is unknown, a download fails or has another checksum, or a different file is in
        the way. Files that arrived whole are kept.

    Examples
    --------
    >>> mg.fetch().loc["mice", "credit"]
    'Gibson et al. (2025, Nat Microbiol)'
    >>> fetched = mg.fetch("communities", "mice", out="data")  # doctest: +SKIP
    """
    catalogue, folder = read_catalogue(), user_path(out)
    for name in names:
        if name not in (known := [*catalogue, "all"]):
            raise InputError(f"There is no data set '{name}'. {suggest(name, known)}")
    if mirror is not None and not mirror.startswith(("http://", "https://")):
        raise InputError(f"The mirror '{mirror}' must start with https:// or http://.")
    if names and folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. Name a folder with --out.")

    rows, problems = {}, []
    for name in catalogue if not names or "all" in names else dict.fromkeys(names):
        data_set = catalogue[name]
        with writing_to(folder):
            outcomes = _bring(name, data_set, folder, mirror) if names else {}
        problems += [problem for problem in outcomes.values() if problem]
        rows[name] = {
            "about": data_set.about,
            "credit": data_set.credit,
            "licences": ", ".join(sorted({file.licence for file in data_set.files})),
            "megabytes": sum(file.size for file in data_set.files) / 1e6,
            "paths": [folder / path for path in outcomes],
        }
    if problems:
        heading = f"{counted(len(problems), 'file')} could not be put in place. {RESUME}"
        raise InputError("\n- ".join([heading, *problems]))
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("name")


def _bring(name: str, data_set: DataSet, folder: Path, mirror: str | None) -> dict[str, str | None]:
    """Give each file's problem, if any. Tables are derived only from files that are all right."""
    outcomes = {file.path: download(file, folder, mirror) for file in data_set.files}
    if name in DERIVATIONS and not any(outcomes.values()):
        for path, table in DERIVATIONS[name](folder).items():
            outcomes[path] = save_table(table, folder / path)
    return outcomes
