"""Networks learned elsewhere."""

import networkx as nx
import pytest

import metalica_grid as mg


def graphml(path, *edges):
    graph = nx.MultiDiGraph()
    graph.add_edges_from(edges)
    nx.write_graphml(graph, path)
    return path


def link(start, end, kind, share):
    return start, end, {"link": kind, "bootscore": str(share)}


@pytest.fixture
def base(tmp_path):
    return graphml(
        tmp_path / "t.graphml", ("s__a_t0", "s__b_tn", {"bootScore": 0.5, "weight": -2.0})
    )


def test_tetrad_links_are_turned_round_summed_and_kept_apart_by_mark(tmp_path, base):
    richer = graphml(
        tmp_path / "tm.graphml",
        link("m__x_ti+1", "s__a_ti+1", "<--", 0.7),
        link("m__x_ti+1", "s__a_ti+1", "<-o", 0.1),
        link("m__x_ti", "s__a_ti", "<--", 0.7),  # the past slice's twin
        link("m__x_ti", "s__b_ti+1", "o->", 0.5),
        link("m__x_ti", "s__b_ti+1", "<->", 0.2),
        link("s__b_ti+1", "m__x_ti", "<-->", 0.1),
        link("s__a_ti+1", "s__b_ti+1", "<->", 1),  # so the directed edge is gone
    )
    results = mg.analyze({"T": base, "mt": richer}, tmp_path / "out")
    (chain,) = results.unrollings().itertuples()
    assert (chain.via, chain.support_1, chain.support_2, chain.score) == ("m__x", 0.8, 0.5, 0.4)
    assert (chain.base_support, chain.direct_edge) == (0.5, "unknown")
    bidirected = results.cube["imported"].mark_support.sel(mark="<->", omics="TM").squeeze()
    assert bidirected.sel(lag=1, source="m__x", target="s__b") == pytest.approx(0.3)
    assert bidirected.sel(lag=0, source="s__b", target="s__a") == 1
    assert results.edges(omics="T").weight.tolist() == [-2]
    assert (
        mg.analyze({"T": base, "TM": richer}, tmp_path / "out", min_support=0.6).unrollings().empty
    )


@pytest.mark.parametrize(
    ("edge", "message"),
    [
        (("s__a", "m__x_tn", {"bootScore": 1.0}), "node 's__a' belongs to no time slice"),
        (("s__a_tn", "m__x_tn", {}), "give it a bootScore"),
        (("s__a_tn", "m__x_tn", {"bootScore": 85.0}), "between 0 and 1"),
        (("s__a_tn", "m__x_t0", {"bootScore": 1.0}), "points back in time"),
        (link("s__a_ti", "m__x_ti", "==>", 1), "'==>' is not a known link"),
        (("s__z_tn", "m__x_tn", {"bootScore": 1.0}), "lacks most variables"),
        (("s__a_tn", "g__x_tn", {"bootScore": 1.0}), "is given as TM, but holds taxa, genes"),
    ],
)
def test_a_bad_network_is_explained(tmp_path, base, edge, message):
    with pytest.raises(mg.InputError, match=f"tm.graphml.*{message}"):
        mg.analyze({"T": base, "TM": graphml(tmp_path / "tm.graphml", edge)}, tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_networks_that_are_not_nested_are_refused(tmp_path, base):
    with pytest.raises(mg.InputError, match="nothing to compare"):
        mg.analyze({"T": base, "GM": base}, tmp_path / "out")


def test_a_repeated_edge_is_refused(tmp_path, base):
    edge = ("s__a_tn", "m__x_tn", {"bootScore": 0.2})
    with pytest.raises(mg.InputError, match="listed twice"):
        mg.analyze({"T": base, "TM": graphml(tmp_path / "tm.xml", edge, edge)}, tmp_path / "out")
