"""Both recipes, and the simulator."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from processes import command
from sheets import series_of, sheet_for

import metalica_grid as mg


def rows_of(series, array="value", alignment="unaligned"):
    """The visits that happened, as a table in the order of subject and time."""
    chosen = series.sel(alignment=alignment)
    values = chosen[array].values[chosen.time.notnull().values]
    return pd.DataFrame(values, columns=series["variable"].values)


def noise(samples, features, seed=0):
    values = np.random.default_rng(seed).normal(size=(len(samples), features))
    return pd.DataFrame(values, samples["sample"], [f"f{k}" for k in range(features)])


@pytest.fixture(scope="module")
def cohort():
    return mg.simulate(subjects=10, visits=12, taxa=12, genes=6, metabolites=6)


def test_the_shared_course_and_the_covariates_are_removed():
    rng = np.random.default_rng(1)
    samples = sheet_for(16, range(12)).sample(frac=0.8, random_state=1).sort_index()
    samples["dose"], samples["diet"] = (
        rng.random(len(samples)),
        rng.choice(list("abc"), len(samples)),
    )
    samples["sex"] = samples.subject > "s07"
    # Any course at all, as long as the subjects share it.
    nuisance = 50 * np.sin(samples.day**2) + 5 * samples.dose + 3 * (samples.diet == "a")
    table = noise(samples, 3).add((nuisance + 9 * samples.sex).to_numpy(), axis=0)
    options = {
        "options": {"values": "transformed"},
        "sheet": {"covariates": ["dose", "diet", "sex"]},
    }
    series, audit = series_of(samples, {"taxa": table}, **options)
    another = noise(samples, 3).add(20 * np.cos(samples.day**3).to_numpy(), axis=0)
    other, _ = series_of(samples, {"taxa": another}, **options)
    np.testing.assert_allclose(
        rows_of(series, "uncentred").diff()[1:], rows_of(other, "uncentred").diff()[1:], atol=1e-6
    )
    assert np.corrcoef(rows_of(series, "uncentred").f0, noise(samples, 3).f0)[0, 1] > 0.8
    levels = (series.uncentred - series.value).isel(alignment=0)
    assert (levels.std("visit") < 1e-9).all()
    assert audit["covariates never change within a subject, and adjust its level"] == ["sex"]


def test_removing_levels_invents_no_lagged_correlation():
    # Less its subject's mean, white noise of 6 visits has a lagged correlation of -0.2.
    samples = sheet_for(100, range(6))
    table = noise(samples, 20) + 5 * noise(samples, 20, seed=1).to_numpy()[::6].repeat(6, axis=0)
    values = (
        series_of(samples, {"taxa": table}, options={"values": "transformed"})[0].value[0].values
    )
    assert abs((values[:, 1:] * values[:, :-1]).mean() / values.var()) < 0.03


def test_sequencing_depth_changes_nothing(cohort):
    taxa = cohort.layers["taxa"].mask(lambda counts: counts < 500, 0)
    assert (taxa == 0).any().any()
    counts, _ = series_of(cohort.samples, {"taxa": taxa})
    shares, _ = series_of(cohort.samples, {"taxa": taxa.div(taxa.sum(axis=1) / 100, axis=0)})
    xr.testing.assert_allclose(counts.value, shares.value, atol=1e-10)


def test_one_blooming_taxon_does_not_drag_the_others_along():
    samples = sheet_for(10, range(40))
    logs = 0.3 * noise(samples, 30)
    logs["f0"] = 3 + 10 * logs["f0"]
    shares = np.exp(logs).div(np.exp(logs).sum(axis=1), axis=0)

    def typical_correlation(values):
        series, _ = series_of(samples, {"taxa": shares}, options={"values": values})
        return rows_of(series).corr()["f1"].drop(["f0", "f1"]).median()

    assert typical_correlation("absolute") > 0.8
    assert abs(typical_correlation("relative")) < 0.1


def test_a_zero_is_low_and_a_missing_value_is_typical():
    samples = sheet_for(4, range(10))
    table = np.exp(0.1 * noise(samples, 2))
    table.iloc[3, 0], table.iloc[3, 1] = 0, np.nan
    table["gappy"] = table.f0.mask(np.arange(40) < 9) + 1
    table["steady"] = np.arange(40) + 1
    series, audit = series_of(
        samples, {"metabolites": table}, options={"values": "absolute"}, trend_degree=0
    )
    assert rows_of(series, "uncentred").f0[3] == pytest.approx(
        np.log(table.f0[table.f0 > 0].min() / 2)
    )
    assert rows_of(series, "uncentred").f1[3] == pytest.approx(np.log(table.f1[:10]).mean())
    assert audit["features are more than 20% missing, and are left out"] == ["gappy"]
    assert audit["missing values are set to their subject's level"] == 1


def test_features_that_a_subject_lacks_stay_flat_there(cohort):
    taxa = cohort.layers["taxa"].copy()
    taxa.loc[taxa.index.str.startswith("P01"), ["taxon_01", "taxon_02"]] = 0
    series, _ = series_of(cohort.samples, {"taxa": taxa})
    spread = series.value.sel(subject="P01", alignment="unaligned").std("visit")
    assert (spread > 0).values.tolist() == [False] * 2 + [True] * 10


def test_one_file_can_be_both_the_sheet_and_the_table(cohort):
    taxa = cohort.layers["taxa"]
    both = cohort.samples.merge(taxa.reset_index())
    assert series_of(both, {"taxa": both})[0]["variable"].values.tolist() == list(taxa)


def test_features_are_filtered_and_capped_but_named_ones_stay():
    samples = sheet_for(4, range(10))
    table = np.exp(noise(samples, 3)) * [1, 100, 10]
    rare = (np.arange(40) < 4) * 1e6
    table = table.assign(flat=2.0, rare=rare, precious=rare)
    options = {"values": "absolute", "max_features": 3, "keep": ["precious"]}
    series, audit = series_of(samples, {"taxa": table}, options=options)
    assert series["variable"].values.tolist() == ["f1", "f2", "precious"]
    left_out = [
        names for what, names in audit.items() if what.startswith("features") and "left out" in what
    ]
    assert left_out == [["flat"], ["rare"], ["f0"]]


def test_repeated_visits_are_averaged_and_only_real_visits_are_kept():
    samples = sheet_for(1, [0, 7, 7, 30])
    table = pd.DataFrame({"a": [1.0, 2, 6, 9]}, samples["sample"])
    series, audit = series_of(
        samples,
        {"taxa": table, "genes": table[:3]},
        options={"values": "transformed"},
        trend_degree=0,
    )
    assert series.time.values.ravel().tolist() == [0, 7, 30]
    expected = pd.DataFrame({"genes:a": [1, 4, np.nan], "taxa:a": [1.0, 4, 9]})
    np.testing.assert_allclose(rows_of(series, "uncentred")[list(expected)], expected)
    assert audit["repeated visits are averaged"] == ["s00 at 7"]


@pytest.mark.parametrize("recipe", ["observed", "paper"])
def test_shuffling_or_transposing_any_input_leaves_the_edges_unchanged(
    cohort, client, tmp_path, recipe
):
    clean, messy = cohort.write(tmp_path / "clean"), cohort.write(tmp_path / "messy")
    for seed, (name, table) in enumerate(cohort.layers.items()):
        shuffled = table.sample(frac=1, random_state=seed).sample(frac=1, axis=1, random_state=seed)
        (shuffled.T if seed else shuffled).to_csv(messy.parent / f"{name}.tsv", sep="\t")
    sheet = cohort.samples.sample(frac=1, random_state=0)[["sample", "day", "subject"]]
    sheet.to_csv(messy.parent / "samples.tsv", sep="\t", index=False)
    for study in (clean, messy):
        study.write_text(f'{study.read_text()}bootstraps = 10\n[preprocess]\nrecipe = "{recipe}"')
        results = mg.run(study, study.parent / "out", client=client)
    assert len(set(results.edges().alignment)) == (2 if recipe == "paper" else 1)
    first, second = ((study.parent / "out" / "edges.csv").read_text() for study in (clean, messy))
    assert first == second


def shapes(time):
    """Four shares that change smoothly, and never repeat themselves."""
    bumps = 0.2 + np.exp(-(((time[:, None] - [5, 14, 22, 33]) / 8) ** 2))
    return bumps / bumps.sum(axis=1, keepdims=True)


def test_alignment_recovers_planted_warps_and_drops_the_outlier(monkeypatch):
    # The paper's tolerance bends a curve by more than one step of the search would.
    monkeypatch.setattr("metalica_grid.preprocess.paper.curves.SMOOTHING", 0)
    rng = np.random.default_rng(2)
    warps = np.array([(1, 0), *zip(rng.uniform(0.8, 1.2, 10), rng.uniform(-4, 4, 10), strict=True)])
    days = np.arange(-20.0, 21, 2)
    samples = sheet_for(12, days)
    values = np.vstack([*(shapes(20 + a * days + b) for a, b in warps), shapes(20 - days)])
    table = pd.DataFrame(values, samples["sample"]).add_prefix("t")
    series, audit = series_of(
        samples, {"taxa": table, "genes": table**2}, recipe="paper", step=1, reference="s00"
    )
    np.testing.assert_allclose(series.warp_stretch[:11], warps[:, 0], atol=0.01)
    np.testing.assert_allclose(series.warp_shift[:11], warps[:, 1], atol=0.5)
    assert audit["subjects align 2 SD worse than the mean, and are left out"] == ["s11"]
    # The taxa's warp has put the genes on the reference's clock too.
    aligned = rows_of(series, alignment="aligned")
    squares = shapes(20 + aligned.day.to_numpy()) ** 2
    np.testing.assert_allclose(aligned["genes:t1"], squares[:, 1] / squares.sum(axis=1), atol=0.03)


def test_the_reference_is_the_subject_that_all_others_fit_best():
    days = np.arange(0.0, 41, 2)
    samples = sheet_for(5, days)
    tilts = [np.array([1 + lean, 1, 1, 1 - lean]) for lean in (-0.6, 0.3, 0, -0.3, 0.6)]
    table = pd.DataFrame(np.vstack([shapes(days) * tilt for tilt in tilts]), samples["sample"])
    _, audit = series_of(samples, {"taxa": table.add_prefix("t")}, recipe="paper", min_overlap=0.9)
    assert audit["subject is the reference"] == ["s02"]


def test_the_paper_recipe_normalises_scales_smooths_and_resamples():
    from scipy.interpolate import UnivariateSpline

    days = np.array([0.0, 3, 11, 20, 22, 31, 40])
    samples = sheet_for(3, days).drop(index=[18, 19, 20])
    taxa, genes = np.exp(noise(samples, 4)), np.exp(noise(samples, 8, seed=1)).add_prefix("g")
    series, audit = series_of(samples, {"taxa": taxa, "genes": genes}, recipe="paper", step=7)
    assert audit["subjects have under 5 visits in some layer, and are left out"] == ["s02"]
    late, audit = series_of(samples, {"taxa": taxa, "genes": genes[2:]}, recipe="paper", step=7)
    assert late.time.sel(alignment="unaligned", subject="s00")[0] == 11
    assert audit["samples lie outside the span that is resampled"] >= 2
    rows = rows_of(series)[:6]
    assert rows.day.tolist() == [0, 7, 14, 21, 28, 35]
    for table, name, scale in ((taxa, "f0", 1), (genes, "gf0", 2)):
        spline = UnivariateSpline(days, scale * (table[name] / table.sum(axis=1))[:7], s=0.001)
        np.testing.assert_allclose(rows[name], spline(rows.day).clip(0), atol=1e-9)


@pytest.mark.parametrize("saturating", [False, True])
def test_the_simulators_links_are_in_its_data(saturating):
    cohort = mg.simulate(subjects=60, hidden=1, saturating=saturating, missed=0)
    rows = rows_of(series_of(cohort.samples, cohort.layers)[0])
    past = rows.groupby(np.arange(len(rows)) // 20).shift()
    for source, target, lag, effect in cohort.links.to_numpy():
        assert np.sign(effect) * rows[target].corr((past if lag else rows)[source]) > 0.25
    hidden = cohort.confounded[cohort.confounded.hidden].iloc[0]
    assert abs(rows[hidden["first"]].corr(rows[hidden.second])) > 0.1
    assert hidden.confounder not in {*rows, *cohort.links.source}
    assert abs(rows[cohort.chains.source[0]].corr(rows[cohort.chains.source[1]])) < 0.1


def test_the_simulator_is_seeded_and_makes_raw_data(cohort):
    again = mg.simulate(subjects=10, visits=12, taxa=12, genes=6, metabolites=6)
    assert again.layers["genes"].equals(cohort.layers["genes"])
    assert (cohort.layers["taxa"].dtypes == "int64").all()
    assert len(cohort.layers["taxa"]) < len(cohort.samples) < 120
    assert {5, 6, 7, 8, 9, 14} <= set(cohort.samples.groupby("subject").day.diff())


def test_init_writes_a_study_that_runs_and_never_overwrites_one(cohort, tmp_path):
    cohort.write(tmp_path / "my data")
    tables = ["taxa=my data/taxa.tsv", "proteins=my data/genes.tsv", "genes=my data/genes.tsv"]
    arguments = ["init", "my data/samples.tsv", *tables]
    assert "lagged pairs are usable" in command(*arguments, cwd=tmp_path).stdout
    assert (
        command("run", "study.toml", "--out", "out", "--workers", 1, cwd=tmp_path).returncode == 0
    )
    assert "already exists" in command(*arguments, cwd=tmp_path).stderr


def test_data_that_can_support_nothing_is_refused_in_plain_words(tmp_path):
    study = mg.simulate(subjects=2, visits=4, missed=0).write(tmp_path)
    with pytest.raises(mg.InputError, match="cannot support lagged edges"):
        mg.plan(mg.load_study(study))
