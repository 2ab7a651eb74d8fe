"""report.html, in a real browser."""

from contextlib import contextmanager

import pytest
from cohorts import ODD_NAMES
from playwright.sync_api import expect
from processes import command

import metalica_grid as mg
from metalica_grid.report import data


@contextmanager
def opened(browser, path):
    """Give a page, and require that it never complains and asks for nothing but its own file."""
    page, complaints, requests = browser.new_page(viewport={"width": 1280, "height": 800}), [], []
    page.set_default_timeout(120_000)
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda complaint: complaints.append(complaint))
    page.on("request", lambda request: requests.append(request.url))
    page.goto(path.as_uri())
    yield page
    assert page.evaluate("document.documentElement.scrollWidth") <= 1280
    page.close()
    assert (complaints, requests) == ([], [path.as_uri()])


def column(page, table, number):
    return page.locator(f"#{table} tbody td:nth-child({number})").all_inner_texts()


def spelled(row):
    return f"{row.source} > {row.via} > {row.target}".replace(">", "→").replace("_", " ")


def test_the_first_screen_has_the_verdict_the_control_and_the_top_chains(browser, demo):
    results, cohort = demo
    with opened(browser, results.path / "report.html") as page:
        assert page.inner_text("#verdict") == results.verdict.headline
        assert set(page.locator("#top a").all_inner_texts()) == {
            spelled(row) for row in cohort.chains.itertuples()
        }
        for part in ("#verdict", "#top", "#summary table"):
            expect(page.locator(part)).to_be_in_viewport(ratio=1)
        assert "max_parents 3, 4" in page.inner_text("#methods")
        assert page.locator("#visits circle").count() == len(cohort.samples)


def test_chains_can_be_searched_sorted_filtered_and_opened(browser, demo):
    results, _ = demo
    chains = results.chains()
    best = chains.iloc[0]
    with opened(browser, results.path / "report.html") as page:
        page.fill("#chains input", best.source.upper())
        assert column(page, "chains", 1) == [
            spelled(row) for row in results.chains(variable=best.source).itertuples()
        ]
        page.fill("#chains input", "")
        for wanted in (chains["q"].min(), chains["q"].max()):
            page.click("#chains th:nth-child(2) button")
            q = [float(text) for text in column(page, "chains", 2)]
            assert q[0] == pytest.approx(wanted, rel=0.06) and q in (sorted(q), sorted(q)[::-1])
        page.locator("#chains select").first.select_option("0.1")
        assert len(column(page, "chains", 1)) == len(results.chains(max_q=0.1))

        page.locator("#chains tbody").get_by_text(spelled(best)).click()
        dialog = page.locator("dialog")
        expect(dialog.locator("h2")).to_have_text(spelled(best))
        assert "The direct edge" in dialog.locator("svg").first.text_content()
        both = results.series["value"].sel(variable=[best.source, best.via.split(" > ")[0]])
        visits = int(both.notnull().all("variable").sum())
        assert dialog.locator(".plots figure").first.locator("circle").count() == visits
        assert dialog.locator(".plots figure").count() == 3
        page.keyboard.press("Escape")
        expect(dialog).to_be_hidden()


@pytest.mark.parametrize("table", ["unrollings", "deconfoundings"])
def test_the_heat_map_agrees_with_the_analysis(browser, demo, table):
    results, _ = demo
    ranked, each = (
        getattr(results, f"ranked_{table}")(base="T", richer="TGM"),
        getattr(results, table)(base="T", richer="TGM"),
    )
    keys = ["source", "via" if table == "unrollings" else "confounder", "target"]
    with opened(browser, results.path / "report.html") as page:
        page.locator(f"#{table}").get_by_label("Subsets").select_option("T in TGM")
        for number in (0, 7, 14):
            page.locator(f"#{table} tbody tr").nth(number).click()
            scores = page.locator("dialog tr.found td:last-child").all_inner_texts()
            wanted = each.merge(ranked.loc[[number], keys])["score"]
            assert sorted(map(float, scores)) == pytest.approx(sorted(wanted), abs=0.0051)
            page.click("dialog .close")


def test_the_network_follows_its_controls(browser, demo):
    results, _ = demo
    with opened(browser, results.path / "report.html") as page:
        network = page.locator("#network")
        network.get_by_label("Subset").select_option("TM")
        network.get_by_label("Setting").select_option(index=2)
        network.locator("input").fill("0.8")
        edges = results.edges(omics="TM", max_parents=4, constraint="skeleton", min_support=0.8)
        edges = edges[edges["source"] != edges["target"]]
        assert network.locator(".edge").count() == len(edges) > 0
        assert (
            network.locator('.edge path[stroke="#d55e00"]').count() == (edges["weight"] < 0).sum()
        )


def test_a_run_without_findings_says_why(browser, no_findings):
    with opened(browser, no_findings.path / "report.html") as page:
        assert page.inner_text("#verdict").startswith("Nothing beats chance")
        assert "Nothing here is sure enough" in page.inner_text("#summary")
        assert page.locator("#summary tr").count() > 4 and column(page, "links", 1)


def test_names_stay_text(browser, odd):
    with opened(browser, odd.path / "report.html") as page:
        for name in ODD_NAMES:
            page.fill("#links input", name)
            page.locator("#links tbody tr").first.click()
            assert name in page.locator("dialog h2").text_content()
            page.click("dialog .close")
        assert page.locator("script").count() == 2 and page.locator("img").count() == 0


def test_labels_replace_ids_and_a_large_sweep_is_cut_with_a_word(
    browser, demo, tmp_path, monkeypatch
):
    results, _ = demo
    best = results.chains().iloc[0]
    (tmp_path / "labels.csv").write_text(f"ID,Name\n{best.source.upper()},Escherichia coli\n")
    monkeypatch.setattr(data, "_MOST_EDGES", 10)
    monkeypatch.setattr(data, "_MOST_VALUES", 10_000)
    labelled = mg.open_results(results.path, labels=tmp_path / "labels.csv")
    with opened(browser, mg.write_report(labelled, tmp_path / "other.html")) as page:
        page.locator("#top a").first.click()
        shown = page.inner_text("dialog")
        assert shown.count("Escherichia coli") == 3 and f"In the data: {best.source}" in shown
        assert "Only 1 of 4 settings" in shown and "Only the first subjects" in shown
    assert labelled.chains(variable="escherichia coli")["source"][0] == best.source


def test_alignment_and_failures_are_shown(browser, client, tmp_path):
    study = mg.simulate(subjects=6, taxa=6, genes=4, metabolites=4, chains=1).write(tmp_path / "in")
    text = study.read_text().replace('["T", "TG", "TM", "TGM"]', '["T", "TG"]')
    study.write_text(text + '[preprocess]\nrecipe = "paper"\n[evidence]\nswaps = 0')
    planned = mg.plan(mg.load_study(study))
    blocked = next(iter(planned.experiments[-1].blocks))
    mg.run(study, tmp_path / "out", client=client)
    (tmp_path / "out" / "work" / "tasks" / f"{blocked}.npz").unlink()
    with pytest.MonkeyPatch.context() as patch, pytest.warns(mg.FailedExperimentsWarning):
        patch.setattr("metalica_grid.api.run.tasks_for", lambda *_: [])
        mg.run(study, tmp_path / "out", client=client)
    (tmp_path / "out" / "report.html").unlink()
    assert command("report", tmp_path / "out").returncode == 0
    with opened(browser, tmp_path / "out" / "report.html") as page:
        assert page.locator("#alignment polyline").count() == 12
        assert planned.experiments[-1].name in page.inner_text("#input")
        assert "have too little data" in page.inner_text(".verdict")
        page.locator("#unrollings tbody tr").first.click()
        assert "failed" in page.inner_text("dialog table")


def test_leads_associations_and_factors_are_shown_as_what_they_are(browser, communities):
    with opened(browser, communities.path / "report.html") as page:
        assert "Butyrate" in page.locator("#top li").first.inner_text()
        page.locator("#leads tbody tr").first.click()
        shown = page.inner_text("dialog")
        assert "This is a lead" in shown and "beats chance" not in shown
        page.keyboard.press("Escape")
        page.locator("#associations tbody tr").first.click()
        assert "Why it is not direct" in page.inner_text("dialog")
        assert page.locator("#factors tr").count() == 1 + len(
            communities.factors().query("omics == 'TM'")
        )


def test_events_and_differences_have_tables_and_figures(browser, designed):
    best = designed.events().iloc[0]
    with opened(browser, designed.path / "report.html") as page:
        assert column(page, "events", 1)[0] == f"{best.event} → {best.target}".replace("_", " ")
        assert page.locator("#courses polyline").count() == 6
        assert page.locator("#courses rect").count() == 6
        page.locator("#differences tbody tr").first.click()
        assert "in G1 vs G2" in page.inner_text("#finding")
        page.click("#finding .close")
        page.fill("#chains input", "event")
        page.locator("#chains tbody tr").first.click()
        assert page.locator("#finding polyline").count() == 6
