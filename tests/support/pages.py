"""Opening report.html in a real browser."""

from contextlib import contextmanager


@contextmanager
def opened(browser, path, width=1280, address=""):
    """Give a page, and require that it never complains and asks for nothing but its own file."""
    page, complaints, requests = browser.new_page(viewport={"width": width, "height": 800}), [], []
    page.set_default_timeout(120_000)
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda complaint: complaints.append(complaint))
    page.on("request", lambda request: requests.append(request.url))
    page.goto((uri := (path / "report.html" if path.is_dir() else path).as_uri()) + address)
    yield page
    assert page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]
    page.close()
    assert (complaints, requests) == ([], [uri])


def column(page, table, number):
    return page.locator(f"#{table} tbody td:nth-child({number})").all_inner_texts()


def spelled(row):
    via = [row.via] if hasattr(row, "via") else []
    return " > ".join([row.source, *via, row.target]).replace(">", "→").replace("_", " ")


def unfold(page):
    page.evaluate("document.querySelectorAll('details').forEach((one) => (one.open = true))")
