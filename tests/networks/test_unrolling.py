"""Unrolling and de-confounding, against brute force and against small worked cubes."""

import tempfile
import tracemalloc
from collections import defaultdict
from itertools import product
from pathlib import Path

import numpy as np
import oracles
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import metalica_grid as mg
from metalica_grid.data import paths
from metalica_grid.data.layers import every_subset
from metalica_grid.io.stores.contents import listing
from metalica_grid.io.stores.cube import Cell, CubeNode, write_node, write_root
from metalica_grid.io.stores.store import seal
from metalica_grid.networks.unrolling import ranking

LETTERS = {"taxa": "T", "genes": "G", "metabolites": "M", "proteins": "P"}
LAYERS = {"c": "clinical"} | {letter.lower(): layer for layer, letter in LETTERS.items()}


def results_of(folder, names, grids):
    """Open a cube made of `grids[method][k, subset] = (support, allowed, fingerprint)`."""

    def cells(grid):
        for (k, subset), (support, allowed, fingerprint) in grid.items():
            inside = np.flatnonzero([name[0] in "c" + subset.lower() for name in names])
            cut = np.ix_([0, 1], inside, inside)
            edges = {} if support is None else {"support": support[cut], "allowed": allowed[cut]}
            facts = {"status": "done" if edges else "failed", "fingerprint": fingerprint}
            yield Cell({"alignment": "unaligned", "omics": subset, "k": k}, inside, edges, facts)

    def layout(grid):
        ks, subsets = (list(dict.fromkeys(labels)) for labels in zip(*grid, strict=True))
        return {"alignment": ["unaligned"], "omics": subsets, "k": ks}

    cube, layer_of = Path(folder) / "cube.zarr", {name: LAYERS[name[0]] for name in names}
    write_root(cube, {"letters": LETTERS, "min_support": 0.1})
    for method, grid in grids.items():
        write_node(cube / method, CubeNode(method, layout(grid)), cells(grid), layer_of)
    seal(cube, "run", listing(cube))
    return mg.open_results(folder)


def keyed(table):
    middle = table.via.str.split(" > ") if "via" in table else [[c] for c in table.confounder]
    rows = zip(table.base, table.richer, table.source, middle, table.target, strict=True)
    return [(base, richer, (source, *via, target)) for base, richer, source, via, target in rows]


@settings(max_examples=12)
@given(
    seed=st.integers(0, 10**6),
    letters=st.sampled_from(["TG", "TGM", "TGM", "TGMP"]),
    density=st.sampled_from([0.05, 0.2, 0.4]),
    min_support=st.sampled_from([0.1, 0.5]),
)
def test_both_operations_equal_brute_force(seed, letters, density, min_support):
    rng = np.random.default_rng(seed)
    names = ["c0"] + [f"{x.lower()}{k}" for x in letters for k in range(rng.integers(1, 5))]
    names, shape = list(rng.permutation(names)), (2, len(names), len(names))

    def experiment():
        support = (rng.random(shape) < density) * rng.integers(1, 21, shape) / 20
        return None if rng.random() < 0.1 else support, np.ones(shape, bool), str(rng.random())

    cells = list(product([1, 2], every_subset(letters)))
    grids = {method: {cell: experiment() for cell in cells} for method in ("a", "b")}
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        patch.setattr(ranking, "_MERGE_AFTER_ROWS", 3)
        results = results_of(folder, [str(name) for name in names], grids)
        for name in ("unrollings", "deconfoundings"):
            (expected,) = oracles.findings_of_cube(
                results.cube, [getattr(oracles, name)], min_support
            )
            table = getattr(results, name)(min_support=min_support)
            rows = zip(table.get("method", []), table.get("k", []), keyed(table), strict=True)
            flat = {(m, k, key): s for (m, _, k), own in expected.items() for key, s in own.items()}
            assert len(table) == len(flat)
            assert dict(zip(rows, table.score, strict=True)) == pytest.approx(flat)

            scores = defaultdict(list)
            for (method, _, key), score in flat.items():
                scores[key].append((method, score))
            ranked = getattr(results, f"ranked_{name}")(min_support=min_support)
            assert sorted(keyed(ranked)) == sorted(scores)
            for key, row in zip(keyed(ranked), ranked.itertuples(), strict=True):
                answered = sum(
                    all(grid[k, subset][0] is not None for subset in key[:2])
                    for grid in grids.values()
                    for k in (1, 2)
                )
                assert row.score == pytest.approx(sum(s for _, s in scores[key]) / answered)
                assert row.settings == len(scores[key])
                assert row.methods == len({method for method, _ in scores[key]})

        between = results.unrollings(min_support=min_support).query("source != target")
        between = between[(between.source != "c0") & (between.target != "c0")]
        for row in results.unrolled_share(min_support=min_support).itertuples():
            keys = ["method", "k", "base", "richer"]
            own = between[(between[keys] == [getattr(row, key) for key in keys]).all(axis=1)]
            listed = (
                len(own),
                len(own.groupby(["source", "target"])),
                own.score.mean(),
                own.score.max(),
            )
            counted = row.unrollings, row.unrolled, row.mean_score, row.best_score
            assert counted == pytest.approx(listed, nan_ok=True)


NAMES = ["c0", "g0", "m0", "m1", "t0", "t1", "t2"]


def network(text, *, forbidden="", fingerprint=None):
    """Edges are written "source target support lag", joined by commas."""
    support, allowed = np.zeros((2, 7, 7)), np.ones((2, 7, 7), bool)
    for source, target, share, lag in map(str.split, filter(None, text.split(","))):
        support[int(lag), NAMES.index(source), NAMES.index(target)] = float(share)
    for source, target in map(str.split, filter(None, forbidden.split(","))):
        allowed[:, NAMES.index(source), NAMES.index(target)] = False
    return support, allowed, fingerprint or text + forbidden


FAILED = (None, None, "failed")


def test_a_chain_reports_its_edges_and_the_subsets_that_support_it(tmp_path):
    grid = {
        (1, "T"): network("t0 t1 0.3 1, t2 t2 1 1"),
        (1, "TG"): network("t0 g0 1 0, g0 t1 1 1"),
        (1, "TM"): FAILED,
        (1, "TGM"): network(
            "t0 g0 0.5 0, t0 g0 0.8 1, g0 m0 0.5 0, g0 m0 0.09 1, m0 t1 0.25 1, t2 g0 1 0,"
            "m0 t2 1 1, t2 t2 1 1",
            forbidden="t0 t1",
        ),
    }
    results = results_of(tmp_path, NAMES, {"a": grid})
    for query in (results.unrollings, results.ranked_unrollings):
        chain, own_lag = query(base="T", richer="TGM").to_dict("records")
        assert (
            chain
            | {
                "via": "g0 > m0",
                "score": 0.1,
                "base_support": 0.3,
                "support_1": 0.8,
                "lag_1": "both",
                "lag_2": "0",
                "lag_3": "1",
                "direct_edge": "not allowed",
                "supported_by": "TG, TGM",
                "unchecked": "TM",
                "own_lag": False,
            }
            == chain
        )
        # It scores higher, and still comes last.
        assert (own_lag["score"], own_lag["own_lag"]) == (0.5, True)
        assert (own_lag["direct_edge"], own_lag["supported_by"]) == ("present", "TGM")
        assert query(base="T", richer="TG").direct_edge.tolist() == ["absent"]
    share = results.unrolled_share().set_index(["base", "richer"]).loc["T", "TGM"]
    assert (share.edges, share.unrolled, share.share, share.mean_score) == (1, 1, 1.0, 0.1)


def test_the_mean_score_counts_only_distinct_settings_that_could_have_found_it(tmp_path):
    base, found = network("t0 t1 1 1"), network("t0 m0 1 0, m0 t1 0.6 1")
    richer = [found, found, network(""), network("", forbidden="t0 m0"), FAILED]
    grid = {(k, "T"): base for k in range(5)} | {(k, "TM"): one for k, one in enumerate(richer)}
    other = {(0, "T"): base, (0, "TM"): network("t0 m0 1 0, m0 t1 0.9 1")}
    results = results_of(tmp_path, NAMES, {"a": grid, "b": other})
    (row,) = results.ranked_unrollings().itertuples()
    assert (row.score, row.settings, row.settings_possible) == (0.5, 2, 3)
    assert (row.methods, row.found_by, row.best_score, row.support_2) == (2, "a, b", 0.9, 0.75)
    assert results.ranked_unrollings(method="a").score.tolist() == [0.3]
    assert results.unrollings(min_score=0.7).method.tolist() == ["b"]


def test_a_deconfounding_links_to_the_one_that_explains_its_edge_in_the_same_setting(tmp_path):
    grid = {
        (1, "T"): network("t0 t1 1 1"),
        (1, "TG"): network("g0 t0 0.5 1, g0 t1 1 1, c0 t0 1 0, c0 t1 1 0"),
        (1, "TGM"): network("m0 g0 1 0, m0 t1 0.9 1"),
        (2, "T"): network(""),
        (2, "TG"): network("g0 t0 0.5 1"),
        (2, "TGM"): network("m1 g0 1 0, m1 t0 0.8 1"),
    }
    results = results_of(tmp_path, NAMES, {"a": grid})
    for table in (results.deconfoundings(), results.ranked_deconfoundings()):
        assert table.confounder.tolist() == ["m0", "m1", "g0"]
        assert table.id.tolist() == ["D1", "D2", "D3"]
        assert table.deconfounded_by.tolist() == ["", "", "D1"]


def test_tables_without_findings_have_the_usual_columns(tmp_path):
    grid = {(1, "T"): network("t0 t1 1 1"), (1, "TM"): network("t0 m0 1 0, m0 t1 1 1, m0 t0 1 1")}
    full = results_of(tmp_path / "full", NAMES, {"a": grid})
    alone = results_of(tmp_path / "alone", NAMES, {"a": {(1, "T"): grid[1, "T"]}})
    for name in ("unrollings", "deconfoundings", "ranked_unrollings", "ranked_deconfoundings"):
        assert getattr(alone, name)().empty
        assert list(getattr(alone, name)()) == list(getattr(full, name)())


def test_unrolling_needs_memory_for_the_findings_and_not_for_every_possible_chain():
    size = 300  # every taxon, gene, metabolite and taxon would be 8 GB of booleans
    taxa, genes, metabolites = np.arange(3 * size).reshape(3, size)
    base, richer = np.zeros((2, 3 * size, 3 * size), bool)
    base[np.ix_(taxa, taxa)] = richer[np.ix_(taxa, genes)] = True
    richer[genes, metabolites] = richer[metabolites, taxa] = True
    tracemalloc.start()
    found = paths.unroll(base, richer, [genes, metabolites])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(found) == size**2
    assert peak < 200e6


def test_too_many_findings_are_refused_before_they_are_listed():
    taxa, genes, metabolites = np.arange(900).reshape(3, 300)
    base, richer = np.zeros((900, 900), bool), np.ones((900, 900), bool)
    base[np.ix_(taxa, taxa)], richer[np.ix_(taxa, taxa)] = True, False
    with pytest.raises(mg.InputError, match="Raise min_support"):
        paths.unroll(base, richer, [genes, metabolites])
