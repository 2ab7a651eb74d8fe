"""Writing report.html: one file, with nothing to fetch."""

from base64 import b64encode
from collections import Counter
from collections.abc import Iterator
from hashlib import sha256
from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd

from metalica_grid.core.audit import Entry
from metalica_grid.core.errors import counted, writing_to
from metalica_grid.io.files import UserPath, replacing, user_path
from metalica_grid.io.folder.layout import REPORT
from metalica_grid.networks.unrolling.bidirected import SUSPECTED
from metalica_grid.report.data import script_data
from metalica_grid.report.listings import Contents, Excerpts, contents_of
from metalica_grid.report.manuscript import methods_paragraph
from metalica_grid.report.trial import who_responds
from metalica_grid.results.results import Results, as_results
from metalica_grid.results.views import figures
from metalica_grid.results.views.beside_swaps import comparison, enrichment_lines

_SCRIPTS = (
    *("data", "dom", "search", "save", "draw", "effects", "cohort", "columns", "tables"),
    *("trial", "points", "finding", "variable", "network", "views", "start"),
)
_MOST_NAMES, _MOST_FAILURES, _MOST_SUSPECTED = 300, 200, 15


def write_report(results: Results | UserPath, out: UserPath | None = None) -> Path:
    """Write the report.

    Parameters
    ----------
    results : Results or path
        The results, or their folder.
    out : path, optional
        The file. By default, report.html among the results.

    Examples
    --------
    >>> mg.write_report(results, "to_share.html").name
    'to_share.html'
    """
    results = as_results(results)
    path = results.place_for(REPORT) if out is None else user_path(out).absolute()
    html = report_page(contents_of(results, {}))
    with writing_to(path.parent):
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as file:
            file.write(html.encode())
    return path


def report_page(contents: Contents) -> str:
    page = files(__package__) / "page"
    script = "\n".join((page / f"{name}.js").read_text("utf-8") for name in _SCRIPTS)
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "page"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    templates.globals["counted"] = counted
    return templates.get_template("report.html").render(
        data=script_data(contents),
        script=script,
        script_hash=b64encode(sha256(script.encode()).digest()).decode(),
        found={name: len(one.found) for name, one in contents.listings.items() if len(one.found)},
        responding=who_responds(contents),
        **_prose(contents.results, contents.excerpts),
    )


def _prose(results: Results, excerpts: Excerpts) -> dict[str, Any]:
    shares, control = excerpts["unrolled_share"], excerpts["negative_control"]
    label = results.label_of
    factors = results.factors().query("omics in @results.richest") if results.has_tests else None
    return {
        "title": results.title,
        "sizes": list(_sizes(results)),
        "verdict": results.verdict,
        "warnings": [*results.warnings, *results.omitted.values()],
        "letters": results.cube.attrs["letters"],
        "contrasts": comparison(results, control) if results.has_tests else [],
        "enrichment": enrichment_lines(results) if results.has_tests else [],
        "shares": []
        if shares is None
        else [_heat(figures.share_table(shares, by_setting=by)) for by in (False, True)],
        "plain_tables": [
            (one, excerpts[name]) for name, one in results.tables.items() if one.title
        ],
        "audit": [Entry(*row) for row in results.audit().itertuples(index=False)],
        "most_names": _MOST_NAMES,
        "suspected": _suspected(label, excerpts["bidirected"]),
        "failures": list(results.failures.items())[:_MOST_FAILURES],
        "factors": [] if factors is None else factors.to_dict("records"),
        "label": label,
        "omitted": results.omitted,
        "shortened": list(results.shortened.values()),
        "lacking": results.lacking,
        "failed": len(results.failures),
        "methods": methods_paragraph(results),
    }


def _sizes(results: Results) -> Iterator[str]:
    if results.has_tests:
        visits = results.visits
        complete = visits["complete"].sum()
        some = f" ({complete:,} with every layer)" if complete < len(visits) else ""
        yield counted(visits["subject"].nunique(), "subject")
        yield counted(len(visits), "visit") + some
    sizes = Counter(results.variables.kind)
    for kind in dict.fromkeys([*results.cube.attrs["letters"], *sizes]):
        yield f"{kind}: {sizes[kind]:,}"
    if results.settings:
        yield counted(len(results.settings) * len(results.subsets), "experiment")


def _suspected(label: dict[str, str], edges: pd.DataFrame | None) -> dict[str, Any] | None:
    if edges is None:
        return None
    suspected = edges[edges["verdict"] == SUSPECTED]
    shown = suspected.groupby("method").head(_MOST_SUSPECTED)
    rows = shown.assign(source=shown["source"].map(label), target=shown["target"].map(label))
    return {"rows": rows.to_dict("records"), "count": len(suspected), "bidirected": len(edges)}


def _heat(table: pd.DataFrame) -> dict[str, Any]:
    cells = table.astype(object).where(table.notna(), None)
    rows = zip(table.index, cells.to_numpy().tolist(), strict=True)
    return {"columns": list(table), "rows": list(rows)}
