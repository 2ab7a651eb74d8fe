"""What the report and the terminal lead with, in every state of the verdict."""

import shutil

import numpy as np
import pandas as pd
import pytest
from pages import opened

import metalica_grid as mg
from metalica_grid.data.grades import Grade


def pair_study(kind):
    """Twenty subjects, in whom one taxon moves one metabolite."""
    rng, subject = np.random.default_rng(1), np.repeat(np.arange(20), 10)
    taxa, metabolites = rng.normal(size=(2, len(subject), 3))
    metabolites[:, 0] += taxa[:, 0] * (np.where(subject % 2, 1, -1) if kind == "differences" else 1)
    if kind == "associations":  # its twin could as well be the source
        taxa[:, 1] = taxa[:, 0] + 0.05 * taxa[:, 1]
    diet = np.where(subject % 2, "fibre vs none", "usual")
    ids = pd.Index([f"s{at}" for at in range(len(subject))], name="sample")
    sheet = {"subject": subject, "day": np.tile(np.arange(10), 20), "diet": diet}
    samples = {"file": pd.DataFrame(sheet, ids), "subject": "subject", "time": "day"}
    layers = {
        layer: {"file": pd.DataFrame(values, ids, list(names)), "values": "transformed"}
        for layer, names, values in (("taxa", "abc", taxa), ("metabolites", "xyz", metabolites))
    }
    sections = {"methods": {"dbn": {"max_parents": 2}}, "evidence": {"swaps": 1}}
    return mg.load_study({"samples": samples | {"group": "diet"}, "layers": layers} | sections)


@pytest.mark.parametrize("state", ["links", "associations", "differences"])
def test_a_verdict_leads_to_what_was_found_and_the_rest_is_folded(browser, client, tmp_path, state):
    results = mg.run(pair_study(state), tmp_path, client=client)
    assert results.verdict.state == state
    lines = results.summary.strip().splitlines()
    assert (
        lines[0] == lines[-1] == results.verdict.headline
        and "Top unrollings" not in results.summary
    )
    assert "a > x" in results.summary
    with opened(browser, tmp_path) as page:
        assert page.inner_text("#verdict") == results.verdict.headline
        assert "a → x" in page.locator("#top a").all_inner_texts()
        assert page.locator(f"#{state} table").is_visible()
        assert page.locator("#metalica table:visible").count() == 0
        page.locator("#top").get_by_text("a → x").click()
        assert ("beats chance" in page.inner_text("dialog")) == (state != "associations")
        assert page.locator("dialog .plots circle[cx]").count() == 200
        assert "not detected" not in page.inner_text("dialog")  # transformed values have no zeros
        assert ("fibre vs none" in page.locator("dialog .plots").text_content()) == (
            state == "differences"
        )


def test_a_verdict_of_nothing_shows_no_table_of_noise_until_it_is_asked_for(browser, no_findings):
    assert "Top " not in no_findings.summary
    with opened(browser, no_findings.path) as page:
        assert page.inner_text("#verdict").startswith("Nothing beats chance")
        assert "Nothing here is sure enough" in page.inner_text("#next")
        assert page.locator("#checks tr").count() > 4
        assert page.locator("[data-table]:visible, #heat-map").count() == 0
        page.click("#links summary")
        page.locator("#links tbody tr").first.click()
        assert "does not beat chance" in page.inner_text("dialog")


def test_a_withheld_verdict_shows_the_learners_findings_as_untested(browser, demo, tmp_path):
    shutil.copytree(demo[0].path / "cube.zarr", tmp_path / "cube.zarr")
    with opened(browser, mg.write_report(tmp_path)) as page:
        assert page.inner_text("#verdict").startswith("No error rates")
        page.locator("#unrollings tbody tr").first.click()
        assert "It has no q" in page.inner_text("dialog")
        assert page.locator('dialog .link path[stroke-width="1"]').count() >= 2
        page.locator("dialog .about a").first.click()
        assert "edges in the networks" in page.inner_text("dialog")


def test_links_that_swapped_layers_give_too_are_not_shown_as_found(browser, demo, tmp_path):
    results = mg.open_results(demo[0].path)
    for name in ("n_links", "n_associated"):
        results.evidence.tree["TGM"][name].load()[:] = 17
    with opened(browser, mg.write_report(results, tmp_path / "report.html")) as page:
        assert "negative control" in page.inner_text("#verdict")
        assert page.locator("[data-table]:visible, #heat-map").count() == 0
        page.click("#chains summary")
        page.locator("#chains tbody tr").first.click()
        assert "so it does not count" in page.inner_text("dialog")


def test_what_rests_on_measured_links_alone_is_not_said_to_beat_chance(browser, demo, tmp_path):
    results = mg.open_results(demo[0].path)
    for links in map(results.evidence.links, results.subsets):
        links["share"] = np.where(links["grade"] == Grade.DIRECT, 0.5, np.nan)
        links["grade"] = np.full(len(links["grade"]), Grade.NONE)
    assert len(results.ranked_deconfoundings(max_q=0.1)) > 0
    with opened(browser, mg.write_report(results, tmp_path / "report.html")) as page:
        page.click("#deconfoundings summary")
        page.locator("#deconfoundings tbody tr").first.click()
        assert "Its links are measured" in page.inner_text("dialog")
