"""Writing report.html: one file, with nothing to fetch."""

import re
from base64 import b64encode
from collections import Counter
from collections.abc import Iterator
from hashlib import sha256
from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
import pandas as pd

from metalica_grid.core.audit import Entry
from metalica_grid.core.errors import counted, writing_to
from metalica_grid.data.grades import Grade
from metalica_grid.forecast.skill import skill_in_words
from metalica_grid.io.files import UserPath, replacing, set_aside, user_path
from metalica_grid.io.folder.layout import REPORT
from metalica_grid.io.folder.stamp import is_edited, stamped
from metalica_grid.networks.unrolling.bidirected import SUSPECTED
from metalica_grid.report.citations import cited_in
from metalica_grid.report.data import script_data
from metalica_grid.report.listings import Contents, Excerpts, contents_of
from metalica_grid.report.manuscript import methods_paragraph
from metalica_grid.report.trial import who_responds
from metalica_grid.results.results import Results, as_results
from metalica_grid.results.views import figures
from metalica_grid.results.views.beside_swaps import comparison, enrichment_lines

_SCRIPTS = (
    *("data", "dom", "search", "save", "draw", "effects", "cohort", "columns", "tables"),
    *("trial", "treatments", "study", "points", "finding", "variable", "network", "views", "start"),
)
_BEYOND_NETWORKS = ("effects", "forecast", "mechanisms", "measured")
_MOST_NAMES, _MOST_FAILURES, _MOST_SUSPECTED, _MOST_EXPERIMENTS = 300, 200, 15, 1000


def write_report(results: Results | UserPath, out: UserPath | None = None) -> Path:
    """Write the report.

    Parameters
    ----------
    results : Results or path
        The results, or their folder.
    out : path, optional
        The file. By default, report.html among the results. One there that you have edited is kept,
        as report.kept-1.html.

    Examples
    --------
    >>> mg.write_report(results, "to_share.html").name
    'to_share.html'
    """
    results = as_results(results)
    path = results.place_for(REPORT) if out is None else user_path(out).absolute()
    page = report_page(contents_of(results, {}))
    with writing_to(path.parent):
        path.parent.mkdir(parents=True, exist_ok=True)
        if out is None and is_edited(path):
            set_aside(path, "kept")
        with replacing(path) as file:
            file.write(page)
    return path


def report_page(contents: Contents) -> bytes:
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
    text = templates.get_template("report.html").render(
        data=script_data(contents),
        script=script,
        script_hash=b64encode(sha256(script.encode()).digest()).decode(),
        found={name: len(one.found) for name, one in contents.listings.items() if len(one.found)},
        responding=who_responds(contents),
        unlisted=_unlisted(contents),
        **_prose(contents.results, contents.excerpts),
    )
    return stamped(text)


def _prose(results: Results, excerpts: Excerpts) -> dict[str, Any]:
    shares, control = excerpts["unrolled_share"], excerpts["negative_control"]
    label = results.other_labels | results.label_of
    methods, skill = methods_paragraph(results), excerpts["forecast"]
    factors = results.factors().query("omics in @results.richest") if results.has_tests else None
    return {
        "title": results.title,
        "sizes": list(_sizes(results)),
        "verdict": results.verdict,
        "abstract": results.abstract,
        "warnings": [*map(_sentence, [*results.warnings, *results.omitted.values()])],
        "forecasts": [] if skill is None else skill_in_words(skill),
        "experiments": _skills(results),
        "asks_more": any(one in results.tables for one in _BEYOND_NETWORKS),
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
        "given": results.other_labels | results.given_labels,
        "omitted": results.omitted,
        "shortened": list(results.shortened.values()),
        "lacking": results.lacking,
        "failed": len(results.failures),
        "methods": methods,
        "references": list(cited_in(methods)),
    }


def _sentence(warning: str) -> str:
    """A line of the audit starts with its part, as in "taxa: 3 samples are empty"."""
    words = re.sub(r"^(\w+): (?=\d)", r"In the \1, ", warning).rstrip(".")
    return f"{words if '.csv' in words.split()[0] else words[0].upper() + words[1:]}."


def _unlisted(contents: Contents) -> dict[str, int]:
    """Count the links that have a grade in each smaller subset, but that no table here lists."""
    results, counts = contents.results, {}
    if (graded := contents.graded) is not None:
        for subset in (one for one in results.subsets if one not in results.richest):
            every = np.count_nonzero(results.evidence.links(subset)["grade"] > Grade.NONE)
            counts[subset] = every - (graded["omics"] == subset).sum()
    return {subset: count for subset, count in counts.items() if count > 0}


def _skills(results: Results) -> list[dict[Any, Any]]:
    if not results.settings or "skill" not in (table := results.experiments()):
        return []
    table = table.dropna(subset="skill").sort_values(["omics", "skill"], ascending=[True, False])
    cells = table.drop(columns=["omics", "status", "replicates", "error", "skill"])
    names = (", ".join(f"{k} {v}" for k, v in row.dropna().items()) for _, row in cells.iterrows())
    return table[["omics", "skill"]].assign(name=list(names))[:_MOST_EXPERIMENTS].to_dict("records")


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
        yield counted(len(results.settings) * len(results.subsets), "learned network")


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
