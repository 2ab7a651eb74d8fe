"""Taking the report elsewhere: into files, onto paper, and onto a phone."""

import io
from xml.etree import ElementTree

import matplotlib.image
import pandas as pd
from cohorts import ODD_NAMES
from pages import column, opened, unfold
from playwright.sync_api import expect
from pypdf import PdfReader


def saved(page, button):
    page.wait_for_timeout(150)  # Chromium drops downloads past the tenth in a second
    with page.expect_download() as download:
        button.click()
    return download.value.suggested_filename, download.value.path().read_bytes()


def test_every_figure_is_saved_as_svg_and_png(browser, odd):
    with opened(browser, odd.path) as page:
        unfold(page)
        words = ""
        for place in ("main", "dialog"):
            figures = page.locator(f"{place} figure").all()
            assert len(figures) == page.locator(f"{place} svg").count() >= 4
            for figure in figures:
                name, text = saved(page, figure.get_by_text("Save as SVG"))
                drawn = ElementTree.fromstring(text)
                words += "".join(drawn.itertext())
                assert name.endswith(".svg") and drawn.get("font-family")
                name, image = saved(page, figure.get_by_text("Save as PNG"))
                pixels = matplotlib.image.imread(io.BytesIO(image))
                assert name.endswith(".png") and pixels.shape[1] == 3 * int(drawn.get("width"))
                # There is ink, on white, and none of it reaches an edge.
                assert pixels.min() < 0.3 and pixels[[0, -1]].min() == pixels[:, [0, -1]].min() == 1
            page.evaluate("location.hash = '#finding/chains/0'")
            expect(page.locator("dialog")).to_be_visible()
        assert all(name in words for name in ODD_NAMES)


def test_a_table_is_saved_as_its_filter_leaves_it_with_names_as_text(browser, odd):
    def read(button):
        return pd.read_csv(io.BytesIO(saved(page, button)[1]))

    with opened(browser, odd.path) as page:
        unfold(page)
        buttons = page.get_by_text("Save as CSV").all()
        assert len(buttons) == page.locator("table").count() > 6
        assert all(len(read(button)) for button in buttons)
        page.locator("#links").get_by_label("Show").select_option("")
        whole = pd.read_csv(odd.path / "links.csv").query("omics == 'TGM'")
        for name in ("=1+1", 'a"b,c'):
            page.fill("#links input", name)
            table, text = (
                read(page.locator("#links").get_by_text("Save as CSV")),
                name.replace("=", "'="),
            )
            wanted = whole[(whole["source"] == text) | (whole["target"] == text)]
            assert len(wanted) > 0 and not table["finding"].str.startswith("=").any()
            pd.testing.assert_frame_equal(
                table.iloc[:, 1:], wanted.reset_index(drop=True), check_dtype=False, rtol=1e-4
            )


def test_the_methods_text_is_copied(browser, demo):
    with opened(browser, demo[0].path) as page:
        page.click("#copy")
        page.focus("#look-up")
        page.keyboard.press("ControlOrMeta+v")
        assert page.input_value("#look-up").strip() == page.inner_text(".manuscript")


def printed(page):
    sheets = PdfReader(io.BytesIO(page.pdf(format="A4"))).pages
    return [" ".join(sheet.extract_text().split()) for sheet in sheets]


def test_print_has_whole_tables_with_repeated_headers_and_an_open_finding_once(
    browser, demo, named
):
    with opened(browser, named[0]) as page:
        page.locator("#links").get_by_label("Show").select_option("0.25")
        page.locator("#unrollings").get_by_label("Show").select_option("")
        sheets = printed(page)
        assert len(column(page, "unrollings", 1)) == 15
        long = [sheet for sheet in sheets if sheet.count(" dbn ") > 15]
        assert len(long) > 4 and all("Finding q Score Subsets" in sheet for sheet in long)
        assert "1 to 300 of" in " ".join(sheets)
        page.set_viewport_size({"width": 688, "height": 1000})  # A4, less its margins
        page.emulate_media(media="print")
        unfold(page)
        page.evaluate("dispatchEvent(new Event('beforeprint'))")
        assert page.evaluate("document.documentElement.scrollWidth") <= 688
        page.evaluate("dispatchEvent(new Event('afterprint'))")
        page.click("#top a")
        sheets = printed(page)
        assert " ".join(sheets).count("it beats chance") == 1 and len(sheets) <= 2
        assert "What the learners found" in sheets[-1] and demo[0].verdict.headline not in sheets[0]


SMALLEST_TEXT = """(pictures) => Math.min(...pictures.map(
    (one) => 12 * one.getBoundingClientRect().width / one.viewBox.baseVal.width))"""


def test_figures_can_be_read_on_a_phone_and_no_label_is_cut(browser, named):
    path, labels = named
    with opened(browser, path, width=390) as page:
        unfold(page)
        assert page.locator("main svg").evaluate_all(SMALLEST_TEXT) >= 9
        for part in ("#network svg", "#links svg"):
            assert labels["gene_06"] in "".join(page.locator(f"{part} text").all_text_contents())
        page.click("#top a")
        assert page.locator("dialog svg").evaluate_all(SMALLEST_TEXT) >= 11
        for picture in page.locator("dialog svg").all():
            assert picture.bounding_box()["width"] <= 390 and "…" not in picture.text_content()
        page.set_viewport_size({"width": 1280, "height": 800})
        page.wait_for_timeout(100)
        box = page.locator("dialog svg").first.bounding_box()
        assert box["width"] > 3 * box["height"]
