"""What a simulated study adds by design: events that push taxa, and outcomes in the host."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from metalica_grid.core.arrays import Floats

_OUTCOME_NOISE, _OUTCOME_LEVELS = 0.4, 0.5  # on the log scale


def planned_windows(
    rng: np.random.Generator, events: int, subjects: Sequence[str], days: int, *, staggered: bool
) -> pd.DataFrame:
    """Give each event a part of the study, and a window of a quarter of that in its middle."""
    part = days / max(events, 1)
    offsets = rng.uniform(0.2, 0.6, (events, len(subjects))) if staggered else 0.4
    starts = np.broadcast_to(part * (np.arange(events)[:, None] + offsets), (events, len(subjects)))
    return pd.DataFrame(
        {
            "name": np.repeat([f"event_{k + 1}" for k in range(events)], len(subjects)),
            "start": starts.ravel().round() - 0.5,
            "end": (starts.ravel() + part / 4).round() + 0.5,
            "subject": np.tile(subjects, events),
        }
    )


def planted_hits(
    rng: np.random.Generator,
    events: Sequence[str],
    taxa: list[str],
    drivers: list[str],
    size: float,
) -> pd.DataFrame:
    """Let each event raise or lower a quarter of the taxa, half of them among the `drivers`."""
    rows, count = [], max(len(taxa) // 4, 2)
    for event in events if size else ():
        hit = rng.permutation(drivers).tolist()[: count // 2]
        hit += [one for one in rng.permutation(taxa).tolist() if one not in hit]
        rows += [(event, taxon, 0, size * rng.choice([-1, 1])) for taxon in hit[:count]]
    return pd.DataFrame(rows, columns=["source", "target", "lag", "effect"])


def pushes(
    windows: pd.DataFrame,
    hits: pd.DataFrame,
    subjects: Sequence[str],
    taxa: list[str],
    days: Floats,
) -> Floats:
    """Give how far the events push each `[subject, day, taxon]`, on the log scale."""
    push = np.zeros((len(subjects), len(days), len(taxa)))
    for hit in hits.itertuples():
        for one in windows[windows["name"] == hit.source].itertuples():
            during = (days >= one.start) & (days <= one.end)
            push[subjects.index(one.subject), during, taxa.index(hit.target)] += hit.effect
    return push


def outcome(rng: np.random.Generator, cause: Floats, effect: float) -> Floats:
    """Follow a metabolite's `[subject, time]` logs, with a level and noise of the host's own."""
    levels = rng.normal(0, _OUTCOME_LEVELS, (len(cause), 1))
    return np.exp(4 + effect * cause + levels + rng.normal(0, _OUTCOME_NOISE, cause.shape))
