"""What the report says of a study, against planted truth, its saved tables and Python."""

import io
import re

import numpy as np
import pandas as pd
import pytest
from pages import opened, unfold
from processes import command

import metalica_grid as mg

QUERIES = {
    **dict.fromkeys(["links", "associations", "measured", "smaller"], "links"),
    **dict.fromkeys(["chains", "leads"], "chains"),
    **{name: f"ranked_{name}" for name in ("unrollings", "deconfoundings")},
}
KEYS = {
    *("source", "via", "confounder", "target", "lag", "omics", "base", "richer", "groups"),
    *("cause", "level", "versus"),
}


@pytest.mark.parametrize("run", ["demo", "designed", "communities"])
def test_each_table_agrees_with_its_saved_file_and_with_python(
    browser, run, demo, designed, communities
):
    results = {"demo": demo[0], "designed": designed, "communities": communities}[run]
    with opened(browser, results.path) as page:
        unfold(page)
        tables = page.locator("[data-table]").all()
        assert len(tables) >= 5
        for table in tables:
            name = table.get_attribute("data-table")
            page.wait_for_timeout(150)  # Chromium drops downloads past the tenth in a second
            with page.expect_download() as download:
                table.get_by_text("Save as CSV").click()
            saved = pd.read_csv(io.BytesIO(download.value.path().read_bytes()))
            every = getattr(results, QUERIES.get(name, name))()
            keys = [key for key in every if key in KEYS]
            own, expected = (
                k.fillna(dict.fromkeys(keys, "")).set_index(keys) for k in (saved, every)
            )
            numbers = [*expected.select_dtypes(float)]
            np.testing.assert_allclose(own[numbers], expected.loc[own.index, numbers], rtol=1e-4)
            heads = table.locator("th").evaluate_all("(all) => all.map((one) => one.dataset.key)")
            assert any(heads)
            for at, key in ((at, key) for at, key in enumerate(heads, start=1) if key):
                cells = table.locator(f"tbody td:nth-child({at})").all_inner_texts()
                for cell, value in zip(cells, saved[key], strict=False):
                    if cell != "–":
                        shown = float(cell.split()[0].rstrip("%")) / (100 if "%" in cell else 1)
                        slack = 0.0051 * (key == "score" or "%" in cell)
                        assert shown == pytest.approx(value, rel=0.051, abs=slack), (name, key)
        assert not re.search(r"\b(undefined|NaN|null)\b", page.inner_text("main"))


@pytest.fixture(scope="module")
def trial():
    """A drug takes a metabolite to four times its level, and the arms start in eight cages."""
    rng, subject, day = np.random.default_rng(3), np.repeat(np.arange(32), 6), np.tile(range(6), 32)
    ids = pd.Index([f"s{at}" for at in range(len(day))], name="sample")
    values = np.exp(rng.normal(0, 0.1, (len(day), 14)))
    values[(subject % 2 == 1) & (day >= 3), 0] *= 4
    values[3:, -1] = 0
    sheet = {
        "mouse": subject,
        "day": day,
        "cage": subject % 8,
        "arm": np.array([*"AB"])[subject % 2],
    }
    events = {"name": ["placebo", "drug"], "start": 2.5, "end": 5, "arm": ["A", "B"]}
    layer = {"file": pd.DataFrame(values, ids).add_prefix("m"), "values": "absolute"}
    samples = {"file": pd.DataFrame(sheet, ids), "subject": "mouse", "time": "day"}
    return mg.test(
        {
            "samples": samples | {"cluster": "cage"},
            "layers": {"metabolites": layer},
            "events": {"file": pd.DataFrame(events)},
            "report": {
                "labels": pd.DataFrame({"id": ["m0", "m13"], "label": ["Indole", "Rarine"]})
            },
        }
    )


def test_the_story_has_the_planted_design_and_size(trial):
    design, effect, *_ = trial.abstract
    assert "32 subjects in 8 clusters, in the arms drug (16) and placebo (16)" in design
    assert "6 times over 5 days" in design and 3 <= len(trial.abstract) <= 5
    fold = re.match(r"Against placebo, drug .* it raises Indole (.*)-fold", effect)[1]
    assert float(fold) == pytest.approx(4, rel=0.1)
    assert [(arm.size, arm.windows) for arm in trial.timeline.arms] == [
        ("16 subjects in 4 clusters", [(name, 2.5, 5)]) for name in ("drug", "placebo")
    ]


def test_the_story_names_the_main_limit(designed, demo):
    assert "no controls" in designed.abstract[-1] and "only 6 subjects" in designed.abstract[-1]
    assert "unmeasured cause" in demo[0].abstract[-1]


def test_the_page_and_python_draw_the_same_trial(browser, trial, tmp_path):
    effects = trial.effects().dropna(subset="q")
    (axes,) = mg.plot.volcano(trial).axes
    np.testing.assert_allclose(axes.collections[0].get_offsets()[:, 0], effects["effect"])
    cells = mg.plot.effects_over_time(trial).axes[0].collections[0].get_array()
    np.testing.assert_allclose(cells[0], np.log([1, 1, 1, 4, 4, 4]), atol=0.15)
    assert len(mg.plot.design(trial).axes[0].patches) == len(mg.plot.events(trial).axes) == 2
    with opened(browser, mg.write_report(trial, tmp_path / "report.html")) as page:
        places = page.locator(".volcano circle").evaluate_all(
            "(all) => all.map((k) => k.cx.baseVal.value)"
        )
        assert np.corrcoef(places[::-1], effects["effect"])[0, 1] > 0.9999
        assert page.locator(".moment").count() == cells.size
        assert page.locator("#design .window").count() == 2
        assert "natural log of the fold change" in page.locator("#effects svg").first.text_content()
        methods = page.inner_text("#methods")
        assert f"{len(effects)} effects" in methods and "controls (placebo)" in methods
        assert "Holm 1979. A simple" in methods
        page.fill("#look-up", "rarine")
        page.press("#look-up", "Enter")
        page.wait_for_selector("dialog[open]")
        assert "It is not in the analysis" in page.inner_text("dialog")
    with pytest.raises(mg.InputError, match=r"Rarine is not in the analysis.*'m13' under keep"):
        trial.explain("drug", "Rarine")


def test_an_edited_report_is_kept_and_an_untouched_one_is_not(client, tmp_path):
    study = mg.simulate(subjects=8, visits=8, taxa=8, genes=6, metabolites=6, chains=1).study()
    study["grid"], report = {"omics": "T"}, tmp_path / "report.html"
    for number, again in enumerate(
        [lambda: mg.run(study, tmp_path, client=client), lambda: command("report", tmp_path)], 1
    ):
        again(), again()
        assert len(list(tmp_path.glob("*.html"))) == number
        report.write_bytes(edited := report.read_bytes().replace(b"<h1>", b"<h1>Mine: "))
        again()
        assert (tmp_path / f"report.kept-{number}.html").read_bytes() == edited
