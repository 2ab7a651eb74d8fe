"""The text that the commands print."""

from collections import Counter
from itertools import groupby
from typing import Any

import pandas as pd

from metalica_grid.analysis.bidirected import SUSPECTED
from metalica_grid.analysis.mechanisms import CROSS_FEEDING
from metalica_grid.analysis.rates import LEVEL
from metalica_grid.core.errors import some
from metalica_grid.core.layers import CLINICAL, kind_of
from metalica_grid.engine.estimate import estimate
from metalica_grid.engine.learning import LearnerJob
from metalica_grid.engine.plan import Plan
from metalica_grid.engine.progress import duration
from metalica_grid.engine.projection import Projection, cpu_seconds
from metalica_grid.engine.schedule import tasks_for
from metalica_grid.engine.status import Status
from metalica_grid.io.folder import CUBE, REPORT, TABLES
from metalica_grid.results.contrast import comparison, enrichment_lines
from metalica_grid.results.results import Results

_SHOWN = 5
_LINK_LISTS = (
    ("direct", "direct links", "q", "effect"),
    ("one of a set", "members of sets", "set_q", "association_effect"),
    ("associated", "associations, which may be indirect", "association_q", "association_effect"),
)
_ADVICE = {
    "running": "The run is in progress.",
    "stopped": "The run has stopped. Give the same command again to resume it.",
    "failed": "The run failed. Mend the cause below before you resume it.",
    "finished": "The run has finished.",
    "damaged": "The run finished, but its folder is no longer as it left it.",
}


def plan_text(plan: Plan) -> str:
    every_task = tasks_for(plan)
    learning = [
        (job, problem.view) for job, problem, _ in every_task if isinstance(job, LearnerJob)
    ]
    tasks = Counter(job.learner.name for job, view in learning if not view.swap)
    rows = {}
    for method in plan.study.methods:
        own = [one for one in plan.experiments if one.learner.name == method]
        distinct = len({one.fingerprint for one in own})
        rows[method] = {"experiments": len(own), "distinct": distinct, "tasks": tasks[method]}
    layers = Counter(map(kind_of, plan.layer_of))
    variables = ", ".join(f"{count} {layer}" for layer, count in sorted(layers.items()))
    heading = [f"variables: {variables}", f"subsets: {', '.join(plan.omics)}"]
    cost = estimate(plan, every_task)
    heading += plan.remarks
    if plan.controls:
        heading.append(
            f"negative control: the DBN runs again on {len(plan.swaps)} cohorts with swapped "
            f"layers, in {len(learning) - tasks.total()} more tasks"
        )
    heading += [
        f"link tests: {len(every_task) - len(learning)} more tasks",
        f"estimate: {duration(cost.cpu_seconds)} of CPU time, {cost.files:,} files, and memory of "
        f"{cost.worker_bytes / 1e9:.1f} GB for each worker and {cost.driver_bytes / 1e9:.1f} GB "
        "for the driver",
    ]
    return "\n".join([*heading, "", _with_total(rows)])


def status_text(status: Status) -> str:
    rows = {
        method: {ending: counts[ending] for ending in ("done", "running", "failed", "waiting")}
        for method, counts in status.experiments.items()
    }
    lines = [_ADVICE[status.state], *status.news]
    if not rows:
        return "\n".join(lines)
    lines += [f"{status.saved_blocks} of {status.blocks} blocks are saved."]
    if status.seconds_left is not None:
        lines.append(f"About {duration(status.seconds_left)} left.")
    if status.projection:
        lines += _projected(status.projection)
    failures = [f"failed: {name}: {error}" for name, error in status.failures.items()]
    return "\n".join([*lines, "", _with_total(rows), *failures])


def _projected(projection: Projection) -> list[str]:
    times, chain = projection.recorded, projection.chain
    spans = ", ".join(f"{duration(one)} on {count}" for count, one in projection.seconds.items())
    names = " > ".join(name for name, _ in groupby(task.name for task in chain))
    return [
        f"It took {duration(times.wall_seconds)}, with {duration(times.driver_seconds)} on the "
        f"driver alone. A projection from its tasks' CPU times gives {spans} workers.",
        f"The longest chain of tasks takes {duration(cpu_seconds(chain))}: {names}.",
    ]


def power_text(table: pd.DataFrame, effect: float, mechanism: str) -> str:
    shown = table.round(2).to_string(index=False, na_rep="-")
    model = f"Each link gives a share of up to {effect:g} of its target's supply."
    if mechanism == "log-linear":
        model = (
            f"Each link has a slope of {effect:g} on the log scale, and takes just one visit's "
            "time,\nso real studies will find less. --mechanism consumer-resource is less kind."
        )
    return (
        f"{shown}\n\nMeans of direct findings at q ≤ {LEVEL}; recall_error is the standard error.\n"
        f"withheld is the share of cohorts in which some true ones could not be tested.\n{model}"
    )


def miic_text(edges: pd.DataFrame) -> str:
    sizes = ", ".join(f"{count:,} {what}" for what, count in edges.attrs.items())
    if edges.empty:
        return f"Read {sizes}.\nNo two variables are related beyond what the others explain."
    kinds = ", ".join(f"{n} {kind}" for kind, n in edges["orientation"].value_counts().items())
    arrows = {"bidirected": "<->", "undirected": "o-o", "putative": "o->"}
    shown = [
        f"  {row.information:8.1f}  {row.x} {arrows.get(row.orientation, '-->')} {row.y}"
        for row in edges[: 2 * _SHOWN].itertuples()
    ]
    lines = [f"Read {sizes}.", f"Edges: {kinds}. The strongest, with their information:"]
    return "\n".join([*lines, *shown])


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
    path = results.path / f"{table}.csv"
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


def _with_total(rows: dict[str, dict[str, int]]) -> str:
    frame = pd.DataFrame.from_dict(rows, orient="index")
    frame.loc["total"] = frame.sum()
    return str(frame.to_string())
