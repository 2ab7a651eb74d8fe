"""What a study's design adds to its series: outcomes, events and groups."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd

from metalica_grid.core.audit import Audit
from metalica_grid.data.design import EVENTS, is_during, phases
from metalica_grid.data.series import Series
from metalica_grid.io.sheet.sheet import Sheet


def outcome_layers(sheet: Sheet, visits: pd.MultiIndex, audit: Audit) -> dict[str, pd.DataFrame]:
    """Give each outcome at the visits that have it, also those without any omic sample."""
    layers = {}
    for number, (name, values) in enumerate(sorted(sheet.outcomes.items()), start=1):
        given = pd.DataFrame({name: values}, [sheet.subject, sheet.time]).dropna()
        logged = (given[name] > 0).all()
        scale = "on the log scale" if logged else "as it is, since it is not always positive"
        own = (np.log(given) if logged else given).groupby(level=[0, 1]).mean()
        own = own[own.index.isin(visits.unique(0), level=0)]
        if (own.groupby(level=0)[name].nunique() == 1).all():
            # It then describes the subject, whichever of their rows holds it.
            own = own.groupby(level=0).first().reindex(visits.get_level_values(0))
            own = own.set_axis(visits).dropna()
        layers[f"outcome {number}"] = own  # the space keeps it apart from any layer of a user's
        audit.count("outcomes", len(own), f"visits have {name}, which is taken {scale}")
    return layers


def with_events(series: Series, windows: pd.DataFrame, audit: Audit) -> Series:
    windows = windows[windows["subject"].isin(series.subjects)]
    # Tables name events and features in the same columns.
    events = windows["event"]
    names = events.mask(events.isin(series.names), f"{EVENTS}:" + events)
    series = replace(series, design=replace(series.design, windows=windows.assign(event=names)))
    step = min(map(series.step_of, series.omic_layers))
    for name, own in series.events.items():
        during = is_during(phases(own, series.subject, series.time, step))
        audit.count("events", len(set(own.subject)), f"subjects have {name}")
        missed = series.subjects[np.setdiff1d(own.subject, series.subject[during])]
        audit.name("events", missed, f"of them have no visit during {name}")
        begun = series.time[np.searchsorted(series.subject, own.subject)]
        prepared = own.subject[begun <= own.start]
        lacking = series.subjects[np.setdiff1d(own.subject, prepared)]
        audit.name("events", lacking, f"of them have no visit before {name}, and so no baseline")
    return series


def with_groups(series: Series, sheet: Sheet, audit: Audit) -> Series:
    of_subject = [sheet.groups.get(subject, "") for subject in series.subjects]
    sizes = Counter(filter(None, of_subject))
    audit.name("groups", [f"{name}: {size}" for name, size in sizes.items()], "groups of subjects")
    lacking = series.subjects[[not group for group in of_subject]]
    audit.name("groups", lacking, "subjects have no group, and are in no comparison")
    group = pd.Index(sorted(sizes)).get_indexer(of_subject)[series.subject]
    return replace(series, design=replace(series.design, group=group, groups=tuple(sorted(sizes))))
