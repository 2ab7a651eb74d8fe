"""A run's results, put together from the questions' tables."""

import re
from collections.abc import Callable
from functools import cached_property, partial
from html import escape
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from metalica_grid.chains.tables import (
    chains_by_route,
    count_table,
    mediated_chains,
    one_table,
    route_table,
)
from metalica_grid.core.arguments import check_limits, grade_codes
from metalica_grid.core.audit import Entry
from metalica_grid.core.errors import InputError
from metalica_grid.data.grades import CHAIN_GRADES, LEVEL, LINK_GRADES
from metalica_grid.effects.queries import EffectQueries, source_names
from metalica_grid.forecast.arrays import SKILL_ARRAYS
from metalica_grid.forecast.forecaster import Forecaster
from metalica_grid.io.files import UserPath, user_path
from metalica_grid.io.folder.finished import Stores, current_run, open_stores
from metalica_grid.io.folder.layout import CUBE
from metalica_grid.io.stores.cube import EXPERIMENT_ARRAYS, FAILED, experiment_name
from metalica_grid.io.stores.evidence import Evidence
from metalica_grid.io.stores.series import visit_table
from metalica_grid.knowledge.queries import KnowledgeQueries
from metalica_grid.links.arrays import LINK_ARRAYS
from metalica_grid.links.difference_queries import DifferenceQueries
from metalica_grid.links.queries import LinkQueries
from metalica_grid.networks.finding_queries import NetworkQueries
from metalica_grid.networks.unrolling.queries import experiments
from metalica_grid.networks.unrolling.rating import standing
from metalica_grid.networks.unrolling.settings import Setting
from metalica_grid.question.answers import with_parameters
from metalica_grid.question.protocol import Rows, Table, whole
from metalica_grid.registry import QUESTIONS
from metalica_grid.results.migrations import current
from metalica_grid.results.timeline import Timeline, timeline_of
from metalica_grid.results.wording.abstract import abstract_of
from metalica_grid.results.wording.story import story_of
from metalica_grid.results.wording.verdict import Verdict, verdict_on, without_tests

_LOSS = re.compile(r"(samples|subjects).* (left out|no data left)")
_NOTEBOOK_COLUMNS = ["source", "via", "target", "q", "grade", "signs", "lag", "effect", "score"]


_AUDIT = Table("audit", exists=lambda _: True, paged=lambda results: _audit_rows(results.audit()))


class Results(LinkQueries, DifferenceQueries, EffectQueries, KnowledgeQueries, NetworkQueries):
    """The answers to a study's questions. Get them from `run`, `test` or `open_results`.

    In every query, None means no filter, and an unknown label raises InputError.

    Attributes
    ----------
    path : pathlib.Path
        The folder. The results of `test` have none.
    labels : list of str
        The name that figures show for each variable.
    summary : str
        The text that the `run` command prints. Only the results that `run` returns have it.
    """

    def __init__(self, path: Path | None, stores: Stores, labels: Any = None) -> None:
        stores = current(stores)
        tree = stores.evidence
        evidence = None if tree is None else Evidence(tree, LINK_ARRAYS)
        super().__init__(path, stores, evidence, labels)
        self.summary, self.omitted, self.shortened = "", stores.omitted, stores.shortened
        for node in self.cube.subtree:
            for name in node.variables.keys() & EXPERIMENT_ARRAYS:  # small, and often asked for
                node.variables[name].load()

    def __getattr__(self, name: str) -> Callable[..., pd.DataFrame]:
        """A table that is stored as it is shown needs no method of its own."""
        if (table := declared_tables().get(name)) is None:
            return super().__getattribute__(name)
        return lambda **filters: self._filtered(self.evidence.table(name, table.arrays), **filters)

    def __getstate__(self) -> dict[str, Any]:
        return {key: own for key, own in self.__dict__.items() if key != "tables"}  # they hold code

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *declared_tables()]

    def __repr__(self) -> str:
        if not self.cube.children:
            return f"<Results of mg.test: {', '.join(self.tables)}>"
        nodes = self.cube.children.items()
        sizes = ", ".join(f"{name} {own['status'].size}" for name, own in nodes)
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
        elif self.verdict.state == "effects":
            table = self.effects(max_q=LEVEL, top=5).drop(columns=["se", "df"]).loc[:, :"basis"]
        elif self.verdict.state == "differences":
            table = self.differences(max_q=LEVEL, top=5).loc[:, "source":"q"]
        else:
            table = experiments(self.grid, self.settings)
            table = table.value_counts(["method", "status"], sort=False).reset_index()
        lines = [*self.verdict.notes, repr(self)[1:-1]]
        notes = "".join(f"<p>{escape(line)}</p>" for line in lines)
        shown = table.to_html(index=False, float_format="{:.2g}".format)
        return f"<p><b>{escape(self.verdict.headline)}</b></p>{notes}{shown}"

    @cached_property
    def verdict(self) -> Verdict:
        """Whether anything beats chance: a `headline` sentence, further `notes`, and a `state`.

        The state is the first of these that was found: "chains", "links", "effects",
        "associations" or "differences". Otherwise it is "nothing", or "withheld" if no valid test
        was possible.
        """
        return verdict_on(self._evidence) if self._evidence else without_tests(self.lacking)

    @cached_property
    def abstract(self) -> list[str]:
        """The report's first sentences: the design, the surest findings, and the main limit."""
        return abstract_of(self)

    @cached_property
    def timeline(self) -> Timeline:
        """The arms, with their windows and visits."""
        return timeline_of(self.series, self.evidence)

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

        Each row counts something, and names those affected.

        Examples
        --------
        >>> audit = results.audit()
        """
        entries = self.series.attrs["audit"] if self.has_tests else []
        return pd.DataFrame(entries, columns=["scope", "number", "what", "names"])

    @with_parameters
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
        """List the chains, best first: behind an effect, from taxon to taxon, or to an outcome.

        The grades are "mediated", "direct", "one of a set" and "lead". Given a method or settings,
        it keeps the chains that those unrolled, and scores by them. There is a row for each chain,
        as in chains.csv.

        Examples
        --------
        >>> len(results.chains(max_q=0.1))
        4
        """
        check_limits(min_score=min_score)
        subsets, filters = self._subsets(omics), (method, alignment, *settings.values())
        some = any(one is not None for one in filters)
        chosen = self._chosen(method, alignment, **settings) if some or settings else self.settings
        if set(subsets).isdisjoint(self.richest):
            raise InputError(f"Chains are tested only in {' and '.join(self.richest)}.")
        frame = self._scored_chains(chosen, self.threshold(min_support))
        kept = frame["omics"].isin(subsets) & (frame["score"].fillna(0) >= (min_score or 0))
        if (grades := grade_codes(grade, CHAIN_GRADES)) is not None:
            kept &= frame["grade"].isin([CHAIN_GRADES[code] for code in grades])
        if some:
            kept &= frame["score"].notna()
        if (variables := self._optional(variable)) is not None:
            kept &= np.array([np.isin(one, variables).any() for one in frame["nodes"]], dtype=bool)
        return self._filtered(frame[kept].drop(columns="nodes"), None, max_q, top)

    def _scored_chains(self, chosen: list[Setting], threshold: float) -> pd.DataFrame:
        frames, grid = [], (self.grid, chosen, list(self.cube.children), threshold)
        place, letter_of = self.held.places(self.variables.names), self.cube.attrs["letters"]
        for subset in self.richest:
            for nodes, frame in chains_by_route(self.evidence, subset):
                layers = self.variables.layer[nodes[:1].ravel()]
                letters = [letter_of.get(layer, "") for layer in layers]
                for name, values in standing(*grid, subset, place[nodes], letters).items():
                    frame.insert(frame.columns.get_loc("shrinks"), name, values)
                frames.append(frame.assign(nodes=pd.Series(nodes.tolist(), frame.index, object)))
            if len(behind := mediated_chains(self.evidence, subset)):
                names = behind[["source", "via", "target"]].to_numpy()
                nodes = self.variables.places(names.ravel()).reshape(names.shape)
                frames.append(behind.assign(nodes=nodes.tolist()))
        return one_table(frames)

    @with_parameters
    def routes(
        self, *, cause: Any = None, variable: Any = None, top: int | None = None
    ) -> pd.DataFrame:
        """Say of each effect that was found whether anything measured explains it.

        The columns are those of routes.csv. The `answer` is "mediated", "ruled out", "too few data"
        or "not tested".

        Examples
        --------
        >>> unexplained = results.routes().query("answer != 'mediated'")
        """
        return self._asked(route_table(self.evidence), cause, variable, None, top)

    def explain(self, source: str, target: str, *, omics: Any = None) -> str:
        """Say in words what is known of how one thing affects another.

        It gives the total effect if the source was assigned, then the routes and what they leave,
        and then a line for each lag at which the link itself was tested.

        Parameters
        ----------
        source, target : str
            Names and labels match in any case. The source may be a treatment.
        omics : str, optional
            The subset of layers for the link. By default, the richest.

        Examples
        --------
        >>> source, target = results.links().loc[0, ["source", "target"]]
        >>> "is direct" in results.explain(source, target)
        True
        """
        starts, ends = (self._names(one, "variable") for one in (source, target))
        effects = self.effects()
        effects = effects[
            effects[["cause", "level"]].isin(starts).any(axis=1) & effects["target"].isin(ends)
        ]
        starts += source_names(effects, self.variables.names).tolist()
        chains, routes = (
            table[table["source"].isin(starts) & table["target"].isin(ends)]
            for table in (self.chains().query("grade != ''"), self.routes())
        )
        story = list(story_of(effects, chains, routes))
        links = self._link_lines(starts, ends, omics)
        return "\n".join([*story, *links]) or self._why_no_link(source, target, omics)

    @cached_property
    def model(self) -> Forecaster:
        """The fitted model, if the study has a `[forecast]` section."""
        held_out = self.evidence.node("held_out")
        if held_out is None or not (arrays := self.evidence.arrays("model")):
            raise InputError(
                f"{self.title} has no forecasts. Add the line [forecast] to the study file and run "
                "it again, or use the command fit."
            )
        checked = self.evidence.table("forecast", SKILL_ARRAYS), held_out
        return Forecaster(arrays, self.given_labels, partial(tuple, checked))  # type: ignore[arg-type]

    @cached_property
    def visits(self) -> pd.DataFrame:
        """Each visit's subject and time, and whether it has every layer."""
        return visit_table(self.series)

    def counts(self, subset: str) -> pd.DataFrame:
        """Count a richest subset's tested and found links and chains, by swap. 0 is no swap."""
        return count_table(self.evidence, subset)

    @cached_property
    def tables(self) -> dict[str, Table]:
        """The tables that these results have, by name."""
        return {name: one for name, one in declared_tables().items() if one.is_in(self)}

    def place_for(self, name: str) -> Path:
        """Give a path among the results, unless a later run has taken their folder."""
        if current_run(self.path) != self._stores.run:
            raise InputError(f"A later run has replaced {self.path}. Open the results again.")
        return self.path / name


def declared_tables() -> dict[str, Table]:
    tables = [table for question in QUESTIONS for table in question.tables]
    return {table.name: table for table in (*tables, _AUDIT)}


def _audit_rows(audit: pd.DataFrame) -> Rows:
    return whole(audit.assign(names=audit["names"].map("; ".join)))


def as_results(results: Results | UserPath) -> Results:
    return results if isinstance(results, Results) else open_results(results)


def open_results(out: UserPath, *, labels: Any = None) -> Results:
    """Open the results in a folder. A later run in that folder does not change them.

    Parameters
    ----------
    out : path
        The folder of a run that has ended, or one that holds its cube.zarr alone.
    labels : path, DataFrame or dict, optional
        Names to show in figures, by the variables' IDs.

    Examples
    --------
    >>> mg.open_results("out").verdict.state
    'chains'
    """
    path = user_path(out).absolute()
    if (path / "zarr.json").exists() and path.name != CUBE:
        raise InputError(f"{path} is a store. Name its folder, and call the cube {CUBE}.")
    path = path.parent if path.name == CUBE else path
    return Results(path, open_stores(path), labels)
