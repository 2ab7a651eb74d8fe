"""Pruning and edge marks on small graphs. Capitals are the past of the same small letters."""

from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import norm

from metalica_grid.networks.learners.tsgfci.learner import critical_value
from metalica_grid.networks.learners.tsgfci.orientation import (
    ARROW,
    CIRCLE,
    TAIL,
    apply_rules,
    knowledge_marks,
    mark_colliders,
)
from metalica_grid.networks.learners.tsgfci.separation import Sample, prune, separator

NODES = "abcdeABCDE"
SYMBOLS = {"o": CIRCLE, "<": ARROW, ">": ARROW, "-": TAIL}


def marks(text):
    """Read edges such as "a o-> b, B --> b"."""
    ends = np.zeros((len(NODES), len(NODES)), dtype=np.int8)
    for x, mark, y in (edge.split() for edge in text.split(",") if edge):
        ends[NODES.index(x), NODES.index(y)] = SYMBOLS[mark[-1]]
        ends[NODES.index(y), NODES.index(x)] = SYMBOLS[mark[0]]
    return ends


def arcs(text):
    return marks(text).T == TAIL


def separated_by(**sets):
    def separate(x, y):
        found = sets.get(NODES[x] + NODES[y], sets.get(NODES[y] + NODES[x]))
        return None if found is None else np.array([NODES.index(node) for node in found], int)

    return separate


TRIANGLE = "d o-> a, a <-o b, a --> c, b o-o c"
LONGER = "e o-> d, d <-> a, d --> c, a <-> b, a --> c, b o-> c"
RULES = {
    "R1": ("a o-> b, b o-o c", {}, "a o-> b, b --> c"),
    "R1 repeats": ("d o-> c, c o-o b, b o-o a", {}, "d o-> c, c --> b, b --> a"),
    "R1 shielded": ("a o-> b, b o-o c, a o-o c", {}, None),
    "R1 respects knowledge": ("a o-> b, b <-o c", {}, None),
    "R2 tail first": ("a --> b, b <-> c, a o-o c", {}, "a --> b, b <-> c, a o-> c"),
    "R2 tail second": ("a <-> b, b --> c, a o-o c", {}, "a <-> b, b --> c, a o-> c"),
    "R2 without a tail": ("a <-> b, b <-> c, a o-o c", {}, None),
    "R3": (
        "a o-> b, c o-> b, a o-o d, c o-o d, d o-o b",
        {},
        "a o-> b, c o-> b, a o-o d, c o-o d, d o-> b",
    ),
    "R3 shielded": ("a o-> b, c o-> b, a o-o d, c o-o d, d o-o b, a o-o c", {}, None),
    "R4 in the set": (TRIANGLE, {"dc": "ab"}, "d o-> a, a <-o b, a --> c, b --> c"),
    "R4 not in the set": (TRIANGLE, {"dc": "a"}, "d o-> a, a <-> b, a --> c, b <-> c"),
    "R4 with no set": (TRIANGLE, {}, "d o-> a, a <-o b, a --> c, b o-> c"),
    "R4 longer path": (LONGER, {"ec": "dab"}, LONGER.replace("b o-> c", "b --> c")),
    "R4 path with a non-collider": (LONGER.replace("d <-> a", "d --> a"), {"ec": "dab"}, None),
    "twins": ("A o-> a, a o-o b, A o-o B, A o-o C", {}, "A o-> a, a --> b, A --> B, A o-o C"),
}


@pytest.mark.parametrize(("before", "sets", "after"), RULES.values(), ids=RULES)
def test_apply_rules(before, sets, after):
    ends = marks(before)
    apply_rules(ends, separated_by(**sets))
    np.testing.assert_array_equal(ends, marks(after or before))


def test_knowledge_marks_give_a_tail_only_to_a_required_edge():
    permitted = arcs("a --> b, b --- c, A --> b, A --> a")
    ends = knowledge_marks(permitted | permitted.T, permitted, arcs("A --> a"))
    np.testing.assert_array_equal(ends, marks("a o-> b, b o-o c, A o-> b, A --> a"))


CHAIN = "a o-o b, b o-o c"
COLLIDERS = {
    "of the search": ("a --> b, c --> b", CHAIN, {}, "a o-> b, c o-> b"),
    "shielded": (
        "a --> b, c --> b, a --- c",
        f"{CHAIN}, a o-o c",
        {},
        "a o-> b, c o-> b, a o-o c",
    ),
    "one parent is none": ("a --> b, b --> c", CHAIN, {}, CHAIN),
    "a pruned parent is none": ("a --> b, c --> b", "a o-o b", {}, "a o-o b"),
    "uncovered": ("a --- b, b --- c, a --- c", CHAIN, {"ac": ""}, "a o-> b, c o-> b"),
    "in the separating set": ("a --- b, b --- c, a --- c", CHAIN, {"ac": "b"}, CHAIN),
    "copied to the twin": (
        "A --> a, b --> a, A --- B",
        "A o-> a, a o-o b, A o-o B",
        {},
        "A o-> a, b o-> a, B o-> A",
    ),
    "a required tail stays": (
        "A --> a, A --- B, B --> a",
        "A --> a, A o-o B",
        {"Ba": ""},
        "A --> a, B o-> A",
    ),
}


@pytest.mark.parametrize(("pattern", "before", "sets", "after"), COLLIDERS.values(), ids=COLLIDERS)
def test_mark_colliders(pattern, before, sets, after):
    ends = marks(before)
    mark_colliders(ends, arcs(pattern), separated_by(**sets))
    np.testing.assert_array_equal(ends, marks(after))


def test_prune_tests_only_triangles_and_removes_twins():
    kept = "A --> a, A --> b, c --> d, C --> D"
    pruned = prune(marks(f"{kept}, a --> b, A --> B") > 0, separated_by(ab="A", cd=""))
    np.testing.assert_array_equal(pruned, marks(kept) > 0)


def atanh_r(rows, x, y, others):
    design = np.column_stack([np.ones(len(rows)), rows[:, list(others)]])
    left = rows[:, [x, y]] - design @ np.linalg.lstsq(design, rows[:, [x, y]])[0]
    return np.arctanh(np.corrcoef(left.T)[0, 1])


def fisher_p(rows, x, y, others):
    return 2 * norm.sf(abs(atanh_r(rows, x, y, others)) * np.sqrt(len(rows) - 3 - len(others)))


def positive_corr_p(rows, x, y, others):
    return min(
        2
        * norm.sf(
            abs(atanh_r(rows, x, y, others) - atanh_r(part, x, y, others))
            / np.sqrt(1 / (len(rows) - 3) + 1 / (len(part) - 3))
        )
        for part in (rows[rows[:, x] > 0], rows[rows[:, y] > 0])
    )


@given(st.integers(0, 2**32), st.booleans())
@settings(max_examples=40)
def test_separator_returns_the_first_set_that_regressions_on_the_rows_accept(seed, positive):
    rng = np.random.default_rng(seed)
    table = rng.normal(size=(200, 7)) @ rng.normal(size=(7, 7))
    repeats = rng.integers(3, size=200)
    rows = np.repeat(table, repeats, axis=0)
    adjacent = np.triu(rng.random((7, 7)) < 0.8, 1)
    adjacent |= adjacent.T
    sample, p = (Sample(table, repeats), positive_corr_p) if positive else (None, fisher_p)
    separate = separator(adjacent, np.corrcoef(rows.T), len(rows), critical_value(0.3), 99, sample)
    for x, y in ((0, 1), (2, 5), (3, 6)):
        pools = [sorted(set(np.flatnonzero(adjacent[end])) - {x, y}) for end in (x, y)]
        tried = (one for size in range(6) for pool in pools for one in combinations(pool, size))
        found = separate(y, x)
        expected = next((one for one in tried if p(rows, x, y, one) > 0.3), None)
        assert (found if found is None else tuple(found)) == expected


def test_separator_stops_before_a_size_with_too_many_subsets():
    # Nodes 0 and 1 share three causes, whose subsets number 1 + 3 + 3 + 1.
    mixing = np.eye(5)
    mixing[2:, :2] = 1
    covariance = mixing.T @ mixing
    correlation = covariance / np.sqrt(np.outer(covariance.diagonal(), covariance.diagonal()))
    problem = ~np.eye(5, dtype=bool), correlation, 1000, critical_value(0.01)
    assert separator(*problem, 7)(0, 1) is None
    assert separator(*problem, 8)(0, 1).tolist() == [2, 3, 4]
