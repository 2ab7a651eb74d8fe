"""The arrays that chains and the negative control store."""

from metalica_grid.core.schema import Array, coded
from metalica_grid.data.grades import CHAIN_GRADES

CHAIN_ARRAYS = {
    "node": Array(("chain", "position"), "its variables, from source to target", ""),
    "lag": Array(("chain", "step"), "the lag of each link", -1),
    "q": Array(("chain",), "the false discovery rate of the claim that all its links are direct"),
    "grade": Array(("chain",), coded("the strongest claim that holds", CHAIN_GRADES), 0),
    "direct_effect": Array(("chain",), "the source's effect on the target"),
    "direct_given_via": Array(("chain",), "the same, given the intermediaries"),
    "shrink_p": Array(("chain",), "one-sided, that it moves against the chain's net sign"),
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
