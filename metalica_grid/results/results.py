"""A folder of results, as users query it."""

import re
from functools import cached_property, partial
from html import escape
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from metalica_grid.core.arguments import check_limits
from metalica_grid.core.audit import Entry
from metalica_grid.core.errors import InputError
from metalica_grid.data.grades import CHAIN_GRADES, LINK_GRADES
from metalica_grid.data.schema import FAILED
from metalica_grid.io.files import user_path
from metalica_grid.io.folder.finished import Stores
from metalica_grid.io.folder.layout import CUBE, TABLES
from metalica_grid.io.stores.cube import experiment_name
from metalica_grid.networks.unrolling import queries
from metalica_grid.networks.unrolling.bidirected import can_mark
from metalica_grid.networks.unrolling.findings import DECONFOUNDING, UNROLLING
from metalica_grid.networks.unrolling.frames import Pager
from metalica_grid.networks.unrolling.settings import Setting
from metalica_grid.networks.unrolling.standing import standing
from metalica_grid.results.links import LinkQueries, grade_codes
from metalica_grid.results.wording.verdict import Verdict, verdict_on, without_tests
from metalica_grid.stats.fdr import LEVEL

_LOSS = re.compile(r"(samples|subjects).* (left out|no data left)")
_NOTEBOOK_COLUMNS = ["source", "via", "target", "q", "signs", "lag", "effect", "score"]


class Results(LinkQueries):
    """The stores of one run, and the tables that follow from them. Get one from `open_results`.

    In every query, None means no filter, and an unknown label raises InputError.

    Attributes
    ----------
    path : pathlib.Path
        The folder.
    labels : list of str
        The name that figures show for each variable.
    summary : str
        The text that the `run` command prints. Only the results that `run` returns have it.
    """

    def __repr__(self) -> str:
        sizes = ", ".join(
            f"{name} {own['status'].size}" for name, own in self.cube.children.items()
        )
        return f"<Results in {self.path}: experiments {sizes}; {len(self.failures)} failed>"

    def _repr_html_(self) -> str:
        if self.verdict.state == "associations":
            weaker = self.links(omics=self.richest, grade=LINK_GRADES[1:3], top=5)
            table = weaker[
                ["source", "target", "lag", "grade", "association_effect", "association_q"]
            ]
        elif self.verdict.state in ("chains", "links"):
            query = self.chains if self.verdict.state == "chains" else self.links
            table = query(omics=self.richest, max_q=LEVEL, top=5).filter(_NOTEBOOK_COLUMNS)
        elif self.verdict.state == "differences":
            table = self.differences(max_q=LEVEL, top=5).loc[:, "source":"q"]
        else:
            table = self.experiments().value_counts(["method", "status"], sort=False).reset_index()
        notes = "".join(
            f"<p>{escape(line)}</p>" for line in [*self.verdict.notes, repr(self)[1:-1]]
        )
        shown = table.to_html(index=False, float_format="{:.2g}".format)
        return f"<p><b>{escape(self.verdict.headline)}</b></p>{notes}{shown}"

    @cached_property
    def verdict(self) -> Verdict:
        """Whether anything beats chance: a `headline` sentence, further `notes`, and a `state`.

        The state is the strongest kind of finding: "chains", "links", "associations" or
        "differences". Otherwise it is "nothing", or "withheld" if no valid test was possible.
        """
        return verdict_on(self._evidence) if self._evidence else without_tests(self.lacking)

    @cached_property
    def failures(self) -> dict[str, str]:
        """The reason for each failed experiment, by its name."""
        failures: dict[str, str] = {}
        for node in self.cube.descendants:
            for index in np.argwhere(node["status"].values == FAILED):
                error = node.dataset["error"][tuple(index)]
                cell = {str(dim): error[dim].item() for dim in node["error"].dims}
                failures[experiment_name(node.path.lstrip("/"), cell)] = error.item()
        return failures | (self._evidence.facts["failures"] if self._evidence else {})

    @property
    def warnings(self) -> list[str]:
        """What the run warned of when it started, and the samples and subjects that it lost."""
        entries = (Entry(*row) for row in self.audit().itertuples(index=False))
        lost = [str(one._replace(names=[])) for one in entries if _LOSS.fullmatch(one.what)]
        return [*(self.series.attrs.get("warnings", []) if self.has_tests else []), *lost]

    def audit(self) -> pd.DataFrame:
        """Say what became of the input's samples, subjects and features.

        Returns
        -------
        pandas.DataFrame
            Each row counts something, and names those affected.

        Examples
        --------
        >>> audit = results.audit()
        """
        entries = self.series.attrs["audit"] if self.has_tests else []
        return pd.DataFrame(entries, columns=["scope", "number", "what", "names"])

    def chains(
        self,
        *,
        omics: Any = None,
        variable: Any = None,
        grade: Any = None,
        max_q: float | None = None,
        min_score: float | None = None,
        top: int | None = None,
        min_support: float | None = None,
        method: Any = None,
        alignment: Any = None,
        **settings: Any,
    ) -> pd.DataFrame:
        """List the chains, best first: from taxon to taxon, from an event, or to an outcome.

        Given a method or settings, it keeps the chains that those unrolled, and scores by them.

        Parameters
        ----------
        omics : str or list of str, optional
            Subsets of layers, such as "TGM".
        variable : str or list of str, optional
            Keep the rows that involve any of these variables, by name or label, ignoring case.
        grade : str or list of str, optional
            Of "direct", "one of a set" and "lead".
        max_q : float, optional
            Keep the rows whose q is at most this.
        min_score : float, optional
            Keep the rows with at least this score.
        top : int, optional
            Keep only this many of the best rows.
        min_support : float, optional
            The support that an edge needs to count as present. By default, the study's.
        method, alignment, **settings : optional
            Use only these settings of the grid. Each is a value or a list.

        Returns
        -------
        pandas.DataFrame
            One row for each chain, as in chains.csv.

        Examples
        --------
        >>> len(results.chains(max_q=0.1))
        4
        """
        check_limits(min_score=min_score)
        subsets, chosen = self._subsets(omics), self.settings(method, alignment, **settings)
        if set(subsets).isdisjoint(self.richest):
            raise InputError(f"Chains are tested only in {' and '.join(self.richest)}.")
        frame = self._scored_chains(chosen, self.threshold(min_support))
        kept = frame["omics"].isin(subsets) & (frame["score"].fillna(0) >= (min_score or 0))
        if (grades := grade_codes(grade, CHAIN_GRADES)) is not None:
            kept &= frame["grade"].isin([CHAIN_GRADES[code] for code in grades])
        if any(one is not None for one in (method, alignment, *settings.values())):
            kept &= frame["score"].notna()
        if (variables := self._optional(variable)) is not None:
            kept &= np.array([np.isin(one, variables).any() for one in frame["nodes"]], dtype=bool)
        return self._filtered(frame[kept].drop(columns="nodes"), None, max_q, top)

    def _scored_chains(self, chosen: list[Setting], threshold: float) -> pd.DataFrame:
        frames, grid = [], (self.grid, chosen, list(self.cube.children), threshold)
        place, letter_of = self.grid.places(self.axes.names), self.cube.attrs["letters"]
        for subset in self.richest:
            for nodes, frame in self._tested().routes(subset):
                letters = [letter_of.get(layer, "") for layer in self.layers[nodes[:1].ravel()]]
                for name, values in standing(*grid, subset, place[nodes], letters).items():
                    frame.insert(frame.columns.get_loc("shrinks"), name, values)
                frames.append(frame.assign(nodes=pd.Series(nodes.tolist(), frame.index, object)))
        filled = [frame for frame in frames if len(frame)] or frames[:1]
        return pd.concat(filled).sort_values("q", kind="stable", ignore_index=True)

    def enrichment(self) -> pd.DataFrame:
        """Compare the known links that were found with what chance would find.

        Returns
        -------
        pandas.DataFrame
            One row for each subset, or none if the study names no known links.

        Examples
        --------
        >>> len(results.enrichment())
        0
        """
        return self._tested().enrichment()

    @property
    def test_version(self) -> int:
        """The version of the link tests that these results come from."""
        return int(self._tested().facts["method_version"])

    @property
    def compositional(self) -> list[str]:
        """The layers whose values were analysed as shares of a total."""
        return list(self._tested().facts.get("relative", ()))

    def counts(self, subset: str) -> pd.DataFrame:
        """Count a richest subset's tested and found links and chains, by swap. 0 is no swap."""
        return self._tested().counts(subset)

    @cached_property
    def tables(self) -> list[str]:
        """The names of the tables that these results have."""
        return [name for file in TABLES if self.has_table(name := file.removesuffix(".csv"))]

    def has_table(self, name: str) -> bool:
        """Tell without loading what only other tables need."""
        match name:
            case "chains" | "links":
                return self.has_tests
            case "events" | "differences" | "measured" | "factors" | "enrichment":
                return self.has_tests and len(getattr(self, name)()) > 0
            case "mechanisms":
                return self.has_tests and "prior" in self.links(top=1)
            case "negative_control":
                return any(node.children for node in self.cube.children.values())
            case "bidirected":
                return any(map(can_mark, self.settings()))
        return f"{name}.csv" in TABLES

    def pager(self, table: str) -> Pager:
        """Work one of the `tables` out once, to be read in pages. Text takes far more memory."""
        axes, kinds = self.grid, {"unrollings": UNROLLING, "deconfoundings": DECONFOUNDING}
        if table in kinds:
            return self._ranked(kinds[table], self.settings(), None)
        if table == "edges":
            subsets = range(len(axes.subsets))
            return partial(queries.edges, axes, self.settings(), subsets, self.threshold(None))
        if table == "links":
            return partial(self._tested().links, axes.subsets)
        whole = getattr(self, table)()
        return lambda _rows: iter([whole])


def as_results(results: "Results | str | PathLike[str]") -> Results:
    return results if isinstance(results, Results) else open_results(results)


def open_results(out: str | PathLike[str], *, labels: Any = None) -> Results:
    """Open the results in a folder. A later run in that folder does not change them.

    Parameters
    ----------
    out : path
        The folder of a run that has ended, or one that holds its cube.zarr alone.
    labels : path, DataFrame or dict, optional
        Names to show in figures, by the variables' IDs.

    Returns
    -------
    Results

    Examples
    --------
    >>> mg.open_results("out").verdict.state
    'chains'
    """
    path = user_path(out).absolute()
    if (path / "zarr.json").exists() and path.name != CUBE:
        raise InputError(f"{path} is a store. Name its folder, and call the cube {CUBE}.")
    path = path.parent if path.name == CUBE else path
    return Results(path, Stores(path), labels)
