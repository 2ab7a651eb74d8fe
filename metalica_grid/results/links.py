"""Querying the tested links."""

from typing import Any

import pandas as pd

from metalica_grid.core.arguments import check_limits
from metalica_grid.core.arrays import Ints
from metalica_grid.core.errors import InputError, suggest
from metalica_grid.data.grades import LINK_GRADES
from metalica_grid.links.explanation import explanation
from metalica_grid.links.listing import LinkFilter
from metalica_grid.networks.unrolling.settings import listed
from metalica_grid.results.evidence import LINK_COLUMNS
from metalica_grid.results.knowledge import KnowledgeQueries


class LinkQueries(KnowledgeQueries):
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

        Parameters
        ----------
        omics : str or list of str, optional
            Subsets of layers, such as "TGM".
        variable : str or list of str, optional
            Keep the rows that involve any of these variables, by name or label, ignoring case.
        grade : str or list of str, optional
            Any of "direct", "one of a set", "associated" and "measured". Unless "direct" is among
            them, the rows are sorted by the q of their own grade, or by their measured share.
        max_q : float, optional
            Keep the rows whose q is at most this.
        top : int, optional
            Keep only this many of the best rows.

        Returns
        -------
        pandas.DataFrame
            One row for each link of each subset, with its effect and error rate, as in links.csv.

        Examples
        --------
        >>> len(results.links(omics="TGM", max_q=0.1, top=5))
        5
        """
        check_limits(top, max_q=max_q)
        wanted = LinkFilter(grade_codes(grade, LINK_GRADES), self._optional(variable), max_q, top)
        return next(self._tested().links(self._subsets(omics), wanted=wanted))

    def explain(self, source: str, target: str, *, omics: Any = None) -> str:
        """Say in words what is known of a link, and why it is not direct if it is not.

        Parameters
        ----------
        source, target : str
            Names and labels match in any case.
        omics : str, optional
            The subset of layers. By default, the richest.

        Returns
        -------
        str
            A line for each lag at which the link was tested.

        Examples
        --------
        >>> source, target = results.links().loc[0, ["source", "target"]]
        >>> "is direct" in results.explain(source, target)
        True
        """
        subsets = self.richest if omics is None else self._subsets(omics)
        links = self.links(omics=subsets, variable=target)
        starts, ends = (self.axes.names[self.variables(name)] for name in (source, target))
        rows = links[links["source"].isin(starts) & links["target"].isin(ends)]
        lines = [explanation(row, links) for row in rows.itertuples()]
        reason = "the constraint does not allow it"
        if set(subsets) & set(self._tested().facts.get("narrowed", ())):
            reason += ", or because this subset was tested on the networks' features alone"
        return "\n".join(lines) or f"{source} > {target} was not tested, because {reason}."

    def factors(self) -> pd.DataFrame:
        """List the hidden factors that were removed before links were tested for being direct.

        Returns
        -------
        pandas.DataFrame
            One row for each factor of each subset, as in factors.csv.

        Examples
        --------
        >>> len(results.factors())
        0
        """
        return self._tested().factors()

    def links_between(self, asked: pd.DataFrame) -> pd.DataFrame:
        """Look links up by `source` and `target` positions, `lag` (-1: the surer) and `omics`.

        A blank `omics` is the richest subset that allows the link. One that none allows is NaN.
        """
        found = [pd.DataFrame(columns=LINK_COLUMNS, dtype=float)]
        for subset in sorted(self.axes.subsets, key=len, reverse=True) if self._evidence else ():
            if len(own := asked[asked["omics"].isin([subset, ""])]):
                links = self._tested().between(subset, *own[["source", "target", "lag"]].values.T)
                found += [links.set_index(own.index[links.index])] if len(links) else []
        links = pd.concat(found[1:] or found)
        return links[~links.index.duplicated()].reindex(asked.index)

    def tests_by_variable(self) -> Ints:
        """Count the tested links in which each variable takes part, where they are `judged_in`."""
        return self._tested().tests_by_variable()

    @property
    def judged_in(self) -> dict[tuple[str, str], str]:
        """The richest subset that allows links from one layer to another, by the two layers."""
        return self._tested().judged_in

    @property
    def n_links(self) -> int:
        """The number of rows that `links` has in all."""
        return sum(len(one.links["p"]) for one in self._tested().tested.values())


def grade_codes(asked: Any, grades: tuple[str, ...]) -> list[int] | None:
    for word in () if asked is None else listed(asked):
        if word not in grades:
            raise InputError(f"There is no grade {word!r}. {suggest(word, grades[1:])}")
    return None if asked is None else [grades.index(word) for word in listed(asked)]
