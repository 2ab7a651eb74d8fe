"""The summary that a command prints when its results are ready."""

from typing import Any

import pandas as pd

from metalica_grid.analysis.bidirected import SUSPECTED
from metalica_grid.analysis.mechanisms import CROSS_FEEDING
from metalica_grid.analysis.rates import LEVEL
from metalica_grid.core.errors import some
from metalica_grid.core.layers import CLINICAL
from metalica_grid.io.folder import CUBE, REPORT, TABLES
from metalica_grid.results.contrast import comparison, enrichment_lines
from metalica_grid.results.results import Results

_SHOWN = 5
_LINK_LISTS = (
    ("direct", "direct links", "q", "effect"),
    ("one of a set", "members of sets", "set_q", "association_effect"),
    ("associated", "associations, which may be indirect", "association_q", "association_effect"),
)


def results_text(results: Results) -> str:
    """Show the head of each table, read back from the files, and last the verdict."""
    tables = {f"{name}.csv" for name in results.tables if name not in results.omitted}
    written = [REPORT, CUBE, *(name for name in TABLES if name in tables)]
    lines = ["", f"Results in {results.path}: {', '.join(written)}", *results.shortened.values()]
    if len(_table(results, "unrolled_share", rows=1)):
        lines += _top(results, "unrollings", "unrollings")
        lines += _top(results, "deconfoundings", "de-confoundings")
    else:
        lines += ["", "Nothing was compared: no two finished networks have nested subsets."]
    if "bidirected.csv" in written:
        lines += _suspected(results)
    lines += [results.omitted[name] for name in ("edges", "bidirected") if name in results.omitted]
    if "imported" in results.cube:
        node = results.cube.children["imported"].dataset
        if len(clinical := node["source"].values[node["source_layer"].values == CLINICAL]):
            lines.append(f"Taken as clinical, having no layer prefix: {some(clinical)}")
    if results.has_tests:
        control = _table(results, "negative_control") if "negative_control.csv" in written else None
        if rows := comparison(results, control):
            table = pd.DataFrame(rows).set_index("what").rename_axis(None).to_string()
            lines += ["", "Against swapped layers, where no link can be real:", table]
        lines += [*_surest(results), *_designed(results), *_leads(results)]
        lines += ["", *enrichment_lines(results)] if "enrichment" in results.tables else []
    return "\n".join([*lines, "", str(results.verdict)])


def _table(results: Results, table: str, rows: int | None = None) -> pd.DataFrame:
    names = ("source", "via", "target", "confounder", "base", "richer", "omics")
    path = results.files / f"{table}.csv"
    return pd.read_csv(path, nrows=rows, converters=dict.fromkeys(names, str))


def _top(results: Results, table: str, title: str) -> list[str]:
    if table in results.omitted:
        return ["", results.omitted[table]]
    rows = [
        row for row in _table(results, table, _SHOWN).to_dict("records") if not row.get("own_lag")
    ]
    if not rows:
        return ["", f"No {title} between two variables."]
    lines = ["", f"Top {title} (q, score, subsets, settings that found it):"]
    for row in rows:
        subsets = f"{row['base']} in {row['richer']}"
        settings = f"{row['settings']}/{row['settings_possible']}"
        figures = f"{_q(row)}  {row['score']:.2f}  {subsets:<10} {settings:>5}"
        lines.append(f"  {figures}  {_finding(row)}")
    return lines


def _suspected(results: Results) -> list[str]:
    rows = _table(results, "bidirected", _SHOWN).query(f"verdict == '{SUSPECTED}'")
    shown = [
        f"  {row.score:.2f}  {row.method:<6} {row.omics:<4} {row.source} <-> {row.target}"
        for row in rows.itertuples()
    ]
    title = f"{SUSPECTED.capitalize()} (score, method, subset; these have no q):"
    return ["", title, *shown] if shown else ["", "No allowed edge looks like a hidden confounder."]


def _surest(results: Results) -> list[str]:
    lines: list[str] = []
    if results.verdict.state in ("nothing", "withheld"):
        return lines
    if rows := results.chains(grade="direct", top=_SHOWN).to_dict("records"):
        lines += ["", "Top chains (q, signs of the links):"]
        lines += [f"  {_q(row)}  {row['signs']}  {_finding(row)}" for row in rows]
    if rows := results.chains(grade="lead", top=_SHOWN).to_dict("records"):
        lines += [
            "",
            "Top leads, in which one link is only associated or known (signs of the links):",
        ]
        lines += [f"  {row['signs']}  {_finding(row)}" for row in rows]
    for grade, title, q, effect in _LINK_LISTS:
        links = results.links(omics=results.richest, grade=grade, top=_SHOWN)
        if rows := links.assign(q=links[q]).to_dict("records"):
            lines += ["", f"Top {title} (q, effect):"]
            lines += [
                f"  {_q(row)}  {row[effect]:+.2f}  {row['source']} > {row['target']}"
                for row in rows
            ]
    return lines


def _designed(results: Results) -> list[str]:
    lines: list[str] = []
    if rows := results.events(max_q=LEVEL).groupby("event").head(_SHOWN).to_dict("records"):
        lines += ["", "Top effects of each event (q, effect):"]
        rows.sort(key=lambda row: row["event"])
        lines += [
            f"  {_q(row)}  {row['effect']:+.2f}  {row['event']} > {row['target']}" for row in rows
        ]
    if rows := results.differences(max_q=LEVEL, top=_SHOWN).to_dict("records"):
        lines += ["", "Top differences between groups (q, effect in each):"]
        lines += [
            f"  {_q(row)}  {row['first_effect']:+.2f} vs {row['second_effect']:+.2f}  "
            f"{row['source']} > {row['target']}, {row['groups']}"
            for row in rows
        ]
    return lines


def _leads(results: Results) -> list[str]:
    rows = results.mechanisms()
    rows = rows[rows["kind"] == CROSS_FEEDING][:_SHOWN].to_dict("records")
    shown = [f"  {row['link_grade']}, {row['step_2']}:  {_finding(row)}" for row in rows]
    return ["", "Top cross-feeding leads (what stands behind each step):", *shown] if rows else []


def _q(row: dict[str, Any]) -> str:
    return f"{'no q' if pd.isna(row['q']) else format(row['q'], '.2g'):<7}"


def _finding(row: dict[str, Any]) -> str:
    if "via" in row:
        return f"{row['source']} > {row['via']} > {row['target']}"
    return f"{row['confounder']} explains {row['source']} > {row['target']}"
