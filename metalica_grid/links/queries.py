"""Querying the tested links, as tables or in words."""

from typing import Any

import pandas as pd

from metalica_grid.core.arguments import check_limits, grade_codes
from metalica_grid.data.grades import LINK_GRADES
from metalica_grid.links.listing import LinkFilter
from metalica_grid.links.tables import factor_table, link_pages
from metalica_grid.question.answers import Answers, with_parameters
from metalica_grid.question.protocol import MOST_LINKS_OF_NOISE, Pages, Rows, Table

_BASES = {
    "within subjects": "changes within subjects",
    "between subjects": "differences between subjects, which are more open to confounding",
    "both": "both changes within subjects and differences between them",
}


class LinkQueries(Answers):
    @with_parameters
    def links(
        self,
        *,
        omics: Any = None,
        variable: Any = None,
        grade: Any = None,
        max_q: float | None = None,
        top: int | None = None,
    ) -> pd.DataFrame:
        """List the tested links, with the strongest evidence first. No learner affects them.

        The grades are "direct", "one of a set", "associated" and "measured". Unless "direct" is
        among those asked for, rows are sorted by the q of their own grade, or by their share. There
        is a row for each link of each subset, with its effect and error rate, as in links.csv.

        Examples
        --------
        >>> len(results.links(omics="TGM", max_q=0.1, top=5))
        5
        """
        check_limits(top, max_q=max_q)
        wanted = LinkFilter(grade_codes(grade, LINK_GRADES), self._optional(variable), max_q, top)
        return next(link_pages(self.evidence, self._subsets(omics), wanted))

    def _link_lines(self, starts: list[str], ends: list[str], omics: Any) -> list[str]:
        subsets = self.richest if omics is None else self._subsets(omics)
        if not (ends := [name for name in ends if name in self.variables.place]):
            return []
        links = self.links(omics=subsets, variable=ends)
        rows = links[links["source"].isin(starts) & links["target"].isin(ends)]
        return [explanation(row, links) for row in rows.itertuples()]

    def _why_no_link(self, source: str, target: str, omics: Any) -> str:
        subsets = self.richest if omics is None else self._subsets(omics)
        reason = "the constraint does not allow it"
        if set(subsets) & set(self.evidence.facts.get("narrowed", ())):
            reason += ", or because this subset was tested on the networks' features alone"
        return f"{source} > {target} was not tested, because {reason}."

    def factors(self) -> pd.DataFrame:
        """List the hidden factors that were removed before links were tested for being direct.

        There is a row for each factor of each subset, as in factors.csv.

        Examples
        --------
        >>> len(results.factors())
        0
        """
        return factor_table(self.evidence)


def _link_rows(results: Answers) -> Rows:
    def pages(size: int, most: int) -> Pages:
        # A link of a weaker grade may have any q, and so may stand anywhere.
        wanted = LinkFilter(top=most, every_graded=True)
        return link_pages(results.evidence, results.subsets, wanted, size)

    return Rows(pages, sum(len(results.evidence.links(one)["q"]) for one in results.subsets))


TABLES = (
    Table(
        "links",
        exists=lambda results: results.has_tests,
        paged=_link_rows,
        most_noise=MOST_LINKS_OF_NOISE,
    ),
    Table("factors"),
)


def explanation(link: Any, links: pd.DataFrame) -> str:
    """Word a row of a table of `links`, which also holds the other members of its set."""
    when = "a step later" if link.lag else "same visit"
    name = f"{link.source} > {link.target} ({when}, in {link.omics})"
    basis = f" This rests on {_BASES[link.rests_on]}." if link.rests_on else ""
    why = f": {link.why_not_direct}" if link.why_not_direct else ""
    if link.grade == "measured":
        tested = (
            f"Its q as a direct link is {link.q:.2g}"
            if pd.notna(link.q)
            else f"It was {link.why_not_direct or 'not tested'}"
        )
        return f"{name} is measured: the taxon has {link.share:.1%} of the gene. {tested}."
    if link.grade == "direct":
        interval = f"{link.effect:+.2g}, from {link.low:.2g} to {link.high:.2g}"
        return f"{name} is direct (q = {link.q:.2g}). Its effect is {interval}.{basis}"
    if link.grade == "one of a set":
        members = ", ".join(links.loc[links["set"] == link.set, "source"])
        return (
            f"{name} is one of a set (q = {link.set_q:.2g}). One of {members} is direct, and there "
            f"is too little data to say which.{basis}"
        )
    if link.grade == "associated":
        figures = f"{link.association_effect:+.2g}, q = {link.association_q:.2g}"
        return f"{name} is associated ({figures}), but not shown to be direct{why}.{basis}"
    if link.why_not_direct.startswith("not tested"):
        return f"{name} was {link.why_not_direct}."
    if pd.isna(link.q) and pd.isna(link.association_q):
        return f"{name} was not tested: too little data. Too few subjects have both ends there."
    return f"{name} is not shown to be direct{why}."
