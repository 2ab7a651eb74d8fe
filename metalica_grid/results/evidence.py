"""The stored evidence as labelled tables, and as the q of the grid's findings."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from metalica_grid.chains.search import only_known
from metalica_grid.core.arrays import Arrays, Floats, Ints, joined, taken
from metalica_grid.data.constraints import rows_by_rule, rules_of
from metalica_grid.data.facts import PRIORS
from metalica_grid.data.grades import BASES, CHAIN_GRADES, LINK_GRADES, REASONS
from metalica_grid.data.layers import richest
from metalica_grid.data.schema import COUNT_ARRAYS
from metalica_grid.io.stores.evidence import Tested, position, read_tested
from metalica_grid.knowledge.enrichment import enrichment
from metalica_grid.links.listing import EVERY_LINK, LinkFilter, surest_first
from metalica_grid.links.rate.grading import claimed_effects
from metalica_grid.networks.unrolling.findings import Kind, Pair
from metalica_grid.networks.unrolling.settings import Axes
from metalica_grid.stats.fdr import LEVEL
from metalica_grid.stats.joint import Family, LinkGraph

LINK_COLUMNS = (
    *("omics", "source", "target", "lag", "effect", "low", "high", "p", "q", "grade", "subjects"),
    *("known", "association_effect", "association_q", "set", "set_q", "within_effect"),
    *("between_effect", "rests_on", "why_not_direct", "share", "prior", "prior_weight"),
    *("q_without_prior", "association_q_without_prior"),
)
_ESTIMATE = ("low", "high", "p", "q")
EVENT_COLUMNS = ("event", "target", "effect", *_ESTIMATE, "subjects")
DIFFERENCE_COLUMNS = (
    *("source", "target", "lag", "groups", "difference", *_ESTIMATE, "first_effect", "first_low"),
    *("first_high", "second_effect", "second_low", "second_high", "omics"),
)
_SHOWN_FEATURES = 5


class Evidence:
    def __init__(self, tree: Any) -> None:
        self.facts = tree.attrs
        self.layer_of = tree["layer"].values
        self.axes = Axes.over(
            tree["variable"].values, self.layer_of, self.facts["letters"], self.facts["omics"]
        )
        self._tree = tree
        self._graphs: dict[str, LinkGraph] = {}
        self._families: dict[tuple[Kind, Pair], Family] = {}

    @cached_property
    def tested(self) -> dict[str, Tested]:
        return {subset: read_tested(self._tree, subset) for subset in self.axes.subsets}

    @property
    def headline(self) -> list[str]:
        """The subsets that no other one contains."""
        return richest(self.axes.subsets)

    def counts(self, subset: str) -> pd.DataFrame:
        """Count the links and chains of each grade, by swap. The real cohort is swap 0."""
        counts = self.tested[subset].counts
        return pd.DataFrame(counts.values(), pd.Index(list(counts), dtype=int), list(COUNT_ARRAYS))

    def links(
        self, subsets: Sequence[str], rows: int | None = None, wanted: LinkFilter = EVERY_LINK
    ) -> Iterator[pd.DataFrame]:
        """List the subsets' links, surest first, `rows` at a time or else whole."""
        tables = [self.tested[one].links for one in subsets]
        table, row = surest_first(tables, wanted)
        for page in np.split(np.arange(len(row)), range(rows, len(row), rows) if rows else []):
            parts = (taken(own, row[page][table[page] == at]) for at, own in enumerate(tables))
            links = taken(joined(parts), np.argsort(np.argsort(table[page], kind="stable")))
            yield self._link_table(links | {"omics": np.array(subsets, dtype=object)[table[page]]})

    def _link_table(self, links: Arrays) -> pd.DataFrame:
        words = {"grade": LINK_GRADES, "rests_on": BASES, "why_not_direct": REASONS}
        words |= {"source": self.axes.names, "target": self.axes.names}
        words |= {"prior": PRIORS} if "prior" in links else {}
        columns = links | {
            name: np.array(own, dtype=object)[links[name]] for name, own in words.items()
        }
        explained, in_set = links["explained_by"] >= 0, links["set"] > 0
        by = links["explained_by"][explained]
        own_past = (by == links["source"][explained]) | (by == links["target"][explained])
        columns["why_not_direct"][explained] += (
            np.where(own_past, " the past of ", " ").astype(object) + self.axes.names[by]
        )
        withheld = (self.facts["smoothed"] & (links["lag"] > 0)) | (not self.facts["real_time"])
        columns["why_not_direct"][withheld] = "not tested, because the series are smoothed"
        columns["set"] = np.full(len(in_set), "", dtype=object)
        columns["set"][in_set] = (
            links["omics"][in_set] + "-" + links["set"][in_set].astype(str).astype(object)
        )
        columns |= {name: links[name].astype(int) for name in ("lag", "subjects")}
        return pd.DataFrame({name: columns[name] for name in LINK_COLUMNS if name in columns})

    @cached_property
    def events(self) -> pd.DataFrame:
        """Each event's effect on each feature, surest first."""
        frames = [node.to_dataframe().reset_index() for _, node in self._nodes("events")]
        return _by_q(frames, EVENT_COLUMNS).drop_duplicates(["event", "target"], ignore_index=True)

    @cached_property
    def differences(self) -> pd.DataFrame:
        """Each link for each pair of groups, surest first, with the slope in both."""
        frames = []
        for subset, node in self._nodes("differences"):
            effects = node[["effect", "effect_low", "effect_high"]]
            for at, pair in enumerate(combinations(node["group"].values, 2)):
                frame = node.drop_dims("group").isel(groups=at).to_dataframe().assign(omics=subset)
                for side, group in zip(("first", "second"), pair, strict=True):
                    own = effects.sel(group=group).items()
                    frame = frame.assign(
                        **{f"{side}_{key.removeprefix('effect_')}": one.values for key, one in own}
                    )
                frames.append(frame)
        return _by_q(frames, DIFFERENCE_COLUMNS)

    def table(self, name: str, columns: Iterable[str]) -> pd.DataFrame:
        """Give a table that belongs to no subset. It has no rows if the study gave none."""
        node = self._tree.children.get(name)
        return pd.DataFrame({key: [] if node is None else node[key].values for key in columns})

    def _nodes(self, name: str) -> Iterator[tuple[str, Any]]:
        for subset in self.headline:
            if name in self._tree[subset].children:
                yield subset, self._tree[subset][name].to_dataset(inherit=False)

    def factors(self) -> pd.DataFrame:
        """List the hidden factors that were removed from each subset."""
        rows = []
        for subset, (*_, factors) in self.tested.items():
            for at, loading in enumerate(factors.get("loading", ())):
                features = "; ".join(
                    self.axes.names[np.argsort(-np.abs(loading))[:_SHOWN_FEATURES]]
                )
                described = factors["varies"][at], np.nanmean(loading**2), factors["resembles"][at]
                rows.append((subset, at + 1, *described, features))
        return pd.DataFrame(
            rows, columns=["omics", "factor", "varies", "share", "resembles", "features"]
        )

    def between(self, subset: str, source: Ints, target: Ints, lag: Ints) -> pd.DataFrame:
        """Look links up by their ends, at the surer lag where `lag` is -1.

        The index says which was asked for. A link that is not allowed has no row.
        """
        every, size, lags = self.tested[subset].links, len(self.layer_of), np.arange(2)
        places = position(every["lag"].astype(np.int64), every["source"], every["target"], size)
        wanted = position(lags, source[:, None], target[:, None], size)
        rows = np.searchsorted(places, wanted)
        held = (np.append(places, -1)[rows] == wanted) & (lag[:, None] != lags[::-1])
        allowed = np.flatnonzero(held.any(axis=1) & (np.maximum(source, target) < size))
        links = taken(every, np.where(held, rows, rows[:, ::-1])[allowed].ravel())
        links = taken(
            links, LinkGraph(links, size).surest(np.arange(len(allowed) * 2).reshape(-1, 2))
        )
        omics = np.full(len(allowed), subset, dtype=object)
        return self._link_table(links | {"omics": omics}).set_index(allowed)

    @cached_property
    def judged_in(self) -> dict[tuple[str, str], str]:
        judged: dict[tuple[str, str], str] = {}
        for subset in sorted(self.axes.subsets, key=len, reverse=True):
            for source, target, _ in sorted(rules_of(self.tested[subset].links, self.layer_of)):
                # A layer's links to itself mostly stand for what its subset leaves out.
                if source != target or source == "taxa" or subset in self.headline:
                    judged.setdefault((source, target), subset)
        return judged

    def tests_by_variable(self) -> Ints:
        counts = np.zeros(len(self.layer_of), dtype=np.int64)
        for subset in set(self.judged_in.values()):
            links = self.tested[subset].links
            tested = np.isfinite(np.fmin(links["q"], links["association_q"]))
            for rule, rows in rows_by_rule(links, self.layer_of).items():
                if self.judged_in.get(rule[:2]) == subset:
                    ends = [links[end][rows[tested[rows]]] for end in ("source", "target")]
                    counts += np.bincount(np.concatenate(ends), minlength=len(counts))
        return counts

    def routes(self, subset: str) -> Iterator[tuple[Ints, pd.DataFrame]]:
        """Give the nodes and the table of a `headline` subset's chains, by the layers crossed."""
        links, chains, *_ = self.tested[subset]
        rows = chains.get("link", np.empty((0, 2), dtype=np.int64))
        crossed = np.where(rows < 0, "", self.layer_of[links["target"][rows]])
        layers = np.column_stack([self.layer_of[links["source"][rows[:, 0]]], crossed]).tolist()
        groups = pd.Series(rows[:, 0]).groupby(list(map(str, layers))).indices.values()
        for own in groups or [np.empty(0, dtype=int)]:
            steps = rows[own][:, (rows[own] >= 0).all(axis=0)]
            nodes = np.column_stack([links["source"][steps], links["target"][steps[:, -1]]])
            yield nodes, self._chain_table(subset, own, steps, nodes).set_index(own)

    def chains(self, subset: str) -> pd.DataFrame:
        """List the chains of one of the `headline` subsets, surest first."""
        return pd.concat(table for _, table in self.routes(subset)).sort_index()

    def _chain_table(self, subset: str, chosen: Ints, rows: Ints, nodes: Ints) -> pd.DataFrame:
        links = self.tested[subset].links
        names, effects = self.axes.names[nodes], claimed_effects(taken(links, rows))
        grades = np.array(CHAIN_GRADES, dtype=object)[
            self.tested[subset].chains.get("grade", rows[:, 0])[chosen]
        ]
        known = only_known(taken(links, rows)) & (grades == "lead")[:, None]
        effects[known] = np.nan

        def stored(name: str) -> Floats:
            return self.tested[subset].chains.get(name, np.empty(0))[chosen]

        direct = {name: stored(name) for name in ("direct_effect", "direct_given_via", "shrink_p")}
        smaller = np.abs(direct["direct_given_via"]) < np.abs(direct["direct_effect"])
        shrinks = pd.Series(smaller & (direct["shrink_p"] <= 0.05), dtype="boolean")
        columns = {
            "source": names[:, 0],
            "via": np.array([" > ".join(row) for row in names[:, 1:-1]], dtype=object),
            "target": names[:, -1],
            "q": stored("q"),
            "grade": grades,
            # In brackets, since a spreadsheet takes a leading sign for a formula.
            "signs": [
                "".join(row) for row in np.select([known, effects > 0], ["(?)", "(+)"], "(-)")
            ],
            "effect": effects.prod(axis=1),
            "shrinks": shrinks.mask(np.isnan(direct["shrink_p"])),
            **direct,
            "omics": subset,
            "subjects": links["subjects"][rows].min(axis=1).astype(int),
        }
        if "known" in links:
            columns["known_links"] = links["known"][rows].sum(axis=1)
        for step, own in enumerate(rows.T, start=1):
            columns |= {
                f"effect_{step}": effects[:, step - 1],
                f"q_{step}": np.where(known[:, step - 1], np.nan, links["q"][own]),
            }
            columns[f"grade_{step}"] = np.array([*LINK_GRADES, "known"], dtype=object)[
                np.where(known[:, step - 1], -1, links["grade"][own])
            ]
            # Text, as in the grid's tables, where it can also be "both".
            columns[f"lag_{step}"] = links["lag"][own].astype(str).astype(object)
        return pd.DataFrame(columns)

    def enrichment(self) -> pd.DataFrame:
        """For each subset, the known links among those found, against chance."""
        rows, layer = [], pd.factorize(self.layer_of)[0]
        for subset, (links, *_) in self.tested.items():
            if (known := links.get("known")) is None:
                continue
            tested, found = (
                np.isfinite(links["q"]),
                links.get("q_without_prior", links["q"]) <= LEVEL,
            )
            rule = (layer[links["source"]] << 16) + (layer[links["target"]] << 8) + links["lag"]
            counts = (one.sum() for one in (tested, tested & known, found, found & known))
            rows.append((subset, *counts, *enrichment(known[tested], found[tested], rule[tested])))
        columns = ["omics", "tested", "known", "found", "known_found", "expected", "p"]
        return pd.DataFrame(rows, columns=columns)

    def rate(self, grid: Axes, kind: Kind, pair: Pair, nodes: Ints) -> Floats:
        """Give the q of findings between two networks, whose variables are the `grid`'s."""
        if (kind, pair) not in self._families:
            base, richer = (self._among(grid, grid.subsets[one]) for one in pair[:2])
            self._families[kind, pair] = Family(
                kind, base.row >= 0, richer, grid.of_layers(pair[2])
            )
        return self._families[kind, pair].q(nodes)

    def _among(self, grid: Axes, subset: str) -> LinkGraph:
        if subset not in self._graphs:
            links, place = self.tested[subset].links, grid.places(self.axes.names)
            links = taken(
                links, np.flatnonzero((place >= 0)[links["source"]] & (place >= 0)[links["target"]])
            )
            links |= {end: place[links[end]] for end in ("source", "target")}
            self._graphs[subset] = LinkGraph(links, len(grid.names))
        return self._graphs[subset]


def _by_q(frames: list[pd.DataFrame], columns: Sequence[str]) -> pd.DataFrame:
    frame = pd.concat(frames) if frames else pd.DataFrame(columns=columns)
    return frame[list(columns)].sort_values(["q", "p"], kind="stable", ignore_index=True)
