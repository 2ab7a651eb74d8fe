"""The grades of links and chains: their codes, their words, and the rule that gives them."""

from enum import IntEnum
from typing import Any

import numpy as np

from metalica_grid.core.arrays import Bools, Floats, Ints


class Grade(IntEnum):
    NONE = 0
    ASSOCIATED = 1  # for a chain: a lead, in which just one link is only associated
    SET = 2
    DIRECT = 3


LEVEL = 0.1  # the q at which a finding is reported
CONFIDENCE = 0.95  # of every interval and set
MEASURED = 4  # what tables show in place of the grade, if a stratified table has the link
# The q of each grade's own claim, from the strongest grade down.
RATES = {Grade.DIRECT: "q", Grade.SET: "set_q", Grade.ASSOCIATED: "association_q"}


class Basis(IntEnum):
    NONE = 0
    WITHIN = 1
    BETWEEN = 2
    BOTH = 3


class Reason(IntEnum):
    NONE = 0
    NO_ASSOCIATION = 1
    VARIABLE = 2
    HIDDEN_FACTOR = 3
    TOO_LITTLE_DATA = 4
    LEVELS = 5  # only in results of format version 2
    PREDICTED = 6


LINK_GRADES = ("", "associated", "one of a set", "direct", "measured")
CHAIN_GRADES = ("", "lead", "one of a set", "direct", "mediated")
# The steps of a chain behind a total effect: the first, and the last as a finding or as a lead.
CAUSED, PREDICTS, SUGGESTED = "caused", "predicts", "suggested"
BASES = ("", "within subjects", "between subjects", "both")
REASONS = (
    "",
    "no association",
    "explained by",
    "explained by a hidden factor",
    "too little data",
    "explained by subjects' levels",
    "not tested, because one layer is predicted from the other",
)


def grade_of(links: Any) -> Ints:
    """Give the strongest grade whose q reaches the level."""
    reached = [links[rate] <= LEVEL for rate in RATES.values()]
    return np.select(reached, list(RATES), Grade.NONE).astype(np.int8)


def shown_grade(links: Any) -> Ints:
    share = links.get("share")
    return np.asarray(
        links["grade"] if share is None else np.where(np.isnan(share), links["grade"], MEASURED)
    )


def claimed_rates(links: Any, grade: Ints) -> Floats:
    """Give the q that each grade speaks of. Without a grade, it is that of a direct link."""
    rates = [links[rate] for rate in RATES.values()]
    return np.select([grade == one for one in (*RATES, MEASURED)], [*rates, np.nan], links["q"])


def claimed_effects(links: Any, grade: Ints) -> Floats:
    """Give the effect that each grade speaks of."""
    # The direct slope of a set's member is given its rivals, and so may have any sign.
    # On the log scale, a gene follows a taxon by the taxon's share of it.
    cases = [np.isin(grade, [Grade.ASSOCIATED, Grade.SET]), grade == MEASURED]
    effects = [links["association_effect"], links.get("share", np.nan)]
    return np.select(cases, effects, links["effect"])


def is_tested(links: Any) -> Bools:
    return np.asarray(np.isfinite(np.fmin(links["q"], links["association_q"])))
