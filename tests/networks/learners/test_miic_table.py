"""MIIC on one table: against the R package's results, planted graphs, and files as saved."""

import numpy as np
import pandas as pd
import pytest
from miic_reference import agreement, case_of, recorded, repeat
from processes import command

import metalica_grid as mg

DISCRETE = [
    *(f"hemato_{one}" for one in ("default", "bic", "neff1000", "nolatent_prop", "latent_cut")),
    *("cosmic_default", "cosmic_latent_cut", "alarm_s1_lat0_N1000", "alarm_s1_lat10_N1000"),
]
CONTINUOUS = [
    *(f"syn_{kind}_{one}" for kind in ("linear_latent", "mixed") for one in ("default", "latent")),
    *("syn_temporal_ts2", "syn_temporal_ts3", "covid_ts2", "covid_ts3_movavg14"),
    "ibd_t_first10_ts2",
    pytest.param(
        "ibd_t_first6_ts2",
        marks=pytest.mark.xfail(
            strict=True, reason="F1 is 0.86: the reference's bins end in lower optima than ours"
        ),
    ),
]


@pytest.mark.parametrize("case", DISCRETE + CONTINUOUS)
def test_the_reference_networks_are_reproduced(miic_data, case):
    agreed = agreement(repeat(*case_of(miic_data, case)), recorded(miic_data, case))
    assert agreed.orientation >= 0.9
    assert agreed.f1 >= (0.99 if case in DISCRETE else 0.9)
    assert agreed.information <= 0.001 or case not in DISCRETE


def test_discarded_rounds_of_binning_count_as_they_do_in_the_reference(miic_data):
    # France and Spain's bins cycle through a kept round and a discarded one.
    ours, theirs = repeat(*case_of(miic_data, "covid_ts2")), recorded(miic_data, "covid_ts2")
    for pair, edge in theirs.items():
        assert ours[pair].contributors == edge.contributors
        assert ours[pair].information == pytest.approx(edge.information, abs=0.001)


def test_the_reference_hidden_confounder_is_the_only_bidirected_edge(miic_data):
    edges = mg.miic(miic_data / "inputs" / "syn_linear_latent.csv")
    assert edges.query("orientation == 'bidirected'")[["x", "y"]].values.tolist() == [["C", "D"]]


@pytest.fixture(scope="module")
def table():
    """a → c ↔ d ← b, c → e ⊣ f, and a text column that follows e's sign. g is unrelated."""
    a, b, hidden, *noise = np.random.default_rng(1).normal(size=(8, 2000))
    c, d = a + hidden + 0.5 * noise[0], b + hidden + 0.5 * noise[1]
    e = c + noise[2]
    columns = {"a": a, "b": b, "c": c, "d": d, "e": e, "f": noise[3] - e, "g": noise[4]}
    return pd.DataFrame(columns).round(4).assign(kind=np.where(e > 0, "high", "low"))


@pytest.fixture(scope="module")
def edges(table):
    return mg.miic(table, shuffles=5)


def kinds(edges):
    return {(row.x, row.y): row.orientation for row in edges.itertuples()}


def test_a_planted_graph_comes_back_with_its_marks_and_signs(edges):
    found = kinds(edges)
    assert set(map(frozenset, found)) == set(map(frozenset, ["ac", "bd", "cd", "ce", "ef"])) | {
        frozenset(["e", "kind"])
    }
    assert (found["a", "c"], found["b", "d"]) == ("putative", "putative")
    assert found["c", "d"] == "bidirected"
    signs = edges.set_index(["x", "y"])["sign"]
    assert (signs["a", "c"], signs["e", "f"]) == (1, -1) and pd.isna(signs["e", "kind"])
    assert edges["information"].is_monotonic_decreasing and (edges["confidence"] < 1e-6).all()


def test_without_latent_causes_no_edge_is_bidirected(table):
    found = kinds(mg.miic(table, latent="no", propagation=True, shuffles=1))
    assert set(found.values()) <= {"directed", "undirected"} and found["b", "d"] == "directed"


def test_a_contextual_variable_is_a_genuine_cause_and_orients_what_follows(table):
    found = kinds(mg.miic(table[["c", "e", "f"]], contextual="C", propagation=False, shuffles=1))
    assert found["c", "e"] == "genuine"
    assert set(kinds(mg.miic(table[["c", "e", "f"]], shuffles=1)).values()) == {"undirected"}


def test_the_bound_on_contributors_keeps_an_edge_that_needs_more():
    rng = np.random.default_rng(1)
    u, v = rng.integers(2, size=(2, 4000))
    x, y = (np.where(rng.random(4000) < 0.5, rng.permutation(u + v), u + v) for _ in "xy")
    frame = pd.DataFrame({"u": u, "v": v, "x": x, "y": y})
    free, bound = (mg.miic(frame, max_contributors=most, shuffles=1) for most in (2, 1))
    assert ("x", "y") not in kinds(free)
    assert bound.set_index(["x", "y"])["contributors"]["x", "y"] in ("u", "v")


def test_the_confidence_cut_and_n_eff_drop_weak_edges_only():
    rng = np.random.default_rng(1)
    frame = pd.DataFrame(rng.integers(2, size=(200, 30))).add_prefix("v")
    frame["copy"] = frame["v0"] ^ (rng.random(200) < 0.1)
    assert len(mg.miic(frame)) > 5
    assert list(kinds(mg.miic(frame, confidence_cut=0.001))) == [("copy", "v0")]
    assert list(kinds(mg.miic(frame, n_eff=20))) == [("copy", "v0")]


@pytest.mark.parametrize(
    "save",
    [
        lambda table, path: table.to_csv(path, index=False),
        lambda table, path: table.to_csv(path, sep="\t", index=False, encoding="utf-8-sig"),
        lambda table, path: table.to_csv(path, sep=";", decimal=",", index=False),
        lambda table, path: table[::-1].iloc[:, ::-1].to_csv(path, index=False),
        lambda table, path: path.write_bytes(
            b"My study\r\n\r\n" + table.to_csv(index=False, lineterminator="\r\n").encode()
        ),
    ],
)
def test_files_as_people_save_them_give_the_same_edges(table, edges, tmp_path, save):
    save(table, tmp_path / "table.csv")
    pd.testing.assert_frame_equal(mg.miic(tmp_path / "table.csv", shuffles=5), edges)


def test_ids_and_constants_are_named_and_left_out(table, edges):
    extra = table.assign(sample=[f"S{k}" for k in table.index], site="Oslo", blank=np.nan)
    with pytest.warns(mg.LeftOutWarning) as said:
        pd.testing.assert_frame_equal(mg.miic(extra, shuffles=5), edges)
    assert "an ID" in str(said[0].message) and str(said[0].message).endswith(": sample.")
    assert str(said[1].message) == "Left out as constant or empty: site, blank."


def test_missing_values_cost_only_their_own_rows(table, edges):
    gappy = table.mask(np.random.default_rng(1).random(table.shape) < 0.05)
    found = mg.miic(gappy, shuffles=1)
    assert set(map(frozenset, kinds(found))) == set(map(frozenset, kinds(edges)))


@pytest.mark.parametrize("sign", [1, -1])
def test_a_detection_limit_at_either_end_keeps_a_variables_edges(sign):
    z, *noise = np.random.default_rng(1).normal(size=(3, 600))
    z = (z - 1.2).clip(0)
    frame = pd.DataFrame({"u": 4 * z + noise[0], "v": 4 * z + noise[1], "z": sign * z})
    assert set(kinds(mg.miic(frame, shuffles=1))) == {("u", "z"), ("v", "z")}


def test_numeric_ids_and_dotted_dates_are_left_out_and_switches_have_a_sign(table, tmp_path):
    days = pd.date_range("2020-01-01", periods=len(table)).strftime("%d.%m.%Y")
    frame = pd.DataFrame({"SampleID": table.index, "day": days, "e": table.e, "ill": table.e > 0})
    frame.to_csv(tmp_path / "table.csv", index=False)
    with pytest.warns(mg.LeftOutWarning, match="SampleID|day"):
        found = mg.miic(tmp_path / "table.csv", shuffles=1)
    assert found[["x", "y", "sign"]].values.tolist() == [["e", "ill", 1]]
    frame.to_csv(tmp_path / "table.csv", index=False, header=False)
    with pytest.raises(mg.InputError, match="starts with numbers"):
        mg.miic(tmp_path / "table.csv")


def test_codes_can_be_declared_categories():
    rng = np.random.default_rng(1)
    site = rng.integers(8, size=400)
    frame = pd.DataFrame({"site": site, "level": site % 2 + 0.3 * rng.normal(size=400)})
    declared = mg.miic(frame, categorical="site", shuffles=1)
    pd.testing.assert_frame_equal(mg.miic(frame.astype({"site": "category"}), shuffles=1), declared)
    assert declared["sign"].isna().all() and mg.miic(frame, shuffles=1)["sign"].notna().all()


@pytest.mark.parametrize(
    ("change", "settings", "message"),
    [
        (lambda t: t.astype(object).replace({t.a[3]: "<LOD"}), {}, "line 5, column 'a': '<LOD'"),
        (lambda t: t.assign(kind=t.kind.mask(t.index == 2, "High")), {}, "only in letter case"),
        (lambda t: t.rename(columns={"b": "a"}), {}, "2 columns 'a'"),
        (lambda t: t.assign(a=np.inf), {}, "'a' has an infinite value"),
        (lambda t: t.assign(b=["0", "1", "ND", "1"] * 500), {}, "'ND'.*categorical or ignore"),
        (lambda t: t, {"categorical": "a"}, "the limit is 50"),
        (lambda t: t[:5], {}, "has 5 rows"),
        (lambda t: t[["a"]].assign(b=1), {}, "needs two variables.*constant or empty: b"),
        (lambda t: t[:0], {}, "needs two variables"),
        (lambda t: t.to_numpy(), {}, "Give a DataFrame"),
        (lambda t: t, {"contextual": "kin"}, "Did you mean 'kind'"),
        (lambda t: t, {"latent": "maybe"}, "latent is 'maybe'.*'orientation'"),
        (lambda t: t, {"shuffle": 5}, "Did you mean 'shuffles'"),
        (lambda t: t, {"n_eff": 5000}, "2,000 rows"),
    ],
)
def test_bad_input_is_named(table, change, settings, message):
    with pytest.raises(mg.InputError, match=message):
        mg.miic(change(table), **settings)


def test_the_command_writes_inert_names_and_spares_its_input(table, edges, tmp_path):
    source, out = tmp_path / "table.csv", tmp_path / "new" / "edges.csv"
    table.rename(columns={"a": "=a"}).to_csv(source)
    done = command("miic", source, "--out", out)
    assert done.returncode == 0 and "Left out as row labels: column 1." in done.stderr
    assert "c <-> d" in done.stdout
    written = pd.read_csv(out)
    assert list(written) == list(edges) and len(written) == len(edges)
    assert ("'=a", "c") in kinds(written)
    before = source.read_bytes()
    assert command("miic", source, "--out", source).returncode == 1
    assert source.read_bytes() == before
