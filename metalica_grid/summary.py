"""The text that the commands print."""

from collections import Counter

import pandas as pd

from metalica_grid.errors import some
from metalica_grid.folder import CUBE, TABLES
from metalica_grid.grid.estimate import estimate
from metalica_grid.grid.plan import Plan
from metalica_grid.grid.progress import duration
from metalica_grid.grid.status import Status
from metalica_grid.grid.tasks import tasks_for
from metalica_grid.layers import CLINICAL
from metalica_grid.results import Results

_SHOWN = 5
_ADVICE = {
    "running": "The run is in progress.",
    "stopped": "The run has stopped. Give the same command again to resume it.",
    "finished": "The run has finished.",
}


def plan_text(plan: Plan) -> str:
    every_task = tasks_for(plan)
    tasks = Counter(task.job.learner.name for task in every_task)
    rows = {}
    for method in plan.study.methods:
        own = [one for one in plan.experiments if one.learner.name == method]
        distinct = len({one.fingerprint for one in own})
        rows[method] = {"experiments": len(own), "distinct": distinct, "tasks": tasks[method]}
    layers = Counter(plan.series["layer"].values)
    variables = ", ".join(f"{count} {layer}" for layer, count in sorted(layers.items()))
    heading = [f"variables: {variables}", f"subsets: {', '.join(plan.omics)}"]
    cost = estimate(plan, every_task)
    heading += [
        *plan.remarks,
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
    lines = [_ADVICE[status.state], f"{status.saved_blocks} of {status.blocks} blocks are saved."]
    if status.seconds_left is not None:
        lines.append(f"About {duration(status.seconds_left)} left.")
    lines += status.news
    failures = [f"failed: {name}: {error}" for name, error in status.failures.items()]
    return "\n".join([*lines, "", _with_total(rows), *failures])


def results_text(results: Results) -> str:
    """Show the head of each findings table, read back from the files."""
    if _head(results, "unrolled_share"):
        lines = _top(results, "unrollings", "unrollings")
        lines += _top(results, "deconfoundings", "de-confoundings")
        lines += ["", "Scores measure stability, not error rates: noise can score highly too."]
    else:
        lines = ["", "Nothing was compared: no two finished networks have nested subsets."]
    if "imported" in results.cube:
        node = results.cube.children["imported"].dataset
        if len(clinical := node["source"].values[node["source_layer"].values == CLINICAL]):
            lines.append(f"Taken as clinical, having no layer prefix: {some(clinical)}")
    return "\n".join([*lines, f"Results in {results.path}: {CUBE}, {', '.join(TABLES)}"])


def _head(results: Results, table: str) -> list[dict[str, str]]:
    path = results.path / f"{table}.csv"
    return list(pd.read_csv(path, nrows=_SHOWN, dtype=str, na_filter=False).to_dict("records"))


def _top(results: Results, table: str, title: str) -> list[str]:
    rows = [row for row in _head(results, table) if row.get("own_lag") != "True"]
    if not rows:
        return ["", f"No {title} between two variables."]
    lines = ["", f"Top {title} (score, subsets, settings that found it):"]
    for row in rows:
        subsets = f"{row['base']} in {row['richer']}"
        settings = f"{row['settings']}/{row['settings_possible']}"
        lines.append(f"  {float(row['score']):.2f}  {subsets:<10} {settings:>5}  {_finding(row)}")
    return lines


def _finding(row: dict[str, str]) -> str:
    if "via" in row:
        return f"{row['source']} > {row['via']} > {row['target']}"
    return f"{row['confounder']} explains {row['source']} > {row['target']}"


def _with_total(rows: dict[str, dict[str, int]]) -> str:
    frame = pd.DataFrame.from_dict(rows, orient="index")
    frame.loc["total"] = frame.sum()
    return str(frame.to_string())
