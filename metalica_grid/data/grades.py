"""The codes in which the evidence is stored, and their words."""

from enum import IntEnum


class Grade(IntEnum):
    NONE = 0
    ASSOCIATED = 1  # for a chain: a lead, in which just one link is only associated
    SET = 2
    DIRECT = 3
    MEASURED = 4  # by a stratified table, whatever the tests say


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
    LEVELS = 5
    PREDICTED = 6


LINK_GRADES = ("", "associated", "one of a set", "direct", "measured")
CHAIN_GRADES = ("", "lead", "one of a set", "direct")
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
