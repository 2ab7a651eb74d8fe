import numpy as np
import pytest

from metalica_grid import InputError
from metalica_grid.data.constraints import BUILT_IN, Constraint, Rule
from metalica_grid.data.layers import LETTERS, layers_in
from metalica_grid.io.metalica.matrix import read_matrix

LAYERS = ["clinical", *LETTERS]
SHORT = {"clinical": "C", **LETTERS}


def written(rules):
    """Rules as "TG" for same-time taxa -> genes and "tg" for lagged."""
    pairs = [(SHORT[rule.source] + SHORT[rule.target], rule.lag) for rule in rules]
    return {pair.lower() if lag else pair for pair, lag in pairs}


@pytest.mark.parametrize(
    ("subset", "skeleton", "augmented_adds"),
    [
        ("T", "CT tt", ""),
        ("G", "CG gg", ""),
        ("M", "CM mm", ""),
        ("TM", "CT TM mt", ""),
        ("TG", "CT TG gt", "tt"),
        ("GM", "CG GM mg", "CM mm"),
        ("TGM", "CT TG GM mt", "TM"),
    ],
)
def test_built_in_constraints_are_projected(subset, skeleton, augmented_adds):
    kept = layers_in(subset, LETTERS)
    assert written(BUILT_IN["skeleton"].rules_on(kept)) == set(skeleton.split())
    assert written(BUILT_IN["augmented"].rules_on(kept)) == set(
        f"{skeleton} {augmented_adds}".split()
    )


def test_a_users_constraint_is_projected_only_on_request():
    rules = frozenset(
        {Rule("taxa", "genes", 0), Rule("genes", "genes", 1), Rule("genes", "metabolites", 0)}
    )
    assert Constraint(rules).rules_on(["taxa", "metabolites"]) == set()
    assert written(Constraint(rules, project=True).rules_on(["taxa", "metabolites"])) == {
        "TM",
        "tm",
    }


def test_the_mask_allows_own_lags_and_no_same_time_loop():
    mask = Constraint(frozenset({Rule("taxa", "taxa", 0)})).mask(["taxa", "clinical", "taxa"])
    np.testing.assert_array_equal(mask, [[[0, 0, 1], [0, 0, 0], [1, 0, 0]], np.eye(3)])


def test_the_authors_skeleton_matrix_is_the_built_in_skeleton(published):
    path = published / "Data" / "ConstraintMatrices" / "HEGTM_Skeleton.matrix"
    assert read_matrix(path, LAYERS) == BUILT_IN["skeleton"].rules


@pytest.mark.parametrize(
    "text",
    [
        "taxa\tgene\n1\t4\n2\t0",
        "\ufeffMy rules, v2\r\n\r\nTaxa;Genes;\r\n1;4;\r\n;;\r\n2;0;\r\n",
        'taxa  gene\n"1" "4"\n2 0\n',
    ],
)
def test_matrix_codes(tmp_path, text):
    (tmp_path / "a.matrix").write_bytes(text.encode())
    assert written(read_matrix(tmp_path / "a.matrix", LAYERS)) == {"TG", "tg", "gt"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "needs a header"),
        ("taxa gnee\n0 0\n0 0", "line 1: 'gnee' is not a layer"),
        ("taxa gene\n0 0", "1 rows of codes for 2 types"),
        ("taxa gene\n0 0\n0 5", "line 3: '0 5' is not 2 codes"),
        ("taxa gene\nx 0\n0 0", "line 2: 'x 0' is not 2 codes"),
        ("taxa gene\n0\n0 0", "line 2"),
    ],
)
def test_a_bad_matrix_is_explained(tmp_path, text, message):
    (tmp_path / "a.matrix").write_text(text)
    with pytest.raises(InputError, match=f"a.matrix.*{message}"):
        read_matrix(tmp_path / "a.matrix", LAYERS)
