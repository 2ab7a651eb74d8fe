"""Reducing a plan's saved answers into its stores."""

from collections.abc import Callable, Collection, Mapping
from functools import partial
from pathlib import Path

import xarray as xr
from threadpoolctl import threadpool_limits

from metalica_grid.core.errors import InputError
from metalica_grid.data.stretches import all_stretches
from metalica_grid.engine.planning.plan import Plan
from metalica_grid.io.folder.layout import EVIDENCE, SERIES
from metalica_grid.io.stores.formats import format_attributes
from metalica_grid.io.stores.series import series_dataset
from metalica_grid.io.stores.store import write_group
from metalica_grid.question.protocol import Nodes, Question
from metalica_grid.question.tasks import Answer, Saved, Wanted, Work


def store_parts(
    plan: Plan, saved: Saved, errors: Mapping[str, str]
) -> dict[str, Callable[[Path], object]]:
    """Give what writes each store, or each group of one, by its place in the folder."""
    parts: dict[str, Callable[[Path], object]] = {
        EVIDENCE: partial(_write_evidence, plan, saved, errors)
    }
    for question in plan.questions:
        parts |= question.parts(plan, plan.work[question.name], saved, errors)
        for work in plan.work[question.name]:
            for number, share in enumerate(question.shares(work), start=1):
                name = f"{EVIDENCE} (share {number} of {work.name})"
                parts[name] = partial(_write_share, plan, question, work, share, saved)
    return parts | {SERIES: partial(_write_series, plan)}


def _write_series(plan: Plan, path: Path) -> None:
    write_group(path, "/", series_of(plan))


def _write_evidence(plan: Plan, saved: Saved, errors: Mapping[str, str], path: Path) -> None:
    """One node at a time, since they may be large."""
    for name, node in _evidence_nodes(plan, saved, errors, is_shared=True):
        write_group(path, name, node)
        del node


def _write_share(
    plan: Plan, question: Question, work: Work, share: Collection[str], saved: Saved, path: Path
) -> None:
    path.mkdir(parents=True)
    if _answer(saved, work, lambda *_: False) is None:
        return
    others = _shared(question, work) - {*share}
    if (answer := _answer(saved, work, lambda _, name: name not in others)) is None:
        # The other writers may not have noticed, and the store would then lack arrays unsaid.
        raise InputError(f"The saved answer of {work.name} was damaged just now. Run again.")
    for name, node in question.nodes(plan, [(work, answer)]):
        if own := [one for one in share if one in node]:
            write_group(path, name, node[own])


def _shared(question: Question, work: Work) -> set[str]:
    return {name for share in question.shares(work) for name in share}


def _answer(saved: Saved, work: Work, wanted: Wanted) -> Answer | None:
    try:
        return saved.part(work.blocks[-1], wanted)
    except KeyError:
        return None


@threadpool_limits.wrap(1)  # as on the workers, whose sums then have the same rounding
def series_of(plan: Plan) -> xr.Dataset:
    facts = format_attributes("series") | {**plan.provenance, **plan.facts}
    return series_dataset(plan.series).assign_attrs(facts)


def evidence_of(plan: Plan, saved: Saved, errors: Mapping[str, str]) -> xr.DataTree:
    return xr.DataTree.from_dict(dict(_evidence_nodes(plan, saved, errors, is_shared=False)))


def _evidence_nodes(
    plan: Plan, saved: Saved, errors: Mapping[str, str], *, is_shared: bool
) -> Nodes:
    series, failures = plan.whole, {}

    def answered(question: Question, work: Work) -> tuple[Work, Answer | None]:
        others = _shared(question, work) if is_shared else ()
        if (answer := _answer(saved, work, lambda _, name: name not in others)) is None:
            reasons = (errors[name] for name in work.blocks if name in errors)
            failures[work.name] = next(reasons, "a task file is missing")
        return work, answer

    facts = format_attributes("evidence") | {
        "omics": list(plan.omics),
        "letters": dict(plan.letters),
        "real_time": "unaligned" in plan.series,
        "smoothed": plan.smoothed,
        "subjects": len(series.subjects),
        "stretches": int(all_stretches(series).max()) + 1,
        "relative": sorted(set(series.layer[series.relative])),
        "predicted": list(series.predicted),
        "groups": list(series.design.groups),
        "failures": failures,
    }
    for question in plan.questions:
        yield from question.nodes(plan, map(partial(answered, question), plan.work[question.name]))
        facts |= question.facts(plan, plan.work[question.name])
    yield "/", xr.Dataset(coords=series.ends.coords(), attrs=facts)
