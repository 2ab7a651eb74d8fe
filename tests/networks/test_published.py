"""Against the networks and tables that the paper's authors published."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from places import ROOT, reference_data

import metalica_grid as mg
from metalica_grid.cli.text import plan_text

EXPERIMENTS = ROOT / "experiments"
ALIGNED = {"T": "s1496", "TG": "s8055", "TM": "s4507", "GM": "s3044", "TGM": "s3840"}


def network_file(ending):
    found = reference_data("metalica/Networks").glob(f"*_{ending}.graphml.xml")
    return next(found, None) or reference_data(f"metalica/Networks/{ending}")


def analyzed(endings, out):
    return mg.analyze({key: network_file(end) for key, end in endings.items()}, out)


@pytest.fixture(scope="module")
def figure1(published, client, tmp_path_factory):
    reference_data("metalica/Networks")  # without which the run would be in vain
    study = mg.load_study(EXPERIMENTS / "figure1.toml", published)
    return mg.run(study, tmp_path_factory.mktemp("figure1"), client=client)


@pytest.fixture(scope="module")
def aligned(tmp_path_factory):
    return analyzed(ALIGNED, tmp_path_factory.mktemp("aligned"))


@pytest.mark.parametrize(
    ("study", "expected"),
    [("paper", [112, 56, 168, 336]), ("all_subjects", [112, 56, 56, 224])],
)
def test_plan_counts_the_papers_experiments(published, study, expected):
    text = plan_text(mg.plan(mg.load_study(EXPERIMENTS / f"{study}.toml", published)))
    rows = [line.split()[:2] for line in text.splitlines()[-4:]]
    assert rows == [
        [n, str(k)] for n, k in zip(["dbn", "tsgfci", "pcmci", "total"], expected, strict=True)
    ]


@pytest.mark.parametrize(
    ("omics", "constraint", "ending"),
    [
        ("T", "lagged", "s928"),
        ("TM", "hegtm", "s1278"),
        ("TG", "lagged", "s5644"),
        ("TGM", "skeleton", "s3015"),
    ],
)
def test_figure_1_is_reproduced(figure1, omics, constraint, ending):
    theirs = {
        (start[:-3], end[:-3], int(start.endswith("_t0"))): data["bootScore"]
        for start, end, data in nx.read_graphml(network_file(ending)).edges(data=True)
    }
    graph = figure1.network(omics=omics, constraint=constraint)
    ours = {(s, t, lag): support for s, t, lag, support in graph.edges(keys=True, data="support")}
    union = [edge for edge in theirs | ours if edge[0] != edge[1]]
    jaccard = np.mean([edge in theirs and edge in ours for edge in union])
    r = np.corrcoef([[one.get(edge, 0) for edge in union] for one in (theirs, ours)])[0, 1]
    print(f"{omics}: {len(ours)} edges of {len(theirs)}, Jaccard {jaccard:.3f}, r {r:.3f}")
    assert jaccard >= 0.90
    assert r >= 0.92


def test_unrolling_counts(aligned):
    table = pd.read_csv(aligned.path / "unrollings.csv")
    counts = table[table.base == "T"].groupby("richer").own_lag.agg(["size", "sum"])
    assert counts.T.to_dict("list") == {"TG": [81, 28], "TM": [71, 30], "TGM": [93, 22]}


@pytest.mark.parametrize(
    ("base", "richer", "count"), [("T", "TG", 31), ("T", "TM", 20), ("GM", "TGM", 278)]
)
def test_deconfoundings_equal_the_authors_table(aligned, base, richer, count):
    table = pd.read_csv(
        reference_data("metalica/Tables") / "deconfounding_dbn_aligned_5parents.csv"
    )
    theirs = table[(table.sourceLevel == base) & (table.deconfoundedWith == richer)]
    ours = aligned.ranked_deconfoundings(base=base, richer=richer)
    assert len(ours) == count
    assert set(zip(ours.confounder, ours.source, ours.target, strict=True)) == set(
        zip(theirs.confounder, theirs.confoundedParent, theirs.confoundedChild, strict=True)
    )
    assert set(ours.direct_edge) == {"unknown"}


def test_figure_4_is_found(tmp_path):
    chains = analyzed({"T": "s1496", "TGM": "s2280"}, tmp_path).unrollings()
    chains = chains.set_index(["source", "via", "target"]).sort_index()
    chain = chains.loc[
        "s__eubacterium_siraeum",
        "g__uridine kinase > m__hmdb00089",
        "s__bacteroides_thetaiotaomicron",
    ]
    assert [chain.support_1, chain.support_2, chain.support_3] == [0.13, 1.0, 0.2]
    assert [chain.lag_1, chain.lag_2, chain.lag_3] == ["0", "0", "1"]
    assert chain.score == 0.026


def test_tigramite_networks_keep_every_edge(tmp_path):
    edges = analyzed({"T": "s4", "TM": "s8"}, tmp_path).edges()
    assert edges.groupby("omics").size().to_dict() == {"T": 68, "TM": 77}


def test_tetrad_networks_count_only_directed_links(tmp_path):
    results = analyzed({"T": "s1", "TM": "s2"}, tmp_path)
    graph = nx.read_graphml(network_file("s2"))
    present = [(end, data) for _, end, data in graph.edges(data=True) if end.endswith("+1")]
    directed = [
        float(d["bootscore"]) for _, d in present if d["link"] in ("-->", "o->", "<--", "<-o")
    ]
    node = results.cube["imported"].sel(omics="TM")
    assert float(node.support.sum()) == pytest.approx(sum(directed))
    undirected = [float(data["bootscore"]) for _, data in present if data["link"] == "o-o"]
    assert undirected
    assert float(node.mark_support.sel(mark="o-o").sum()) == pytest.approx(2 * sum(undirected))
