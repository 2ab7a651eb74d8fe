"""What is particular to FCI. Planted graphs, masks and bad columns are in test_tsgfci.py."""

from functools import cache
from importlib import metadata

import networkx as nx
import numpy as np
import pytest
from test_tsgfci import PLANTED, everything, learn, panel_of, simulate, tangled

from metalica_grid.networks.learners.bootstrap import WHOLE_COHORT
from metalica_grid.networks.learners.fci import Fci, FciSettings


def marks_of(network):
    return {edge: mark for edge, (mark, _) in network.items()}


def test_learn_takes_no_tail_from_the_order_of_time():
    assert marks_of(learn("fci", simulate({(1, 0, 1): 0.7}, 2))) == {(1, 0, 1): "o->"}


@pytest.mark.parametrize(
    ("effects", "expected"),
    [
        ({(0, 0, 1): 0.7, (0, 1, 2): 0.7}, ["o-o"] * 4),
        ({(0, 0, 1): 0.7, (0, 2, 1): 0.7}, ["o->"] * 2),
    ],
    ids=["chain", "collider"],
)
def test_learn_asks_the_data_about_a_node_between_a_forbidden_pair(effects, expected):
    allowed = everything(3)
    allowed[0, 0, 2] = allowed[0, 2, 0] = False
    assert list(marks_of(learn("fci", simulate(effects, 3), allowed)).values()) == expected


@pytest.mark.parametrize("seed", range(3))
def test_learn_agrees_with_causal_learns_own_driver_where_knowledge_says_nothing(seed):
    from causallearn.search.ConstraintBased.FCI import fci

    effects = {(0, 0, 2): 0.7, (0, 1, 2): 0.7, (0, 2, 3): 0.7, (0, 5, 3): 0.8, (0, 5, 4): 0.8}
    values = simulate(effects, 6, seed=seed)[..., :5]
    allowed = everything(5)
    allowed[1] = False
    graph = fci(values[:, 1:].reshape(-1, 5), alpha=0.001, show_progress=False)[0].graph
    names = {(-1, 1): "-->", (2, 1): "o->", (1, 1): "<->", (2, 2): "o-o"}
    ends = {(0, x, y): (graph[x, y], graph[y, x]) for x, y in np.argwhere(graph).tolist()}
    expected = {edge: names[pair] for edge, pair in ends.items() if pair in names}
    assert len(expected) >= 4
    assert marks_of(learn("fci", values, allowed)) == expected


def learn_without_error(monkeypatch, effects, allowed):
    """Run FCI with d-separation in the true process as its test. Return the marks and process."""
    from causallearn.utils.cit import CIT_Base

    variables, visits = allowed.shape[1], 8
    process = nx.empty_graph(variables * visits, nx.DiGraph)
    for lag, x, y in effects:
        steps = range(0, variables * (visits - lag), variables)
        process.add_edges_from((x + back + lag * variables, y + back) for back in steps)
    separated = cache(lambda x, y, given: float(nx.is_d_separator(process, x, y, set(given))))

    class Oracle(CIT_Base):
        method = "oracle"

        def __call__(self, x, y, given=()):
            return separated(x, y, frozenset(given))

    monkeypatch.setattr(
        "metalica_grid.networks.learners.fci._fisher_z_test", lambda table, _: Oracle(table)
    )
    return marks_of(learn("fci", simulate({}, variables), allowed)), process


def test_a_perfect_test_directs_every_planted_edge(monkeypatch):
    marks, _ = learn_without_error(monkeypatch, PLANTED, everything(5))
    assert all(marks[edge] in ("-->", "o->") for edge in PLANTED)


@pytest.mark.parametrize("seed", range(20))
def test_a_perfect_test_gives_only_true_marks(monkeypatch, seed):
    rng = np.random.default_rng(seed)
    true = rng.random((2, 4, 4)) < 0.25
    true[0], true[1] = np.triu(true[0], 1), true[1] | np.eye(4, dtype=bool)
    effects = set(map(tuple, np.argwhere(true).tolist()))
    allowed = true | (everything(4) & (rng.random(true.shape) < 0.5))
    marks, process = learn_without_error(monkeypatch, effects, allowed)
    assert all((lag, x, y) in marks or (lag, y, x) in marks for lag, x, y in effects)
    for (lag, x, y), mark in marks.items():
        causes = nx.has_path(process, x + 4 * lag, y)
        assert mark[0] != ("<" if causes else "-")
        assert mark[-1] != ">" or not nx.has_path(process, y, x + 4 * lag)


def test_depth_bounds_the_separating_sets():
    panel = panel_of(simulate({(0, 0, 1): 0.7, (0, 1, 2): 0.7}, 3))
    chosen = [FciSettings(alpha=0.001, depth=depth) for depth in (0, 1)]
    [networks] = Fci().learn(panel, everything(3), chosen, [WHOLE_COHORT], 0)
    assert [len(edges.position) for edges in networks] == [6, 4]


def test_learn_prints_nothing(capfd):
    assert learn("fci", tangled(0))
    assert capfd.readouterr() == ("", "")


def test_identity_names_the_version_of_causal_learn():
    assert Fci().identity(FciSettings())["causal-learn"] == metadata.version("causal-learn")
