"""Querying what stratified tables measured, and what knowledge adds to the links."""

from typing import Any

import pandas as pd

from metalica_grid.knowledge.arrays import MEASURED_ARRAYS, MECHANISM_ARRAYS
from metalica_grid.knowledge.enrichment import enrichment_table
from metalica_grid.question.answers import Answers
from metalica_grid.question.docstrings import with_parameters
from metalica_grid.question.tables import Table


class KnowledgeQueries(Answers):
    def measured(self) -> pd.DataFrame:
        """List which taxa carry which genes according to the stratified tables, unfiltered.

        Returns
        -------
        pandas.DataFrame
            As in measured.csv. It has no rows if no table is stratified.

        Examples
        --------
        >>> len(results.measured())
        0
        """
        return self.evidence.table("measured", MEASURED_ARRAYS)

    @with_parameters
    def mechanisms(self, *, variable: Any = None, top: int | None = None) -> pd.DataFrame:
        """List the cross-feeding leads, best first, and the genes behind links to compounds.

        Returns
        -------
        pandas.DataFrame
            As in mechanisms.csv. It has no rows if the study has no `[knowledge]`.

        Examples
        --------
        >>> len(results.mechanisms(top=10))
        0
        """
        return self._filtered(
            self.evidence.table("mechanisms", MECHANISM_ARRAYS), variable, top=top
        )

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
        return enrichment_table(self.evidence)


TABLES = (
    Table(
        "mechanisms",
        exists=lambda results: results.has_tests and results.evidence.links_have("prior"),
    ),
    Table("measured"),
    Table("enrichment"),
)
