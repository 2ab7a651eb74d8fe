"""Every stored array, declared once with its dimensions and its meaning."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from metalica_grid.data.facts import PRIORS
from metalica_grid.data.grades import BASES, CHAIN_GRADES, LINK_GRADES, REASONS


class Array(NamedTuple):
    dims: tuple[str, ...]  # in the cube, those that follow the grid's
    meaning: str
    no_answer: Any = np.nan


def labels(words: Iterable[Any]) -> NDArray[Any]:
    """Make a coordinate. Text is kept as objects, since Zarr cuts fixed-width strings short."""
    listed = list(words)
    return np.array(listed, dtype=object if isinstance(listed[0], str) else None)


def declared(schema: Mapping[str, Array], arrays: Mapping[str, Any], **coords: Any) -> xr.Dataset:
    """Label some of a schema's arrays."""
    return xr.Dataset(
        {
            name: (schema[name].dims, values, {"description": schema[name].meaning})
            for name, values in arrays.items()
        },
        coords=coords,
    )


_VISIT = ("alignment", "subject", "visit")
_CELL = (*_VISIT, "variable")
SERIES_ARRAYS = {
    "value": Array(_CELL, "what the learners are given"),
    "uncentred": Array(_CELL, "the value without trend and covariates, but with its level"),
    "observed": Array(_CELL, "the value as it was measured, on the scale of the analysis"),
    "detected": Array(_CELL, "whether it was above the limit of detection", False),
    "covariate": Array((*_VISIT, "term"), "a covariate's value, or 1 for the visit's category"),
    "time": Array(_VISIT, "the time of the visit"),
    "group": Array(("subject",), "the subject's group; empty if it has none", ""),
    "window_event": Array(("window",), "the event that the window is of", ""),
    "window_subject": Array(("window",), "the subject that it is for", ""),
    "window_start": Array(("window",), "its first time"),
    "window_end": Array(("window",), "its last time"),
    "step": Array(("alignment",), "the time between the two visits of a lagged pair"),
    "time_name": Array(("alignment",), "the name of the time column"),
    "warp_stretch": Array(("subject",), "a, where t becomes a * t + b on the reference's clock"),
    "warp_shift": Array(("subject",), "b, where t becomes a * t + b on the reference's clock"),
    "warp_error": Array(("subject",), "the mean squared gap to the reference after warping"),
}

_EDGE = ("lag", "source", "target")
EDGE_ARRAYS = {
    "support": Array(_EDGE, "share of replicates with the directed edge"),
    "weight": Array(_EDGE, "mean weight over the replicates that have the edge"),
    "allowed": Array(_EDGE, "whether the edge was a candidate", False),
    "mark_support": Array(_EDGE, "share of replicates in which the edge has this mark"),
}
DONE, FAILED, SKIPPED = "done", "failed", "skipped"
EXPERIMENT_ARRAYS = {
    "status": Array((), "how the experiment ended: done, failed or skipped", FAILED),
    "replicates": Array((), "bootstrap draws or subjects behind the support", 0),
    "error": Array((), "why the experiment failed or was skipped", ""),
    "fingerprint": Array((), "equal for cells that are the very same experiment", ""),
}


def _coded(meaning: str, words: Iterable[str]) -> str:
    return f"{meaning}: " + ", ".join(f"{code} {word or 'none'}" for code, word in enumerate(words))


_LINK = ("source", "target")
LINK_ARRAYS = {
    "effect": Array(_LINK, "the slope of the target on the source, given the controls"),
    "low": Array(_LINK, "the lower end of the effect's 95% interval"),
    "high": Array(_LINK, "the upper end of the effect's 95% interval"),
    "p": Array(_LINK, "the two-sided p-value, given the controls"),
    "q": Array(_LINK, "the false discovery rate of the claim that this very link is direct"),
    "local_fdr": Array(_LINK, "the chance that this very link is not direct"),
    "subjects": Array(_LINK, "subjects that add to the evidence", 0),
    "grade": Array(_LINK, _coded("the strongest claim that holds", LINK_GRADES), 0),
    "association_effect": Array(_LINK, "the slope given only time and covariates"),
    "association_q": Array(_LINK, "the false discovery rate of the association"),
    "set": Array(_LINK, "the number of its set of sources, one of which is direct; 0 if none", 0),
    "set_q": Array(_LINK, "the false discovery rate of the claim that its set has a direct source"),
    "within_effect": Array(_LINK, "the slope within subjects, in the test behind its grade"),
    "between_effect": Array(_LINK, "the slope between subjects, in the test behind its grade"),
    "rests_on": Array(_LINK, _coded("the evidence behind its grade", BASES), 0),
    "why_not_direct": Array(_LINK, _coded("the reason", REASONS), 0),
    "explained_by": Array(_LINK, "the position of the variable that explains it; -1 if none", -1),
}
# Links have these too, if the study has known links, knowledge or strata.
KNOWLEDGE_ARRAYS = {
    "known": Array(_LINK, "whether the table of known links has it", False),
    "prior": Array(_LINK, _coded("what the tables of knowledge say of it", PRIORS), 0),
    "prior_weight": Array(_LINK, "how many times its even share of the error budget it got"),
    "q_without_prior": Array(_LINK, "its q if no knowledge had been given"),
    "association_q_without_prior": Array(_LINK, "the same for its association"),
    "listed": Array(_LINK, "whether the tables say that the source may raise the target", False),
    "share": Array(_LINK, "the taxon's mean share of the gene, if that was measured"),
}
CHAIN_ARRAYS = {
    "node": Array(("chain", "position"), "its variables, from source to target", ""),
    "lag": Array(("chain", "step"), "the lag of each link", -1),
    "q": Array(("chain",), "the false discovery rate of the claim that all its links are direct"),
    "grade": Array(("chain",), _coded("the strongest claim that holds", CHAIN_GRADES), 0),
    "direct_effect": Array(("chain",), "the source's effect on the target"),
    "direct_given_via": Array(("chain",), "the same, given the intermediaries"),
    "shrink_p": Array(("chain",), "one-sided, that it moves against the chain's net sign"),
}
_EVENT = ("event", "target")
EVENT_ARRAYS = {
    "effect": Array(_EVENT, "the target's change in the windows, beyond its own course"),
    "low": Array(_EVENT, "the lower end of the effect's 95% interval"),
    "high": Array(_EVENT, "the upper end of the effect's 95% interval"),
    "p": Array(_EVENT, "the two-sided p-value"),
    "q": Array(_EVENT, "the false discovery rate of the claim that the event moves the target"),
    "subjects": Array(_EVENT, "subjects with visits both before and in a window", 0),
}
_PAIR, _GROUP = ("link", "groups"), ("link", "group")
DIFFERENCE_ARRAYS = {
    "source": Array(("link",), "the link's source", ""),
    "target": Array(("link",), "the link's target", ""),
    "lag": Array(("link",), "the link's lag", -1),
    "difference": Array(_PAIR, "the first group's direct slope, less the second's"),
    "low": Array(_PAIR, "the lower end of the difference's 95% interval"),
    "high": Array(_PAIR, "the upper end of the difference's 95% interval"),
    "p": Array(_PAIR, "the two-sided p-value, with subjects as the units"),
    "q": Array(_PAIR, "the false discovery rate of the claim that the link differs"),
    "effect": Array(_GROUP, "the direct slope within the group's subjects"),
    "effect_low": Array(_GROUP, "the lower end of its 95% interval"),
    "effect_high": Array(_GROUP, "the upper end of its 95% interval"),
}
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
FACTOR_ARRAYS = {
    "loading": Array(("factor", "variable"), "its correlation with what the parents leave"),
    "varies": Array(("factor",), "whether it varies within or between subjects", ""),
    "resembles": Array(("factor",), "the sheet's columns that explain some of it", ""),
}
COUNT_ARRAYS = {
    "n_tested": Array(("swap",), "links between two omic layers that have any q"),
    "n_links": Array(("swap",), "those of them that are direct"),
    "n_sets": Array(("swap",), "sets of them in which one is direct"),
    "n_associated": Array(("swap",), "those of them that are only associated"),
    "n_chains": Array(("swap",), "chains of direct links"),
    "n_set_chains": Array(("swap",), "chains in which some link is one of a set"),
    "n_leads": Array(("swap",), "chains in which one link is only associated"),
}
