"""The link tests of every subset, as a question."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr

from metalica_grid.core.arrays import Arrays
from metalica_grid.core.errors import some
from metalica_grid.core.schema import declared, unanswered
from metalica_grid.data.grades import LEVEL
from metalica_grid.data.layers import Variables, richest
from metalica_grid.data.series import Series
from metalica_grid.io.stores.evidence import round_noise, rule_nodes
from metalica_grid.links import planning, steps
from metalica_grid.links.adjust.amounts import adds_up
from metalica_grid.links.adjust.resemblance import described
from metalica_grid.links.arrays import FACTOR_ARRAYS, KNOWLEDGE_ARRAYS, LINK_ARRAYS
from metalica_grid.links.fit.blocks import allowed_links
from metalica_grid.links.queries import TABLES
from metalica_grid.question.protocol import Answered, Earlier, Nodes, Question
from metalica_grid.question.setup import Request, Setup, too_wide
from metalica_grid.question.tasks import Work

MOST_LINKS = 20_000_000  # in one subset; rating each takes about 400 bytes
LINKS_FOR_EACH_WRITER = 1_500_000
_MARKING_NOISE = ("grade", "q", "association_q")


class Links(Question):
    name, tables = "links", TABLES

    def check(self, study: Request, variables: Variables, subsets: Mapping[str, list[str]]) -> None:
        layer = variables.layer
        # A poorer subset may have more links, but is then narrowed.
        held = (layer[np.isin(layer, subsets[one])] for one in richest(list(subsets)))
        links = max(planning.count_links(study, own) for own in held)
        if links > MOST_LINKS:
            raise too_wide(study, f"there are {links:,} links to test", MOST_LINKS)

    def work(self, setup: Setup, earlier: Earlier) -> list[Work]:
        groups, found = len(setup.whole.design.groups), []
        for subset in setup.omics:
            problem = planning.links_among(setup, planning.tested_variables(setup, subset))
            found.append(work := Work(self.name, {"omics": subset}, problem, planning.VERSION))
            compared = groups if groups > 1 and subset in richest(setup.omics) else 0
            planning.add_fits(setup, work, steps.fit, groups=compared)
            planning.add_rating(setup, work, steps.rate, work.blocks, 1 / 6)
        return found

    def remarks(self, setup: Setup, work: Sequence[Work]) -> Iterator[str]:
        if copies := [" = ".join(own) for own in _copies(setup.whole)]:
            yield (
                f"some subjects have the very same values ({some(copies, most=3)}), and count "
                "twice; if they are copies, exclude all but one under [samples]"
            )
        for subset in _narrowed(setup, work):
            yield (
                f"{subset} has too many links, and is tested on the networks' features alone; "
                f'[grid] omics = "{subset}" in a study of its own would test them all'
            )

    def facts(self, setup: Setup, work: Sequence[Work]) -> dict[str, Any]:
        tested, narrowed = list(setup.study.tested), sorted(_narrowed(setup, work))
        linear = [one.cell["omics"] for one in work if adds_up(setup.given(one.problem))]
        facts = {"constraint": tested, "method_version": planning.VERSION}
        return facts | {"narrowed": narrowed, "linear": linear}

    def shares(self, work: Work) -> Sequence[Collection[str]]:
        names = [name for name in LINK_ARRAYS if name not in _MARKING_NOISE]
        count = min(work.problem.links // LINKS_FOR_EACH_WRITER, len(names))
        return [names[first::count] for first in range(count)]

    def nodes(self, setup: Setup, answered: Answered) -> Nodes:
        for work, answer in answered:
            yield (subset := work.cell["omics"]), xr.Dataset()
            if answer is None:  # its links are listed without any answer
                links, _ = allowed_links(work.problem.allowed)
                links |= unanswered(LINK_ARRAYS, len(links["lag"]))
                yield from link_nodes(setup, work, links)
                continue
            yield from link_nodes(setup, work, answer["links"])
            if count := len((scores := answer["factors"])["loading"]):
                loading = np.full((count, len(setup.whole.ends)), np.nan)
                loading[:, work.problem.variables] = scores["loading"]
                factors = {"loading": loading} | described(setup.whole, scores)
                yield f"{subset}/factors", declared(FACTOR_ARRAYS, factors)


def link_nodes(setup: Setup, work: Work, links: Arrays) -> Nodes:
    """Label links whose ends are positions in the work's own series."""
    places = np.append(setup.ends_of(work.problem), np.int32(-1))
    links |= {
        end: places[links[end]] for end in links.keys() & {"source", "target", "explained_by"}
    }
    if setup.known is not None:
        links["known"] = setup.known[links["source"], links["target"]]
    if work.bulky:
        round_noise(
            links,
            (links["grade"] == 0) & ~(np.fmin(links["q"], links["association_q"]) <= 2 * LEVEL),
        )
    return rule_nodes(work.cell["omics"], links, setup.whole.ends, LINK_ARRAYS | KNOWLEDGE_ARRAYS)


def _narrowed(setup: Setup, work: Sequence[Work]) -> list[str]:
    return [one.cell["omics"] for one in work if planning.is_narrowed(setup, one)]


def _copies(series: Series) -> list[list[str]]:
    """Group the subjects whose whole series are alike."""
    alike: dict[int, list[str]] = {}
    for name, own in zip(
        series.subjects,
        np.split(series.values, np.flatnonzero(np.diff(series.subject)) + 1),
        strict=True,
    ):
        if len(own) > 1:
            alike.setdefault(hash(own.round(9).tobytes()), []).append(name)
    return [own for own in alike.values() if len(own) > 1]
