"""The tables that knowledge stores."""

from metalica_grid.core.schema import Array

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
