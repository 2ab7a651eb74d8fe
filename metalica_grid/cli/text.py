"""The text that the commands print."""

from collections import Counter
from itertools import groupby

import pandas as pd

from metalica_grid.data.grades import LEVEL
from metalica_grid.engine.planning.estimate import estimate
from metalica_grid.engine.planning.plan import Plan
from metalica_grid.engine.running.progress import duration
from metalica_grid.engine.running.projection import Projection, cpu_seconds
from metalica_grid.engine.running.status import Status
from metalica_grid.networks.learning import LearnerJob

_EDGES_SHOWN = 10
_ADVICE = {
    "running": "The run is in progress.",
    "stopped": "The run has stopped. Give the same command again to resume it.",
    "failed": "The run failed. Mend the cause below before you resume it.",
    "finished": "The run has finished.",
    "damaged": "The run finished, but its folder is no longer as it left it.",
}


def plan_text(plan: Plan) -> str:
    every_task = plan.tasks()
    learning = [(job, own.view) for job, own, _ in every_task if isinstance(job, LearnerJob)]
    tasks = Counter(job.learner.name for job, view in learning if not view.swap)
    rows = {}
    for method in plan.study.methods:
        own = [one for one in plan.experiments if one.learner.name == method]
        distinct = len({one.fingerprint for one in own})
        rows[method] = {"experiments": len(own), "distinct": distinct, "tasks": tasks[method]}
    layers = Counter(plan.whole.ends.kind)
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
    if mechanism == "communities":
        model = f"What one maker yields changes its target by {effect:g} on the log scale."
    if mechanism == "log-linear":
        model = (
            f"Each link has a slope of {effect:g} on the log scale, and takes just one visit's "
            "time,\nso real studies will find less. --mechanism consumer-resource is less kind."
        )
    return (
        f"{shown}\n\nMeans of the findings at q ≤ {LEVEL}; recall_error is the standard error.\n"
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
        for row in edges[:_EDGES_SHOWN].itertuples()
    ]
    lines = [f"Read {sizes}.", f"Edges: {kinds}. The strongest, with their information:"]
    return "\n".join([*lines, *shown])


def _with_total(rows: dict[str, dict[str, int]]) -> str:
    frame = pd.DataFrame.from_dict(rows, orient="index")
    frame.loc["total"] = frame.sum()
    return str(frame.to_string())
