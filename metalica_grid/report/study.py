"""What the report's scripts are given of the design, the species' map and the forecasts."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from metalica_grid.forecast.skill import BASELINES
from metalica_grid.report import packing
from metalica_grid.report.listings import Contents
from metalica_grid.results.results import Results
from metalica_grid.results.views.trial import MOST_ARROWS, species_effects

_FORECAST_PANELS, _MOST_POINTS = 6, 1500


def study_data(contents: Contents) -> dict[str, Any]:
    results = contents.results
    (clock, arms, arm_of, zero), label = results.timeline, results.label_of
    drawn = [
        arm._asdict()
        | {
            "name": label.get(arm.name, arm.name),
            "windows": [(label.get(name, name), start, end) for name, start, end in arm.windows],
            "zeros": {one: zero[one] for one in arm_of if arm_of[one] == arm.name},
        }
        for arm in arms
    ]
    edges = species_effects(results)
    arrows = [
        {"nodes": [contents.place[row.cause], contents.place[row.target]]}
        | {"effect": row.effect, "via": row.via}
        for row in edges[:MOST_ARROWS].itertuples()
    ]
    return {
        "design": {"clock": clock, "arms": drawn, "allArms": len(set(arm_of.values()))},
        "species": {"arrows": arrows, "all": len(edges)},
        "heldOut": list(_held_out(results)) if "forecast" in results.tables else [],
    }


def _held_out(results: Results) -> Iterator[dict[str, Any]]:
    """Give the variables with the most skill, on the scale on which that is judged."""
    if (node := results.evidence.node("held_out")) is None:
        return
    for _, row in results.forecast().dropna(subset="skill")[:_FORECAST_PANELS].iterrows():
        own, logged = node.sel(feature=row["target"]), row["scale"] == "log"
        points = np.array([own["measured"].values, own["mean"].values], dtype=float)
        points = np.log10(points[:, (points > 0).all(axis=0)]) if logged else points
        points = points[:, np.isfinite(points).all(axis=0)]
        yield {
            "name": results.label_of.get(row["target"], row["target"]),
            "points": [*map(packing.numbers, points[:, :: points.shape[1] // _MOST_POINTS + 1])],
            "logged": logged,
            "skills": packing.numbers([row["skill"], row[[*BASELINES]].max()]),
        }
