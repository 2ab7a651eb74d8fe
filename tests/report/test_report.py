"""report.html, in a real browser."""

import json

import numpy as np
import pytest
from cohorts import ODD_NAMES, raw_study
from pages import column, opened, spelled, unfold
from playwright.sync_api import expect
from processes import command

import metalica_grid as mg
from metalica_grid.core.errors import counted
from metalica_grid.report import cohort as cohort_data
from metalica_grid.report import data, packing


def test_the_first_screen_has_the_story_and_the_design(browser, demo):
    results, cohort = demo
    with opened(browser, results.path) as page:
        assert page.inner_text("#verdict") == results.verdict.headline
        assert set(page.locator("#top a").all_inner_texts()) == {
            spelled(row) for row in cohort.chains.itertuples()
        }
        assert page.locator("#abstract p").all_inner_texts()[:-1] == results.abstract
        best = results.chains().iloc[0]
        signs = ", ".join("raises" if one == "+" else "lowers" for one in best.signs[1::3])
        assert page.locator("#top span").first.inner_text().startswith(signs)
        assert page.locator("main > section").nth(1).get_attribute("id") == "metalica"
        for name in ("changed", "predicted"):
            assert page.locator(f"#{name} p").bounding_box()["height"] < 25  # one line
        for part in ("#abstract", "#design svg", "#look-up"):
            expect(page.locator(part)).to_be_in_viewport(ratio=1)
        assert "max_parents 3, 4" in page.inner_text("#methods")
        assert page.locator("#visits .subject circle").count() == len(cohort.samples)
        assert f"40 subjects · {len(cohort.samples)} visits" in page.inner_text("#sizes")


def test_chains_can_be_searched_sorted_filtered_and_opened(browser, demo):
    results, _ = demo
    chains = results.chains()
    best = chains.iloc[0]
    with opened(browser, results.path) as page:
        assert column(page, "chains", 1) == list(map(spelled, chains[:4].itertuples()))
        page.locator("#chains").get_by_label("Show").select_option("")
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
        assert "The edge that T alone gives" in dialog.locator("svg").first.text_content()
        both = results.series["value"].sel(variable=[best.source, best.via.split(" > ")[0]])
        visits = int(both.notnull().all("variable").sum())
        assert dialog.locator(".plots figure").first.locator("circle").count() == visits
        assert dialog.locator(".plots figure").count() == 3
        page.keyboard.press("Escape")
        expect(dialog).to_be_hidden()


@pytest.mark.parametrize("table", ["unrollings", "deconfoundings"])
def test_the_settings_of_a_finding_agree_with_the_analysis(browser, demo, table):
    results, _ = demo
    ranked, each = (
        getattr(results, f"ranked_{table}")(base="T", richer="TGM"),
        getattr(results, table)(base="T", richer="TGM"),
    )
    keys = ["source", "via" if table == "unrollings" else "confounder", "target"]
    with opened(browser, results.path) as page:
        page.locator(f"#{table}").get_by_label("Show").select_option("")
        page.locator(f"#{table}").get_by_label("Subsets").select_option("T in TGM")
        for number in (0, 7, 14):
            page.locator(f"#{table} tbody tr").nth(number).click()
            scores = page.locator("dialog tr.found td:last-child").all_inner_texts()
            wanted = each.merge(ranked.loc[[number], keys])["score"]
            assert sorted(map(float, scores)) == pytest.approx(sorted(wanted), abs=0.0051)
            page.click("dialog .close")


def test_the_network_follows_its_controls(browser, demo):
    results, _ = demo
    with opened(browser, results.path) as page:
        page.click("#networks summary")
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
        network.locator(".node polygon, .node circle").last.click()
        expect(network.locator("svg")).to_be_in_viewport(ratio=0.9)
        assert 0 < (shown := network.locator(".edge").count()) < len(edges)
        assert network.locator(".help").inner_text().startswith(f"{counted(shown, 'edge')}.")


def test_names_stay_text(browser, odd):
    with opened(browser, odd.path) as page:
        page.locator("#links").get_by_label("Show").select_option("")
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
    monkeypatch.setattr(cohort_data, "_MOST_VISITS", 300)
    monkeypatch.setattr(cohort_data, "_MOST_VALUES", 700)
    labelled = mg.open_results(results.path, labels=tmp_path / "labels.csv")
    with opened(browser, mg.write_report(labelled, tmp_path / "other.html")) as page:
        page.locator("#top a").first.click()
        shown = page.inner_text("dialog")
        assert shown.count("Escherichia coli") == 4 and f"In the data: {best.source}" in shown
        assert "Only 1 of 4 settings" in shown and "of 40 subjects fit" in shown
        assert "mg.plot.points draws them" in shown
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
        patch.setattr("metalica_grid.Plan.tasks", lambda *_: [])
        mg.run(study, tmp_path / "out", client=client)
    (tmp_path / "out" / "report.html").unlink()
    assert command("report", tmp_path / "out").returncode == 0
    with opened(browser, tmp_path / "out") as page:
        assert page.locator("#alignment polyline").count() == 12
        assert planned.experiments[-1].name in page.inner_text("#input")
        assert "too little data to rule" in page.inner_text("#notes")
        warned = page.inner_text("#warnings")
        assert "1 experiment failed" in warned and "Resampled splines are not" in warned
        unfold(page)
        page.locator("#unrollings tbody tr").first.click()
        assert "no network" in page.inner_text("dialog table")


def test_leads_and_associations_are_shown_as_what_they_are(browser, communities):
    with opened(browser, communities.path) as page:
        assert "Anaerostipes caccae" in page.locator("#top li").first.inner_text()
        page.locator("#leads tbody tr").first.click()
        shown = page.inner_text("dialog")
        assert "This is a lead" in shown and "beats chance" not in shown and "shrink" not in shown
        page.keyboard.press("Escape")
        page.locator("#associations tbody tr").first.click()
        assert "Why it is not direct" in page.inner_text("dialog")
        assert communities.factors().empty and not page.locator("#factors").count()


def test_effects_and_differences_have_tables_and_figures(browser, designed):
    best = designed.effects().iloc[0]
    with opened(browser, designed.path) as page:
        assert column(page, "effects", 1)[0] == f"{best.cause} → {best.target}".replace("_", " ")
        assert float(column(page, "effects", 6)[0]) == pytest.approx(best.fold, rel=0.05)
        assert page.locator("#courses .arm").count() == 3  # two groups, and the effect itself
        page.locator("#effects tbody tr").first.click()
        assert "against the visits before it" in page.inner_text("#finding")
        assert page.locator("#finding .window").count() == 6
        page.click("#finding .close")
        page.locator("#effects").get_by_label("Show").select_option("")
        for words, title in (("total load", "total load"), ("group", "group: G1")):
            page.fill("#effects input", words)
            page.locator("#effects tbody tr").first.click()
            assert title in page.inner_text("#finding h2")
            page.locator("#finding .about a").last.click()
            page.click("#finding .close")
        unfold(page)
        page.locator("#differences tbody tr").first.click()
        assert "in G1 vs G2" in page.inner_text("#finding")
        page.click("#finding .close")
        page.fill("#chains input", "event")
        grades = designed.chains(variable="event_1", max_q=0.1)["grade"].tolist()
        page.locator("#chains tbody tr").nth(grades.index("mediated")).click()
        assert "This route carries" in page.inner_text("#finding")
        assert page.locator("#finding .arm").count() == 1  # the event's effect on the mediator


def test_search_finds_the_variable_that_was_meant_and_no_other(browser, demo, named):
    path, labels = named
    meant = {
        **dict.fromkeys(["taxon 09", "TAXON_09", "taxon 9"], "taxon 09"),
        **dict.fromkeys(["E. coli", "Escherichia_coli", "e coli", "taxon_14"], "Escherichia coli"),
        "PWY-4041": labels["gene_06"],
        "(-)-catechin": "(-)-catechin",
        "1,2-propanediol": "1,2-propanediol",
        "hmdb00089": "HMDB0000089",
        **dict.fromkeys(["ecoli", "s__Escherichia_coli", "Escher"], "Escherichia coli"),
        **dict.fromkeys(["pipecolic acid", "pipecolic", "L-pipecolate"], "pipecolate"),
        "Escherichia spp.": "Escherichia coli",
        "carnitine C16": "C16 carnitine",
        "beta-alanine": "β-alanine",
        "EC 1.1.1.1": "1.1.1.1",
    }
    with opened(browser, path) as page:
        for typed, label in meant.items():
            page.fill("#look-up", typed)
            assert page.locator("#looked-up a").all_inner_texts() == [label]
            page.locator("#links").get_by_label("Show").select_option("")
            page.fill("#links input", typed)
            rows = column(page, "links", 1)
            assert rows and all(label in row.split(" → ") for row in rows)
        assert "This page holds all that was found, but only" in page.inner_text("#links")
        for both in ("E. coli → PWY-4041", "Escherichia coli PWY-4041"):
            page.fill("#links input", both)
            assert column(page, "links", 1) == [f"Escherichia coli → {labels['gene_06']}"]
        page.fill("#look-up", "carnitine")  # a part of one name, which is another compound
        page.press("#look-up", "Enter")
        page.fill("#look-up", "taxon")
        page.click("#looked-up button")
        assert page.locator("#looked-up a").count() == 24 and page.locator("dialog").is_hidden()
        page.fill("#chains input", "catechin")
        assert "“catechin” partly matches 2 names" in page.inner_text("#chains")
        page.fill("#links input", "colate")
        assert "occur in pipecolate" in page.inner_text("#links") and not column(page, "links", 1)
        page.fill("#chains input", "taxon 99")
        said = page.inner_text("#chains")
        assert "No variable is called “taxon 99”" in said and "No row matches" in said
        assert ".csv" not in said  # which has no more chains than the page


def test_a_variable_has_one_view_and_back_closes_each_view_in_turn(browser, demo, named):
    results, name = demo[0], "taxon_14"
    direct = results.links(omics="TGM", variable=name, grade="direct")
    with opened(browser, named[0]) as page:
        dialog = page.locator("dialog")
        page.fill("#look-up", "E. coli")
        page.press("#look-up", "Enter")
        expect(dialog.locator("h2")).to_have_text("Escherichia coli")
        assert dialog.locator("[data-table=links] tbody tr").count() == len(direct) > 0
        assert f"In the data: {name}" in dialog.inner_text()
        assert "edges in the networks of TGM" in dialog.inner_text()
        assert dialog.locator("svg[aria-label='Escherichia coli'] polyline").count() == 40
        dialog.locator("[data-table=links] th button").nth(2).click()
        dialog.locator("[data-table=chains] tbody a").first.focus()
        place = dialog.evaluate("(one) => ((one.scrollTop = 150), one.scrollTop)")
        page.keyboard.press("Enter")
        expect(dialog.locator("h2")).to_contain_text("→ (+)-catechin →")
        expect(dialog.locator("h2")).to_be_focused()
        address = "#" + page.url.partition("#")[2]
        page.go_back()
        expect(dialog.locator("h2")).to_have_text("Escherichia coli")
        expect(dialog.locator("[data-table=chains] tbody a").first).to_be_focused()
        assert dialog.evaluate("(one) => one.scrollTop") == place > 0
        assert dialog.locator("[aria-sort=ascending]").count() == 1
        page.go_back()
        expect(dialog).to_be_hidden()
        expect(page.locator("#verdict")).to_be_visible()
    with opened(browser, named[0], address=address) as page:
        expect(page.locator("dialog h2")).to_contain_text("→ (+)-catechin →")


def test_paging_and_going_back_leave_the_table_where_it_is(browser, demo):
    with opened(browser, demo[0].path) as page:
        (turn := page.locator("#links").get_by_text("Next")).scroll_into_view_if_needed()
        before, rows = turn.bounding_box(), column(page, "links", 1)
        turn.click()
        assert turn.bounding_box() == before and 0 < len(column(page, "links", 1)) < len(rows)
        expect(page.locator("#links tbody tr").first).to_be_in_viewport()
        page.click("nav [href='#through']")
        place = page.evaluate("document.getElementById('links').scrollIntoView(), scrollY")
        page.locator("#links tbody tr").last.click()
        page.go_back()
        expect(page.locator("dialog")).to_be_hidden()
        page.wait_for_timeout(200)
        assert page.evaluate("scrollY") == place


def test_a_drawing_shows_only_what_was_found(browser, demo):
    results, _ = demo
    edges = set(results.edges(omics="T")[["source", "target"]].itertuples(index=False))
    chains = list(results.chains().itertuples())
    assert len({(one.source, one.target) in edges for one in chains}) == 2
    with opened(browser, results.path) as page:
        for at, chain in enumerate(chains):
            page.evaluate(f"location.hash = '#finding/chains/{at}'")
            expect(page.locator("dialog h2")).to_have_text(spelled(chain))
            drawn, figure = page.locator("dialog svg").first, results.chains().iloc[at]
            texts = [one.get_text() for one in mg.plot.chain(results, figure).axes[0].texts]
            for words in (drawn.text_content(), " ".join(texts)):
                assert ("T alone gives" in words) == ((chain.source, chain.target) in edges)
                assert words.count("not found") == [
                    chain.grade_1,
                    chain.grade_2,
                    chain.grade_3,
                ].count("")
            for step, line in enumerate(drawn.locator(".link path").all(), start=1):
                bold = getattr(chain, f"grade_{step}") == "direct"
                assert (line.get_attribute("stroke-width") == "3") == bold


def test_the_forest_plot_and_the_heat_map_show_the_links(browser, demo):
    results, _ = demo
    direct = results.links(omics="TGM", grade="direct")
    with opened(browser, results.path) as page:
        rows = page.locator("#links .estimate")
        places = [float(one.get_attribute("cx")) for one in rows.locator("circle").all()]
        assert np.corrcoef(places, direct["effect"])[0, 1] > 0.9999
        assert rows.first.text_content().startswith(spelled(direct.iloc[0]))
        # Only TM tests these, since TGM puts genes between them.
        links = results.links(omics="TM", grade=["direct", "one of a set", "associated"])
        links = links[links["source"].str.startswith("taxon")]
        assert "in TGM" in page.locator("#heat-map svg").text_content()
        page.locator("#heat-map").get_by_label("Layers").select_option(label="taxa → metabolites")
        assert "verdict does not count" in page.locator("#heat-map svg").text_content()
        cells = page.locator("#heat-map .cell")
        marked = [one.text_content().split(",")[0] for one in cells.all()]
        assert sorted(marked) == sorted(
            f"{spelled(one)}: {one.grade}" for one in links.itertuples()
        )
        cells.first.press("Enter")
        assert page.inner_text("dialog h2") == marked[0].partition(":")[0]


def test_a_number_is_rounded_only_once():
    values = np.array([0.50499, 0.5049999, 0.10000001, 0.123456789, np.nan])
    assert packing.numbers(values) == [0.50499, 0.5049999, 0.10000001, 0.12346, None]
    assert json.dumps(packing.numbers(np.float32([0.51]))) == "[0.51]"


def test_visits_at_which_a_feature_was_not_detected_are_hollow(browser, client, tmp_path):
    cohort = mg.simulate(
        subjects=15, taxa=6, genes=5, metabolites=5, chains=1, confounders=0, missed=0
    )
    gene, metabolite = cohort.chains["via"][0].split(" > ")
    table = cohort.layers["metabolites"]
    table.loc[table[metabolite].nsmallest(30).index, metabolite] = 0
    results = mg.run(raw_study(cohort, grid={"omics": "GM"}), tmp_path, client=client)
    link = results.links(variable=gene).query("target == @metabolite").iloc[0]
    _detected, hollow = mg.plot.points(results, link).axes[0].lines
    assert len(hollow.get_xdata()) == 30
    with opened(browser, tmp_path) as page:
        page.locator("#links tbody").get_by_text(spelled(link)).click()
        assert page.locator("dialog .plots circle[fill=none]").count() == 30
