"""Queries, figures and exports."""

import inspect
import json
from collections import defaultdict
from functools import partial
from xml.etree import ElementTree

import igraph
import networkx as nx
import numpy as np
import openpyxl
import pandas as pd
import pytest
import xarray as xr
from cohorts import ODD_NAMES, raw_study
from processes import command

import metalica_grid as mg
from metalica_grid.core.audit import Audit
from metalica_grid.core.names import readable
from metalica_grid.io.knowledge.pairs import read_known, read_labels
from metalica_grid.results.views.figures import nodes_of

ONE = {"omics": "TGM", "max_parents": 3, "constraint": "skeleton"}


def test_findings_filter_by_variable_q_and_score(demo):
    results, cohort = demo
    gene = cohort.chains["via"][0].split(" > ")[0]
    every = results.ranked_unrollings()
    involved = every[["source", "via", "target"]].apply(lambda own: own.str.contains(gene))
    wanted = every[involved.any(axis=1) & (every["q"] <= 0.1) & (every["score"] >= 0.8)]
    found = results.ranked_unrollings(variable=gene.upper(), max_q=0.1, min_score=0.8)
    pd.testing.assert_frame_equal(found, wanted.reset_index(drop=True))
    assert 0 < len(found) < len(every)
    pd.testing.assert_frame_equal(
        results.ranked_deconfoundings(top=7), results.ranked_deconfoundings()[:7]
    )
    assert len(results.links(omics="TGM", variable=gene, max_q=0.001)) == 2
    with pytest.raises(mg.InputError, match=r"no variable 'gen_09'\. Did you mean 'gene_09'"):
        results.chains(variable="gen_09")


def test_chains_can_be_scored_by_some_settings_only(demo):
    results, _ = demo
    keys, strict = ["source", "via", "target", "score"], {"max_parents": 3, "min_support": 0.3}
    unrolled = results.ranked_unrollings(base="T", richer="TGM", **strict)[keys]
    chains = results.chains(method="dbn", **strict)[keys]
    assert 0 < len(chains) == len(chains.merge(unrolled)) < len(results.chains())
    pd.testing.assert_frame_equal(results.chains(min_score=None, top=3), results.chains()[:3])


@pytest.mark.parametrize(
    ("query", "asked", "message"),
    [
        ("chains", {"max_q": 10}, "max_q is 10"),
        ("chains", {"min_support": 0}, "min_support is 0"),
        ("chains", {"omics": "TM"}, "only in TGM"),
        ("links", {"omics": []}, "no subset"),
        ("edges", {"maxparents": None}, "Did you mean 'max_parents'"),
        ("links", {"top": 0}, "top is 0"),
        ("ranked_unrollings", {"top": -1}, "top is -1"),
        ("unrollings", {"base": "TGM", "richer": "T"}, "Try T in TG"),
        ("unrollings", {"max_parents": "3"}, "Leave out the quotes"),
    ],
)
def test_a_slip_in_a_query_is_never_an_empty_answer(demo, query, asked, message):
    with pytest.raises(mg.InputError, match=message):
        getattr(demo[0], query)(**asked)


def test_a_network_figure_draws_the_best_edges_of_whatever_it_is_given(demo):
    results, cohort = demo

    def arrows(*graph, **options):
        return len(mg.plot.network(results, *graph, **options).axes[0].patches)

    graph = results.consensus(omics="TGM")
    steady = sum(a != b and own >= 0.9 for a, b, own in graph.edges(data="support"))
    assert (arrows(graph), arrows(graph, min_support=0.9)) == (150, steady)
    assert arrows(results.links(omics="TGM", max_q=0.01)) == len(cohort.links)
    with pytest.raises(mg.InputError, match="Choose max_parents when"):
        arrows(graph, max_parents=3)


def test_labels_come_from_the_right_column_or_not_at_all():
    table = pd.DataFrame({"feature": ["m1", None, None], "mz": [1.5, 2.5, 3.5], "x": [*"abc"]})
    assert read_labels(table.rename(columns={"x": "Metabolite name"}))["m1"] == "a"
    with pytest.raises(mg.InputError, match="Call one 'label'"):
        read_labels(table)


def test_a_consensus_counts_the_experiments_that_allow_an_edge(demo):
    results, _ = demo
    node = results.cube["dbn"].sel(omics="TGM")
    settings = ["alignment", "max_parents", "constraint"]
    share = (node.support >= 0.3).sum(settings) / node.allowed.sum(settings)
    wanted = share.to_series().loc[lambda own: own >= 0.75]
    graph = results.consensus(omics="TGM", min_share=0.75, min_support=0.3)
    found = {(lag, a, b): own["share"] for a, b, lag, own in graph.edges(keys=True, data=True)}
    assert found == wanted.to_dict()
    with pytest.raises(mg.InputError, match="Choose omics from"):
        results.consensus()


def test_comparing_runs_finds_the_links_that_differ_and_no_others(demo, client, tmp_path):
    results, cohort = demo
    other = mg.simulate(lagged=False, subjects=30)
    second = mg.run(raw_study(other, grid={"omics": ["T", "TGM"]}), tmp_path, client=client)
    differing = mg.compare(results.path, second).query("omics == 'TGM' and difference_q <= 0.01")
    lagged = cohort.links.query("lag == 1")
    assert len(differing) == len(lagged) == len(differing.merge(lagged, on=["source", "target"]))
    chains = mg.compare(results, second, "chains")[:4]
    assert (chains["q_first"] < 0.1).all() and not (chains["q_second"] < 0.1).any()
    assert mg.compare(results, second, "unrollings")["score_first"][:3].max() == 1
    with pytest.raises(mg.InputError, match="Did you mean 'chains'"):
        mg.compare(results, second, "chain")


def test_a_notebook_gets_the_verdict_and_names_as_text(odd):
    shown = odd._repr_html_()
    assert odd.verdict.headline in shown and "&lt;script&gt;" in shown and "<script>" not in shown


def test_names_come_back_unchanged(odd):
    assert set(ODD_NAMES) <= set(odd.links()["source"]) & set(odd.network(**ONE))
    for row in odd.chains().to_dict("records"):
        assert (
            " > ".join(odd.variables.names[nodes_of(odd.variables.place, row)[1:-1]]) == row["via"]
        )


def test_every_figure_saves_with_its_names(odd, tmp_path):
    chain, confounded = odd.chains().iloc[0], odd.ranked_deconfoundings().iloc[0]
    figures = {
        "chain": mg.plot.chain(odd, chain),
        "confounded": mg.plot.chain(odd, confounded),
        "points": mg.plot.points(odd, odd.links().iloc[0]),
        "settings": mg.plot.settings(odd, chain),
        "network": mg.plot.network(odd, top=None, **ONE),
        "consensus": mg.plot.network(odd, odd.consensus(omics="TGM")),
        "shares": mg.plot.unrolled_share(odd, by_setting=True),
        "control": mg.plot.negative_control(odd),
        "visits": mg.plot.visits(odd),
        "forest": mg.plot.forest(odd),
        "heat": mg.plot.heat_map(odd),
    }
    for name, figure in figures.items():
        figure.savefig(tmp_path / f"{name}.svg")
        assert ElementTree.parse(tmp_path / f"{name}.svg").getroot().tag.endswith("svg")
    figures["chain"].savefig(tmp_path / "chain.pdf")
    assert (tmp_path / "chain.pdf").read_bytes().startswith(b"%PDF")
    axes = figures["network"].axes[0]
    assert len(axes.patches) == len(odd.edges(**ONE).query("source != target"))
    assert set(ODD_NAMES) <= {text.get_text().replace("\\$", "$") for text in axes.texts}
    with pytest.raises(mg.InputError, match="both unaligned and aligned"):
        mg.plot.alignment(odd)
    with pytest.raises(mg.InputError, match="one row of these results"):
        mg.plot.chain(odd, odd.chains())


def test_a_forest_plot_draws_each_interval_and_greys_what_was_not_found(demo, designed):
    links = demo[0].links(omics="TGM", top=20)
    *lines, _zero = mg.plot.forest(demo[0], links).axes[0].lines
    assert [list(one.get_xdata()) for one in lines[::2]] == links[["low", "high"]].values.tolist()
    assert [one.get_mfc() != "white" for one in lines[1::2]] == list(links["q"] <= 0.1)
    assert mg.plot.forest(
        demo[0], links[["source", "target", "effect", "low", "high", "q", "grade"]]
    )
    for table, column in ((designed.events(), "effect"), (designed.differences(), "difference")):
        dots = mg.plot.forest(designed, table, top=3).axes[0].lines[1::2]
        assert [one.get_xdata()[0] for one in dots] == list(table[column][:3])
    with pytest.raises(mg.InputError, match="table of effects, links or differences"):
        mg.plot.forest(demo[0], demo[0].chains())


def test_a_heat_map_marks_each_link_by_its_grade_and_colours_no_other(demo, no_findings):
    axes = mg.plot.heat_map(demo[0], "taxa", "genes").axes[0]
    rows, columns = (
        [one.get_text().replace(" ", "_") for one in labels]
        for labels in (axes.get_yticklabels(), axes.get_xticklabels())
    )
    shades = axes.collections[0].get_array()
    drawn = {
        (rows[int(y)], columns[int(x)], line.get_label(), shades[int(y), int(x)] > 0)
        for line in axes.lines
        for x, y in line.get_xydata()
    }
    links = demo[0].links(omics="TGM").query("grade != '' and source.str.startswith('taxon')")
    assert drawn == {
        (one.source, one.target, one.grade, one.effect > 0) for one in links.itertuples()
    }
    assert shades.count() == len(links) < shades.size
    with pytest.raises(mg.InputError, match="Some do from taxa to metabolites"):
        mg.plot.heat_map(demo[0], "genes", "genes")
    with pytest.raises(mg.InputError, match="Did you mean 'taxa'"):
        mg.plot.heat_map(demo[0], "Taxa")
    for draw in (mg.plot.heat_map, mg.plot.forest):
        with pytest.raises(mg.InputError, match="nothing to draw"):
            draw(no_findings)


def test_a_heat_map_marks_a_link_that_was_not_tested_and_hides_no_other(demo):
    results = mg.open_results(demo[0].path)
    found = results.links(omics="TM", grade="direct").query("source.str.startswith('taxon')")
    source, target = results.variables.places([found["source"].iloc[0], found["target"].iloc[-1]])
    links = results.evidence.links("TM")
    for key, blank in {"q": np.nan, "association_q": np.nan, "grade": 0}.items():
        links[key][(links["source"] == source) & (links["target"] == target)] = blank
    axes = mg.plot.heat_map(results).axes[0]
    marks = {line.get_label(): len(line.get_xdata()) for line in axes.lines}
    assert marks["not tested"] == 1 and len(axes.collections) == 1


@pytest.mark.parametrize("name", mg.plot.__all__)
def test_a_figure_asks_for_what_it_draws(name):
    model = "the model first"
    wanted = {"forecast": model, "predicted": model, "trade_off": "the table that a model's design"}
    with pytest.raises(mg.InputError, match=f"Give {wanted.get(name, 'the results first')}"):
        getattr(mg.plot, name)("out", *[{}] * (name in ("chain", "points", "settings", "forecast")))


@pytest.fixture(scope="module")
def exported(odd):
    done = command("export", odd.path)
    assert done.returncode == 0, done.stderr
    return odd.path / "export"


def test_graphml_round_trips(odd, exported):
    name = "TGM_dbn_unaligned_max_parents=3_constraint=skeleton.graphml"
    read, ours = (
        nx.read_graphml(exported / "networks" / name, force_multigraph=True),
        odd.network(**ONE),
    )
    assert dict(read.nodes(data="layer")) == dict(ours.nodes(data="layer"))
    assert len({key for _, _, key in read.edges}) == len(read.edges) == len(ours.edges)
    for source, target, facts in read.edges(data=True):
        assert "weight" not in facts
        facts["weight"] = facts["signed_weight"]
        assert ours[source][target][facts["lag"]].items() <= facts.items()
        assert facts["sign"] == ("positive" if facts["weight"] > 0 else "negative")
    links = nx.read_graphml(exported / "networks" / "TGM_links.graphml")
    assert len(links.edges) == len(odd.links(omics="TGM", max_q=0.1))


def test_graph_libraries_take_the_networks_as_they_are(exported):
    for path in (exported / "networks").iterdir():
        assert sum(nx.pagerank(nx.read_graphml(path)).values()) == pytest.approx(1)
        if (graph := igraph.Graph.Read_GraphML(str(path))).ecount():
            assert min(graph.betweenness(weights="strength")) >= 0


def test_graphml_has_the_graphs_attributes_before_its_nodes_and_edges(exported):
    order, seen = ["data", "node", "edge"], set()
    for path in (exported / "networks").iterdir():
        graph = ElementTree.parse(path).find("{*}graph")
        tags = [child.tag.partition("}")[2] for child in graph]
        assert tags == sorted(tags, key=order.index)
        assert nx.read_graphml(path).name == path.stem
        seen |= set(tags)
    assert seen == set(order)


def test_netcdf_round_trips(odd, exported):
    with xr.open_datatree(exported / "cube.nc") as read:
        for node in odd.cube.descendants:
            xr.testing.assert_equal(read[node.path].to_dataset(), node.to_dataset())
        assert json.loads(read.attrs["settings"]) == odd.cube.attrs["settings"]


def test_spreadsheets_hold_names_as_text(odd, exported):
    book = openpyxl.load_workbook(exported / "findings.xlsx")
    cells = [cell for sheet in book for row in sheet for cell in row]
    assert set(ODD_NAMES) <= {cell.value for cell in cells}
    assert not [cell for cell in cells if cell.data_type in "fe"]
    chains = pd.read_excel(exported / "findings.xlsx", "chains")
    np.testing.assert_allclose(chains["q"], odd.chains()["q"])
    folder = exported / "settings" / "dbn_unaligned_max_parents=3_constraint=skeleton"
    edges = pd.read_csv(folder / "edges.csv")
    assert len(edges) == len(odd.edges(max_parents=3, constraint="skeleton"))
    for path in (folder / "edges.csv", odd.path / "links.csv"):
        assert {"'=1+1", 'a"b,c'} <= set(pd.read_csv(path)["source"])


def test_an_export_never_overwrites(odd, exported):
    with pytest.raises(mg.InputError, match=r"findings\.xlsx already exists"):
        mg.export(odd, formats="xlsx")
    with pytest.raises(mg.InputError, match="Did you mean 'graphml'"):
        mg.export(odd, exported / "new", "graphm")
    assert not (exported / "new").exists()


@pytest.mark.parametrize(
    "text",
    [
        "id\tlabel\nHMDB0000089\tcytidine, free\n",
        '\ufeffName;ID;mass\r\n"cytidine, free";HMDB0000089;243\r\n\r\n',
        '"","id","label"\n"1","HMDB0000089","cytidine, free"\n"2","other",NA\n',
        "HMDB0000089\tcytidine, free\nother\tthing\n",
    ],
)
def test_label_tables_are_read_however_they_are_saved(tmp_path, text):
    (tmp_path / "labels.txt").write_text(text, newline="")
    assert read_labels(tmp_path / "labels.txt")["HMDB0000089"] == "cytidine, free"


@pytest.mark.parametrize(
    ("read", "text", "message"),
    [
        (read_labels, "id,label\na,x\na,y\n", "line 3 gives 'a' a second label"),
        (partial(read_known, audit=Audit()), "one,two\na,b\n", "no column 'source'"),
        (
            partial(read_known, audit=Audit()),
            "source,target\na,b\nc,\n",
            "line 3, column 'target' is empty",
        ),
    ],
)
def test_bad_side_tables_are_explained(tmp_path, read, text, message):
    (tmp_path / "table.csv").write_text(text)
    with pytest.raises(mg.InputError, match=message):
        read(tmp_path / "table.csv")


def test_shortened_names_stay_distinct():
    names = [
        "k__Bacteria|s__Prevotella_copri",
        "f__A;g__Clostridium",
        "f__B;g__Clostridium",
        "m1",
        "m2",
    ]
    shown = readable(names, {"m1": "leucine", "m2": "leucine"})
    assert shown[:3] == ["Prevotella copri", "A Clostridium", "B Clostridium"]
    assert shown[3:] == ["leucine (m1)", "leucine (m2)"]


TABLES = "links chains edges unrollings deconfoundings ranked_unrollings bidirected experiments"


@pytest.mark.parametrize("query", [*TABLES.split(), "ranked_deconfoundings", "unrolled_share"])
def test_none_is_no_filter(odd, query):
    ask = getattr(odd, query)
    nothing = dict.fromkeys(inspect.signature(ask).parameters)
    if "settings" in nothing:
        nothing["max_parents"] = nothing.pop("settings")
    pd.testing.assert_frame_equal(ask(**nothing), ask())


def test_a_column_has_one_type_in_every_table(demo):
    kinds = defaultdict(set)
    for query in TABLES.split():
        for name, column in getattr(demo[0], query)().items():
            kinds[name] |= {isinstance(value, str) for value in column.dropna().unique()}
    assert kinds["lag_1"] == {True} and all(len(own) < 2 for own in kinds.values())


@pytest.mark.parametrize(
    ("name", "shown"),
    [
        ("d__Bacteria;p__Bacillota;g__Blautia", "Blautia"),
        ("k__Bacteria; g__Escherichia; s__coli", "Escherichia coli"),
        ("d__Bacteria;f__Rikenellaceae;__;__", "Rikenellaceae"),
        ("Bacteria;Firmicutes;Clostridia;Dorea;", "Dorea"),
        ("D_0__Bacteria;D_4__Ruminococcaceae;D_5__uncultured", "Ruminococcaceae uncultured"),
        ("d__Bacteria;f__Lachnospiraceae;g__Incertae_Sedis", "Lachnospiraceae Incertae Sedis"),
        ("Bacteria;Firmicutes;Lachnospiraceae;NA", "Lachnospiraceae NA"),
        ("SM 34:1;O2", "SM 34:1;O2"),
    ],
)
def test_a_lineage_is_shown_by_its_last_name(name, shown):
    other = "d__Bacteria;f__Oscillospiraceae;g__Incertae_Sedis"
    assert readable([name, other], {})[0] == shown


def test_whole_sequences_get_short_labels_that_differ():
    first, second = readable([f"{'ACGT' * 30}{base}{'ACGT' * 30}" for base in "AC"], {})
    assert first != second and len(first) == len(second) < 60
