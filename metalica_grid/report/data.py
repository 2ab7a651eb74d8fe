"""What the report's scripts are given, cut down to a size that a browser opens at once."""

from collections.abc import Iterator, Mapping
from itertools import chain, zip_longest
from typing import Any

import numpy as np
import pandas as pd

from metalica_grid.analysis.frames import Pager, Selection
from metalica_grid.analysis.networks import Setting
from metalica_grid.analysis.rates import LEVEL
from metalica_grid.core.grades import LINK_GRADES
from metalica_grid.core.layers import is_learned
from metalica_grid.io.evidence import position
from metalica_grid.io.series import stored_series
from metalica_grid.results import figures
from metalica_grid.results.results import Results

MOST_ROWS = 1_000  # of links and of chains
ROWS_FOR_EACH_PAIR = 200  # of subsets
_MOST_FINDINGS, _MOST_EDGES, _MOST_VALUES, _MOST_VISITS = 3_000, 450_000, 700_000, 20_000
_ALIGNED_VARIABLES, _ALIGNED_SUBJECTS, _WINDOW_SUBJECTS = 6, 50, 8
_COLUMNS = (
    *("omics", "base", "richer", "lag", "q", "p", "effect", "subjects", "signs", "score"),
    *("settings", "settings_possible", "settings_share", "found_by", "direct_edge"),
    *("shrinks", "direct_effect", "direct_given_via", "known", "known_links"),
    *("grade", "association_effect", "association_q", "set", "set_q", "rests_on", "why_not_direct"),
    *("low", "high", "groups", "difference", "first_effect", "second_effect"),
)
_RANKED = ("unrollings", "deconfoundings")
EXCERPTED = (*_RANKED, "chains", "bidirected", "unrolled_share", "negative_control")

Excerpts = Mapping[str, pd.DataFrame]  # by table


def excerpt(table: str, pager: Pager) -> pd.DataFrame | None:
    """Keep what the report needs of a table that takes long to work out."""
    if table in _RANKED:
        return next(pager(None, Selection(top=_MOST_FINDINGS, top_of_each=ROWS_FOR_EACH_PAIR)))
    if table == "chains":
        return next(pager(None)).groupby("grade").head(MOST_ROWS)
    return next(pager(None)) if table in EXCERPTED else None


def script_data(results: Results, excerpts: Excerpts) -> dict[str, Any]:
    tables = {name: _rows(results, frame) for name, frame in _tables(results, excerpts)}
    shown = sorted({node for rows in tables.values() for row in rows for node in row["nodes"]})
    layers = results.layers.tolist()
    return {
        "names": results.axes.names.tolist(),
        "labels": results.labels,
        "layers": layers,
        "learned": list(map(is_learned, layers)),
        "shapes": {layer: figures.shape_of(layer) for layer in layers},
        "colours": {
            "positive": figures.POSITIVE,
            "negative": figures.NEGATIVE,
            "plain": figures.NEUTRAL,
        },
        "subsets": results.axes.subsets,
        "minSupport": results.cube.attrs["min_support"],
        "tables": tables,
        **_networks(results),
        **(_series(results, shown) | _windows(results, tables) if results.has_tests else {}),
    }


def _tables(results: Results, excerpts: Excerpts) -> Iterator[tuple[str, pd.DataFrame]]:
    if results.has_tests:
        chains = excerpts["chains"].query("grade != 'lead'")
        chains = chains.sort_values("grade", key=lambda grade: grade == "", kind="stable")[
            :MOST_ROWS
        ]
        # Chains that were chosen from noise tend to shrink too.
        yield "chains", chains.assign(shrinks=chains["shrinks"].where(chains["q"] <= LEVEL))
        yield "links", results.links(omics=results.richest, top=MOST_ROWS).dropna(subset="q")
        yield "leads", excerpts["chains"].query("grade == 'lead'").drop(columns="shrinks")
        yield (
            "associations",
            results.links(omics=results.richest, grade=LINK_GRADES[1:3], top=MOST_ROWS),
        )
        events = (
            results.events(top=MOST_ROWS).dropna(subset="q").rename(columns={"event": "source"})
        )
        yield "events", events.assign(omics=results.richest[0], lag=0)
        yield "differences", results.differences(top=MOST_ROWS).dropna(subset="q")
    for name in _RANKED:
        yield name, excerpts.get(name, pd.DataFrame())


def _rows(results: Results, frame: pd.DataFrame) -> list[dict[str, Any]]:
    rows = []
    for record in frame.to_dict("records"):
        nodes = figures.nodes_of(results.axes, record)
        edges = figures.edges_of(nodes, confounded="confounder" in record)
        subset = record.get("omics") or record["richer"]
        row = {key: _plain(record[key]) for key in _COLUMNS if key in record}
        links = [_link(results, subset, *edge, record.get("lag")) for edge in edges]
        for step, link in enumerate(links, start=1):
            if record.get(f"grade_{step}") == "known":
                link |= {"grade": "known", "q": None, "association_q": None}
        rows.append(row | {"nodes": nodes, "links": links})
    return rows


def _link(results: Results, subset: str, source: int, target: int, lag: Any) -> dict[str, Any]:
    test = results.link(subset, source, target, lag) | {"source": source, "target": target}
    return {key: _plain(value) for key, value in test.items()}


def _plain(value: Any) -> Any:
    if isinstance(value, float):
        return float(f"{value:.3g}") if np.isfinite(value) else None
    return None if pd.isna(value) else value


def _networks(results: Results) -> dict[str, Any]:
    """Embed whole settings, from each method in turn, while their edges fit."""
    by_method = [results.settings(method) for method in results.cube.children]
    every = [one for one in chain.from_iterable(zip_longest(*by_method)) if one]
    networks: list[dict[str, Any]] = []
    numbers: dict[str, int] = {}
    kept, edges = [], 0
    for setting in every:
        if edges > _MOST_EDGES:
            break
        own, prints = {}, setting.read("fingerprint")
        for subset in setting.finished():
            if numbers.setdefault(prints[subset], len(networks)) == len(networks):
                networks.append(_network(results, setting, subset))
                edges += len(networks[-1]["gaps"])
            own[results.axes.subsets[subset]] = numbers[prints[subset]]
        edges += 20 * len(own)  # as much as a setting's own labels take
        kept.append((setting, own))
    methods = list(results.cube.children)
    kept.sort(key=lambda one: methods.index(one[0].labels["method"]))
    settings = [
        {"method": one.labels["method"], "title": one.title, "networks": own} for one, own in kept
    ]
    return {"networks": networks, "settings": settings, "allSettings": len(every)}


def _network(results: Results, setting: Setting, subset: int) -> dict[str, Any]:
    support = setting.read("support", subset).ravel()
    at = np.flatnonzero(support >= results.threshold(None))
    lag, source, target = np.unravel_index(at, (2, *[len(results.grid.names)] * 2))
    place = results.axes.places(results.grid.names)
    flat = position(lag, place[source], place[target], len(results.axes.names))
    weights = np.nan_to_num(setting.read("weight", subset).ravel()[at])
    return {
        "gaps": np.diff(
            flat, prepend=0
        ).tolist(),  # between flat positions in (lag, source, target)
        "support": np.rint(1000 * support[at]).astype(int).tolist(),
        "weight": [float(f"{weight:.2g}") for weight in weights.tolist()],
    }


def _series(results: Results, shown: list[int]) -> dict[str, Any]:
    series = results.series
    visits = figures.visit_table(series)
    subjects = [
        {
            "name": name,
            "times": own["time"].round(3).tolist(),
            "complete": own["complete"].astype(int).tolist(),
        }
        for name, own in _whole_subjects(visits, _MOST_VISITS).groupby("subject", sort=False)
    ]
    data = {"clock": series["time_name"].values[0], "subjects": subjects}
    data["allSubjects"] = visits["subject"].nunique()
    if "unaligned" in series["alignment"]:
        cohort = stored_series(series)
        rows = len(_whole_subjects(visits, _MOST_VALUES // max(len(shown), 35)))
        tenths = np.rint(10 * figures.deviations(cohort)[:rows])
        means = np.rint(10 * figures.levels(cohort)[: cohort.subject[rows - 1] + 1])
        data["points"] = {
            "values": {at: _whole_numbers(tenths[:, at]) for at in shown},
            "levels": {at: _whole_numbers(means[:, at]) for at in shown},
            "previous": {
                target: {
                    one: own[:rows].tolist()
                    for one, own in figures.paired_visits(cohort, target).items()
                }
                for target in cohort.layers
            },
            "all": rows == len(visits),
        }
    if series.sizes["alignment"] > 1:
        data["aligned"] = [
            {
                "variable": at,
                **{name: _curves(series, name, at) for name in ("unaligned", "aligned")},
            }
            for at in figures.most_varying(series, _ALIGNED_VARIABLES)
        ]
    return data


def _windows(results: Results, tables: dict[str, list[dict[str, Any]]]) -> dict[str, Any]:
    """Give the events' windows, and some subjects' series of the features that they move."""
    windows = figures.window_table(results.series)
    shown = windows.groupby("event")["subject"].unique().map(lambda own: own[:_WINDOW_SUBJECTS])
    subjects, place = set(chain.from_iterable(shown)), results.axes.place
    events = {place[name] for name in shown.index}
    links = (link for rows in tables.values() for row in rows for link in row["links"])
    courses, room = {}, _MOST_VALUES // 2
    for at in dict.fromkeys(link["target"] for link in links if link["source"] in events):
        if room > 0:
            own = figures.time_courses(results.series, at)
            courses[at] = {name: own[name].round(2).tolist() for name in own if name in subjects}
            room -= sum(map(len, courses[at].values()))
    kept = windows[windows["subject"].isin(subjects)]
    return {
        "windows": kept.assign(event=kept["event"].map(place)).to_dict("records"),
        "courses": courses,
    }


def _whole_subjects(visits: pd.DataFrame, most: int) -> pd.DataFrame:
    """Keep the first subjects' visits, up to about this many."""
    last = visits["subject"].iloc[min(most, len(visits)) - 1]
    return visits[: np.flatnonzero(visits["subject"] == last)[-1] + 1]


def _whole_numbers(values: Any) -> list[int | None]:
    return [None if value != value else int(value) for value in values.tolist()]


def _curves(series: Any, alignment: str, variable: int) -> list[list[list[float]]]:
    chosen = series.sel(alignment=alignment).isel(
        variable=variable, subject=slice(_ALIGNED_SUBJECTS)
    )
    pairs = np.stack([chosen["time"].values, chosen["value"].values], axis=-1)
    pairs = pairs[:, :: pairs.shape[1] // 200 + 1]
    return [
        [[round(t, 3), _plain(v)] for t, v in own[np.isfinite(own).all(axis=1)].tolist()]
        for own in pairs
    ]
