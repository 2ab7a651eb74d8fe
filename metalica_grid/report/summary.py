"""The summary that a command prints when its results are ready."""

from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

from metalica_grid.core.errors import counted, some
from metalica_grid.data.layers import CLINICAL
from metalica_grid.effects.conditions import PRESENT
from metalica_grid.effects.members import ABSENT
from metalica_grid.io.folder.layout import CUBE, REPORT
from metalica_grid.networks.unrolling.bidirected import SUSPECTED
from metalica_grid.report.listings import Contents
from metalica_grid.results.views.beside_swaps import comparison, enrichment_lines

_SHOWN = 5
_SCORED = "{error}{score:.2f}  {base:>3} in {richer:<4}"
_LISTS = {  # each listing's title, and what its rows show before their names
    "effects": ("effects of each cause (q, effect)", "{error}{effect:+.2f}"),
    "chains": ("chains (q, signs of the links)", "{error}{signs}"),
    "links": ("direct links (q, effect)", "{error}{effect:+.2f}"),
    "differences": (
        "differences between groups (q, effect in each)",
        "{error}{first_effect:+.2f} vs {second_effect:+.2f} in {groups}",
    ),
    "leads": ("leads, in which one step is not shown (signs)", "{signs}"),
    "associations": (
        "sets and associations, which are not shown to be direct (q, effect, grade)",
        "{error}{association_effect:+.2f}  {grade:<12}",
    ),
    "mechanisms": ("mechanisms (what stands behind each step)", "{step_1}, {step_2}:"),
    "unrollings": ("unrollings (q, score, subsets)", _SCORED),
    "deconfoundings": ("de-confoundings (q, score, subsets)", _SCORED),
}


def results_text(contents: Contents) -> str:
    """Give the verdict, what was found, and where the rest is."""
    results, excerpts = contents.results, contents.excerpts
    enrichment = enrichment_lines(results) if results.has_tests else []
    blocks = [[results.verdict.headline, *results.verdict.notes, *enrichment], *_found(contents)]
    if results.has_tests and (rows := comparison(results, excerpts["negative_control"])):
        table = pd.DataFrame(rows).set_index("what").rename_axis(None).to_string()
        blocks.append(
            ["Against swapped layers or shuffled visits, where no link can be real:", table]
        )
    tables = (f"{one}.csv" for one in results.tables if one not in results.omitted)
    written = [REPORT, CUBE, *tables]
    blocks.append([f"Results in {results.path}: {', '.join(written)}", *_remarks(contents)])
    # Again, since the end is what stays on the screen.
    blocks.append([results.verdict.headline])
    return "\n" + "\n\n".join(map("\n".join, blocks))


def _found(contents: Contents) -> Iterator[list[str]]:
    results, labels = contents.results, contents.labels
    for name in (one for one in _LISTS if one in contents.listings):
        (title, figures), listing = _LISTS[name], contents.listings[name]
        # Without error rates, the learners' findings are all that there is to show.
        rows = listing.rows if results.verdict.state == "withheld" else listing.found
        rows = rows[~rows["own_lag"]] if "own_lag" in rows else rows
        if name == "effects":
            cause = pd.factorize(rows["comparison"].mask(rows["level"] == PRESENT, ""))[0]
            rows = rows.assign(order=cause)[cause < _SHOWN].groupby("order").head(_SHOWN)
            rows = rows.sort_values("order", kind="stable")
        lines = [
            f"  {figures.format(**row, error=_q(row['rate']))}  {_finding(labels, row)}"
            for row in (rows if name == "effects" else rows[:_SHOWN]).to_dict("records")
        ]
        if lines:
            yield [f"Top {title}:", *lines]


def _remarks(contents: Contents) -> Iterator[str]:
    results = contents.results
    yield from (*results.shortened.values(), *results.omitted.values())
    if (shares := contents.excerpts["unrolled_share"]) is not None and shares.empty:
        yield "Nothing was compared: no two finished networks have nested subsets."
    edges = contents.excerpts["bidirected"]
    if edges is not None and (suspected := (edges["verdict"] == SUSPECTED).sum()):
        yield f"Hidden confounder suspected: {counted(suspected, 'edge')} of bidirected.csv (no q)."
    if "imported" in results.cube:
        node = results.cube.children["imported"].dataset
        if len(clinical := node["source"].values[node["source_layer"].values == CLINICAL]):
            yield f"Taken as clinical, having no layer prefix: {some(clinical)}"


def _q(q: float) -> str:
    return f"{'no q' if pd.isna(q) else format(q, '.2g'):<9}"


def _finding(labels: list[str], row: Mapping[str, Any]) -> str:
    names = [labels[at] for at in row["nodes"]]
    if "cause" in row:
        fold = "" if pd.isna(row["fold"]) else f"{row['fold']:.3g}-fold"
        against = "" if row["versus"] in ("", ABSENT) else f"against {row['versus']}"
        more = f"{fold} {against}".strip()
        return f"{row['comparison']} > {names[1]}" + f" ({more})" * bool(more)
    return "{1} explains {0} > {2}".format(*names) if "confounder" in row else " > ".join(names)
