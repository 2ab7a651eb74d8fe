"""What was set, as the series' design: events, treatments, groups and clusters."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from metalica_grid.core.arrays import Bools, Ints
from metalica_grid.core.audit import Audit
from metalica_grid.core.errors import InputError
from metalica_grid.data.design import EVENTS, Design, Treatment, Windows, is_during, phases, runs
from metalica_grid.data.series import Series
from metalica_grid.io.sheet.events import is_placebo
from metalica_grid.io.sheet.sheet import Sheet
from metalica_grid.io.tables.text import folded


def arms_and_periods(visits: pd.MultiIndex, sheet: Sheet, windows: pd.DataFrame) -> Iterator[Bools]:
    """Mark each arm's visits, early, late and in all, and those before, in and after each event."""
    subject, subjects = pd.factorize(visits.get_level_values(0))
    time = visits.get_level_values(1).to_numpy(float)
    groups = np.array([sheet.groups.get(one, "") for one in subjects])[subject]
    arms = [groups == one for one in set(sheet.groups.values())]
    for treatment in sheet.treatments.values():
        level = _by_visit(treatment, sheet, visits)
        arms += [level > 0, *(level == one for one in range(len(treatment.levels)))]
    early = time <= np.median(time)
    yield from (part for arm in arms for part in (arm, arm & early, arm & ~early))
    gaps = np.diff(time)[np.diff(subject) == 0]
    for own in replace(Design.plain(subject), windows=windows).events(subjects).values():
        phase = phases(own, subject, time, float(np.median(gaps)) if len(gaps) else 0.0)
        yield from ((phase < 0) & np.isin(subject, own.subject), is_during(phase), phase > 1)


def with_design(
    series: Series, sheet: Sheet, windows: pd.DataFrame, control: str | None, audit: Audit
) -> Series:
    if len(windows):
        series = _with_events(series, windows, control, audit)
    for name, treatment in sheet.treatments.items():
        visits = pd.MultiIndex.from_arrays([series.subjects[series.subject], series.time])
        by_visit = treatment._replace(level=_by_visit(treatment, sheet, visits))
        series = _with_treatment(series, name, by_visit, audit)
    series = _with_groups(series, sheet, audit) if sheet.groups else series
    return _with_clusters(series, sheet, audit)


def _by_visit(treatment: Treatment, sheet: Sheet, visits: pd.MultiIndex) -> Ints:
    own = pd.Series(treatment.level, [sheet.subject, sheet.time]).groupby(level=[0, 1]).max()
    return np.asarray(own.reindex(visits))


def _with_windows(series: Series, windows: pd.DataFrame) -> Series:
    # Tables name events and features in the same columns.
    events = windows["event"]
    windows = windows.assign(event=events.mask(events.isin(series.names), f"{EVENTS}:" + events))
    if len(earlier := series.design.windows):
        for name in set(earlier["event"]) & set(windows["event"]):
            raise InputError(f"'{name}' is both an event and a treatment. Give it only once.")
        windows = pd.concat([earlier, windows], ignore_index=True)
    return replace(series, design=replace(series.design, windows=windows))


def _with_events(
    series: Series, windows: pd.DataFrame, control: str | None, audit: Audit
) -> Series:
    series = _with_windows(series, windows[windows["subject"].isin(series.subjects)])
    step, design = min(map(series.step_of, series.omic_layers)), series.design
    for name, own in series.events.items():
        during = is_during(phases(own, series.subject, series.time, step))
        audit.count("events", len(set(own.subject)), f"subjects have {name}")
        missed = series.subjects[np.setdiff1d(own.subject, series.subject[during])]
        audit.name("events", missed, f"of them have no visit during {name}")
        begun = series.time[np.searchsorted(series.subject, own.subject)]
        prepared = own.subject[begun <= own.start]
        lacking = series.subjects[np.setdiff1d(own.subject, prepared)]
        audit.name("events", lacking, f"of them have no visit before {name}, and so no baseline")
        days = pd.MultiIndex.from_arrays([series.subject, series.time])
        starts = pd.MultiIndex.from_arrays(series.sampled_first(name)[:2])
        if same_day := days.isin(starts).sum():
            advice = "and count as treated; if they came before the dose, start it later"
            audit.count("events", same_day, f"visits are at the very start of {name}, {advice}")
        doses = design.windows.loc[design.windows["event"] == name, "dose"].to_numpy()
        if np.ptp(doses) > 0:  # or two features that follow the dose would be linked by it
            given = np.zeros(len(during))
            for who, start, dose in zip(own.subject, own.start, doses, strict=True):
                given[during & (series.subject == who) & (series.time >= start)] = dose
            design = design.with_terms({(name, "dose"): given})
    if control is None:
        found = [name for name in series.events if _stands_in(name, series)]
        found = found if len(found) == 1 else []
        audit.name("events", found, "event is taken as the control, by its name")
    else:
        found = [name for name in series.events if folded(name) == folded(control)]
    design = replace(design, listed=tuple(series.events), control="".join(found))
    return replace(series, design=design)


def _stands_in(name: str, series: Series) -> bool:
    """Whether some subjects have this placebo in place of another event."""
    own = series.events[name]

    def instead(other: Windows) -> bool:
        at_once = (own.start[:, None] <= other.end) & (other.start <= own.end[:, None])
        return bool((at_once & (own.subject[:, None] != other.subject)).any())

    return is_placebo(name) and any(instead(k) for key, k in series.events.items() if key != name)


def _with_treatment(series: Series, name: str, treatment: Treatment, audit: Audit) -> Series:
    """Links are tested given it, and can start at it if it changes within subjects."""
    level, known = treatment.level, treatment.level >= 0
    if not known.all():
        audit.count("treatments", (~known).sum(), f"visits lack {name}, and count for no level")
    sizes = [f"{one}: {(level == at).sum():,}" for at, one in enumerate(treatment.levels)]
    audit.name("treatments", sizes, f"levels of {name}, with their visits")
    idle = [treatment.levels[at] for at in treatment.idle]
    audit.name("treatments", idle, "of them are times without a treatment, and get no effect")
    if treatment.doses:
        terms = {(name, ""): np.where(known, np.take(treatment.doses, level), treatment.doses[0])}
    else:
        terms = {(name, one): level == at for at, one in enumerate(treatment.levels)}
    treatments = {**series.design.treatments, name: treatment}
    series = replace(series, design=replace(series.design.with_terms(terms), treatments=treatments))
    if pd.Series(level[known]).groupby(series.subject[known]).nunique().max() > 1:
        events = np.array([treatment.event_of(name, at) for at in range(len(treatment.levels))])
        for event in dict.fromkeys(np.delete(events, [0, *treatment.idle])):
            on = (level > 0) & (events[level] == event)
            who, start, end = runs(on[known], series.subject[known], series.time[known])
            own = {"event": str(event), "subject": series.subjects[who], "start": start, "end": end}
            series = _with_windows(series, pd.DataFrame(own).assign(dose=np.nan))
    return series


def _with_groups(series: Series, sheet: Sheet, audit: Audit) -> Series:
    of_subject = [sheet.groups.get(subject, "") for subject in series.subjects]
    sizes = Counter(filter(None, of_subject))
    audit.name("groups", [f"{name}: {size}" for name, size in sizes.items()], "groups of subjects")
    lacking = series.subjects[[not group for group in of_subject]]
    audit.name("groups", lacking, "subjects have no group, and are in no comparison")
    group = pd.Index(groups := tuple(sorted(sizes))).get_indexer(of_subject)[series.subject]
    design = replace(series.design, group=group, groups=groups, grouped_by=sheet.grouped_by)
    return replace(series, design=design)


def _with_clusters(series: Series, sheet: Sheet, audit: Audit) -> Series:
    name, clusters = sheet.clustered_by, sheet.clusters
    if not name:
        name, clusters = next(_units_of_assignment(series, sheet), ("", {}))
    if not name:
        return series
    alone = [one for one in series.subjects if one not in clusters]
    audit.name("clusters", alone, f"subjects have no {name}, and each count as a cluster")
    own = pd.Series([(one in clusters, clusters.get(one, one)) for one in series.subjects])
    cluster = pd.factorize(own)[0]
    audit.count("clusters", cluster.max() + 1, f"clusters by {name} are the effects' replicates")
    design = replace(series.design, cluster=cluster[series.subject], clustered_by=name)
    return replace(series, design=design)


def _units_of_assignment(series: Series, sheet: Sheet) -> Iterator[tuple[str, dict[str, str]]]:
    """Find covariates, such as a cage, whose categories were each assigned to an arm as a whole.

    Two or more must share every arm. One that is merely the arm by another name is no replicate.
    """
    treatments = series.design.treatments.values()
    given = [pd.Series(one.level).groupby(series.subject).max() for one in treatments]
    given += [np.isin(range(len(series.subjects)), one.subject) for one in series.events.values()]
    arm = np.unique(np.transpose(given), axis=0, return_inverse=True)[1] if given else np.zeros(1)
    if not arm.any():
        return
    for name, values in sheet.covariates.items():
        own = pd.Series(values).groupby(np.array(sheet.subject))
        if isinstance(values, list) and name != sheet.grouped_by and own.nunique().max() == 1:
            kinds = own.first()[series.subjects]
            table = pd.crosstab(kinds.to_numpy(), arm) > 0
            if (table.sum(axis=1) == 1).all() and (table.sum() > 1).all():
                yield name, kinds.to_dict()
