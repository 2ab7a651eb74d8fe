"""The tables of what strata measured and what knowledge adds: their arrays and their queries."""

from typing import Any

import pandas as pd

from metalica_grid.core.schema import Array
from metalica_grid.knowledge.enrichment import enrichment_table
from metalica_grid.question.answers import Answers, with_parameters
from metalica_grid.question.protocol import Table

MEASURED_ARRAYS = {
    "source": Array(("link",), "the taxon, as the stratified table names it", ""),
    "target": Array(("link",), "the gene, likewise", ""),
    "share": Array(("link",), "the taxon's mean share of the gene, where the gene is found"),
    "samples": Array(("link",), "the samples in which the taxon has some of it", 0),
    "predicted": Array(("link",), "whether the table was predicted from the taxa", False),
}
_ROW = ("mechanism",)
MECHANISM_ARRAYS = {
    "source": Array(_ROW, "the taxon whose link to a compound was found", ""),
    "via": Array(_ROW, "its gene; or for a cross-feeding lead, the compound", ""),
    "target": Array(_ROW, "the compound; or for a lead, the taxon that consumes it", ""),
    "kind": Array(_ROW, "gene, or cross-feeding lead", ""),
    "step_1": Array(_ROW, "what stands behind the first step: shown here, measured or known", ""),
    "q_1": Array(_ROW, "its q, if it was shown here"),
    "step_2": Array(_ROW, "what stands behind the second step", ""),
    "q_2": Array(_ROW, "its q, if it was shown here"),
    "link_grade": Array(_ROW, "the grade of the link from the taxon to the compound", ""),
    "link_effect": Array(_ROW, "that link's effect"),
    "link_q": Array(_ROW, "the q of that link's grade"),
    "share": Array(_ROW, "the taxon's share of the gene, if that was measured"),
    "note": Array(_ROW, "what else speaks for or against it", ""),
}


class KnowledgeQueries(Answers):
    def measured(self) -> pd.DataFrame:
        """List which taxa carry which genes according to the stratified tables, unfiltered.

        The columns are those of measured.csv. It has no rows if no table is stratified.

        Examples
        --------
        >>> len(results.measured())
        0
        """
        return self.evidence.table("measured", MEASURED_ARRAYS)

    @with_parameters
    def mechanisms(self, *, variable: Any = None, top: int | None = None) -> pd.DataFrame:
        """List the cross-feeding leads, best first, and the genes behind links to compounds.

        The columns are those of mechanisms.csv. It has no rows if the study has no `[knowledge]`.

        Examples
        --------
        >>> len(results.mechanisms(top=10))
        0
        """
        table = self.evidence.table("mechanisms", MECHANISM_ARRAYS)
        return self._filtered(table, variable, top=top)

    def enrichment(self) -> pd.DataFrame:
        """Compare the known links that were found with what chance would find.

        There is a row for each subset, or none if the study names no known links.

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
