"""Reducing a plan's saved answers into its stores."""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import xarray as xr

from metalica_grid.data.stretches import all_stretches
from metalica_grid.engine.planning.plan import Plan
from metalica_grid.io.folder.layout import EVIDENCE, SERIES
from metalica_grid.io.stores.formats import format_attributes
from metalica_grid.io.stores.series import series_dataset
from metalica_grid.question.tasks import Answer, Saved, Work


def store_parts(
    plan: Plan, saved: Saved, errors: Mapping[str, str]
) -> dict[str, Callable[[Path], object]]:
    """Give what writes each store, or each group of one, by its place in the folder."""
    parts: dict[str, Callable[[Path], object]] = {
        EVIDENCE: partial(_write, partial(evidence_of, plan, saved, errors))
    }
    for question in plan.questions:
        parts |= question.parts(plan, plan.work[question.name], saved, errors)
    return parts | {SERIES: partial(_write, partial(series_of, plan))}


def _write(made: Callable[[], Any], path: Path) -> None:
    made().to_zarr(path, consolidated=False)


def series_of(plan: Plan) -> xr.Dataset:
    facts = format_attributes("series") | {**plan.provenance, **plan.facts}
    return series_dataset(plan.series).assign_attrs(facts)


def evidence_of(plan: Plan, saved: Saved, errors: Mapping[str, str]) -> xr.DataTree:
    series, nodes, failures = plan.whole, dict[str, xr.Dataset](), {}

    def answered(work: Work) -> tuple[Work, Answer | None]:
        if (answer := saved.get(work.blocks[-1])) is None:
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
        nodes |= question.nodes(plan, map(answered, plan.work[question.name]))
        facts |= question.facts(plan, plan.work[question.name])
    root = xr.Dataset(coords=series.ends.coords(), attrs=facts)
    return xr.DataTree.from_dict({"/": root} | nodes)
