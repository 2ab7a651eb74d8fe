"""Writing report.html: one file, with nothing to fetch."""

from base64 import b64encode
from hashlib import sha256
from importlib.resources import files
from os import PathLike
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd

from metalica_grid.analysis.bidirected import SUSPECTED
from metalica_grid.analysis.rates import LEVEL
from metalica_grid.core.errors import writing_to
from metalica_grid.io.files import replacing, user_path
from metalica_grid.io.folder import REPORT
from metalica_grid.report import data
from metalica_grid.report.manuscript import methods_paragraph
from metalica_grid.results import figures
from metalica_grid.results.contrast import comparison, enrichment_lines
from metalica_grid.results.results import Results, as_results

_SCRIPTS = ("draw.js", "events.js", "finding.js", "tables.js", "network.js", "cohort.js")
_MOST_NAMES, _MOST_FAILURES, _MOST_SUSPECTED, _MOST_MECHANISMS = 300, 200, 15, 30


def write_report(
    results: Results | str | PathLike[str], out: str | PathLike[str] | None = None
) -> Path:
    """Write the report.

    Parameters
    ----------
    results : Results or path
        The results, or their folder.
    out : path, optional
        The file. By default, report.html among the results.

    Returns
    -------
    Path

    Examples
    --------
    >>> mg.write_report(results, "to_share.html").name
    'to_share.html'
    """
    results = as_results(results)
    tables = [
        one for one in data.EXCERPTED if results.has_table(one) and one not in results.omitted
    ]
    html = report_page(results, {one: data.excerpt(one, results.pager(one)) for one in tables})
    path = results.place_for(REPORT) if out is None else user_path(out).absolute()
    with writing_to(path.parent):
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as file:
            file.write(html.encode())
    return path


def report_page(results: Results, excerpts: data.Excerpts) -> str:
    page, given = files(__package__) / "page", data.script_data(results, excerpts)
    script = "\n".join((page / name).read_text("utf-8") for name in _SCRIPTS)
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "page"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return templates.get_template("report.html").render(
        data=given,
        script=script,
        script_hash=b64encode(sha256(script.encode()).digest()).decode(),
        level=LEVEL,
        most_rows=data.MOST_ROWS,
        most_of_each=data.ROWS_FOR_EACH_PAIR,
        **_prose(results, excerpts),
    )


def _prose(results: Results, excerpts: data.Excerpts) -> dict[str, Any]:
    shares, audit = excerpts["unrolled_share"], results.audit()
    control = excerpts.get("negative_control")
    return {
        "title": results.path.name,
        "verdict": results.verdict,
        "experiments": len(results.experiments()),
        "letters": results.cube.attrs["letters"],
        "contrasts": comparison(results, control) if results.has_tests else [],
        "enrichment": enrichment_lines(results) if results.has_tests else [],
        "shares": [_heat(figures.share_table(shares, by_setting=by)) for by in (False, True)],
        "audit": audit.assign(names=[names[:_MOST_NAMES] for names in audit["names"]]).to_dict(
            "records"
        ),
        "suspected": _suspected(results, excerpts.get("bidirected")),
        "failures": list(results.failures.items())[:_MOST_FAILURES],
        "factors": results.factors().query("omics in @results.richest").to_dict("records")
        if results.has_tests
        else [],
        "mechanisms": _mechanisms(results) if results.has_tests else [],
        "omitted": results.omitted,
        "shortened": list(results.shortened.values()),
        "lacking": results.lacking,
        "failed": len(results.failures),
        "methods": methods_paragraph(results),
    }


def _mechanisms(results: Results) -> list[dict[str, Any]]:
    label = dict(zip(results.axes.names, results.labels, strict=True))
    rows = results.mechanisms().groupby("kind").head(_MOST_MECHANISMS).to_dict("records")
    ends = ("source", "via", "target")
    return [
        row | {"path": " → ".join(label.get(row[end], row[end]) for end in ends)} for row in rows
    ]


def _suspected(results: Results, edges: pd.DataFrame | None) -> dict[str, Any] | None:
    if edges is None:
        return None
    suspected = edges[edges["verdict"] == SUSPECTED]
    shown = suspected.groupby("method").head(_MOST_SUSPECTED)
    label = dict(zip(results.axes.names, results.labels, strict=True))
    rows = shown.assign(source=shown["source"].map(label), target=shown["target"].map(label))
    return {"rows": rows.to_dict("records"), "count": len(suspected), "bidirected": len(edges)}


def _heat(table: pd.DataFrame) -> dict[str, Any]:
    cells = table.astype(object).where(table.notna(), None)
    return {
        "columns": list(table),
        "rows": list(zip(table.index, cells.to_numpy().tolist(), strict=True)),
    }
