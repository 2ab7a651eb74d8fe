"""The arrays that the link tests store."""

from metalica_grid.core.schema import Array, coded
from metalica_grid.data.facts import PRIORS
from metalica_grid.data.grades import BASES, LINK_GRADES, MEASURED, REASONS
from metalica_grid.stats.estimates import estimate_arrays

_LINK = ("source", "target")
LINK_ARRAYS = {
    **estimate_arrays(_LINK, "the slope of the target on the source, given the controls"),
    "q": Array(_LINK, "the false discovery rate of the claim that this very link is direct"),
    "local_fdr": Array(_LINK, "the chance that this very link is not direct"),
    "subjects": Array(_LINK, "subjects that add to the evidence", 0),
    "grade": Array(
        _LINK, coded("the strongest claim that the tests show", LINK_GRADES[:MEASURED]), 0
    ),
    "association_effect": Array(_LINK, "the slope given only time and covariates"),
    "association_q": Array(_LINK, "the false discovery rate of the association"),
    "set": Array(_LINK, "the number of its set of sources, one of which is direct; 0 if none", 0),
    "set_q": Array(_LINK, "the false discovery rate of the claim that its set has a direct source"),
    "within_effect": Array(_LINK, "the slope within subjects, in the test behind its grade"),
    "between_effect": Array(_LINK, "the slope between subjects, in the test behind its grade"),
    "rests_on": Array(_LINK, coded("the evidence behind its grade", BASES), 0),
    "why_not_direct": Array(_LINK, coded("the reason", REASONS), 0),
    "explained_by": Array(_LINK, "the position of the variable that explains it; -1 if none", -1),
}
# Links have these too, if the study has known links, knowledge or strata.
KNOWLEDGE_ARRAYS = {
    "known": Array(_LINK, "whether the table of known links has it", False),
    "prior": Array(_LINK, coded("what the tables of knowledge say of it", PRIORS), 0),
    "prior_weight": Array(_LINK, "how many times its even share of the error budget it got"),
    "q_without_prior": Array(_LINK, "its q if no knowledge had been given"),
    "association_q_without_prior": Array(_LINK, "the same for its association"),
    "listed": Array(_LINK, "whether the tables say that the source may raise the target", False),
    "share": Array(_LINK, "the taxon's mean share of the gene, if that was measured"),
}
FACTOR_ARRAYS = {
    "loading": Array(("factor", "variable"), "its correlation with what the parents leave"),
    "varies": Array(("factor",), "whether it varies within or between subjects", ""),
    "resembles": Array(("factor",), "the sheet's columns that explain some of it", ""),
}
