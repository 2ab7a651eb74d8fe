"""Results in other programs' formats."""

import io
import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from copy import copy
from math import isfinite
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import quote

import networkx as nx
import numpy as np
import pandas as pd
import xarray as xr

from metalica_grid.core.arguments import listed
from metalica_grid.core.errors import InputError, suggest, writing_to
from metalica_grid.data.grades import LEVEL
from metalica_grid.exports.tables import write_csv
from metalica_grid.io.files import PARTIAL, UserPath, user_path
from metalica_grid.io.folder.handover import note_exports
from metalica_grid.io.folder.layout import EXPORT, EXPORTS, Folder
from metalica_grid.networks.unrolling.settings import Setting
from metalica_grid.results.results import Results, as_results

MOST_SHEET_ROWS = 20_000
_SIZED_COLUMNS = 8  # of a sheet, which hold its names
_LONGEST_NAME = 200
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def export(
    results: Results | UserPath,
    out: UserPath | None = None,
    formats: str | Sequence[str] | None = None,
    *,
    min_support: float | None = None,
) -> list[Path]:
    """Write results in other programs' formats. Nothing is overwritten.

    It returns the files and folders that were written.

    Parameters
    ----------
    results : Results or path
        The results, or their folder.
    out : path, optional
        The folder to write into. By default, `export` in the results folder.
    formats : str or list of str, optional
        Any of "graphml", "csv", "xlsx" and "netcdf". By default, all four.
    min_support : float, optional
        The support that an edge needs to count as present. By default, the study's.

    Examples
    --------
    >>> [path.name for path in mg.export(results, "for_cytoscape", "graphml")]
    ['networks']
    """
    results = copy(as_results(results))
    folder = results.place_for(EXPORT) if out is None else user_path(out).absolute()
    possible = list(EXPORTS) if results.settings else ["graphml", "xlsx"]  # which need no networks
    asked = possible if formats is None else [str(one).lower() for one in listed(formats)]
    results.min_support = results.threshold(min_support)
    for name in asked:
        if name not in possible:
            raise InputError(f"There is no format '{name}' here. {suggest(name, possible)}")
        if (path := folder / EXPORTS[name]).exists():
            raise InputError(f"{path} already exists. Remove it, or name another folder.")
    made = {name: folder / EXPORTS[name] for name in asked}
    with writing_to(folder):
        folder.mkdir(parents=True, exist_ok=True)
        # Nothing appears until all is written, so that a failure leaves nothing in the way.
        with TemporaryDirectory(PARTIAL, ".", folder) as scratch:
            for name, path in made.items():
                _WRITERS[name](results, Path(scratch, path.name))
            for path in made.values():
                Path(scratch, path.name).rename(path)
    if results.has_folder:
        with writing_to(results.path):
            note_exports(Folder(results.path), list(made.values()))
    return list(made.values())


def _named_settings(results: Results) -> Iterator[tuple[str, Setting]]:
    """Give each setting a file name of its own, also where the file system ignores case."""
    uses: Counter[str] = Counter()
    for setting in results.settings:
        values = (f"{key}={quote(str(setting.labels[key]), safe='+')}" for key in setting.varying)
        name = "_".join([setting.labels["method"], setting.labels["alignment"], *values])
        name = name.replace("~", "%7E")[:_LONGEST_NAME]
        uses[name.lower()] += 1
        yield (f"{name}~{uses[name.lower()]}" if uses[name.lower()] > 1 else name), setting


def _xml_safe(value: Any) -> Any:
    """Spell out the control characters that XML cannot hold."""
    if not isinstance(value, str):
        return value
    return _NOT_IN_XML.sub(lambda found: found[0].encode("unicode_escape").decode(), value)


def _graphs(results: Results) -> Iterator[tuple[str, nx.MultiDiGraph]]:
    finished = set()
    for name, setting in _named_settings(results):
        for subset in (results.subsets[code] for code in setting.finished()):
            finished.add(subset)
            graph = results.network(omics=subset, **setting.labels)
            yield f"{subset}_{name}", graph
    for subset in results.subsets:
        if subset in finished:
            yield f"{subset}_consensus", results.consensus(omics=subset)
        if results.has_tests:
            links = results.links(omics=subset, max_q=LEVEL).drop(columns="omics")
            yield f"{subset}_links", results.graph(subset, links)


def _write_graphml(results: Results, folder: Path) -> None:
    folder.mkdir()
    for name, graph in _graphs(results):
        styled = nx.MultiDiGraph(name=name)
        styled.graph |= {key: _xml_safe(one) for key, one in graph.graph.items() if one is not None}
        for node, facts in graph.nodes(data=True):
            facts = {key: _xml_safe(value) for key, value in {"name": node, **facts}.items()}
            styled.add_node(facts["name"], **facts)
        for number, (source, target, facts) in enumerate(graph.edges(data=True)):
            # Graph libraries take `weight` for a length or a capacity, which cannot be negative.
            facts = {"signed_weight" if key == "weight" else key: own for key, own in facts.items()}
            size = facts.get("signed_weight", facts.get("effect", np.nan))
            strength = abs(size) if abs(size) > 0 else facts.get("support", 1.0)
            style = {
                "interaction": "lagged" if facts["lag"] else "same-time",
                "sign": {1: "positive", -1: "negative"}.get(np.sign(size), "none"),
                "strength": facts["share"] if facts.get("share", 0) > 0 else strength,
            }
            # Cytoscape needs every edge's ID to be its own.
            styled.add_edge(_xml_safe(source), _xml_safe(target), f"e{number}", **facts, **style)
        _save_graph(styled, folder / f"{name}.graphml")


def _save_graph(graph: nx.MultiDiGraph, path: Path) -> None:
    """Write the graph's own attributes first. Cytoscape would give them to the edge before them."""
    writer = nx.GraphMLWriter(graph)
    element = writer.xml[-1]
    element[:] = sorted(element, key=lambda child: child.tag != "data")
    writer.dump(path)


def _write_csv(results: Results, folder: Path) -> None:
    for name, setting in _named_settings(results):
        (own := folder / name).mkdir(parents=True)
        for query in (results.edges, results.unrollings, results.deconfoundings):
            table = query(**setting.labels)
            write_csv([table], own / f"{query.__name__}.csv")


def _write_xlsx(results: Results, path: Path) -> None:
    about = [results.verdict.headline, *results.verdict.notes]
    about += [f"Each sheet has the best {MOST_SHEET_ROWS:,} rows at most. Python has them all."]
    sheets = {"about": pd.DataFrame({"Verdict": about})}
    for name, table in results.tables.items():
        if table.in_workbook:
            pages = table.rows(results).pages(MOST_SHEET_ROWS, MOST_SHEET_ROWS)
            sheets[name] = next(pages)[:MOST_SHEET_ROWS]
    names, layer = results.variables.names, results.variables.layer
    sheets["variables"] = pd.DataFrame({"name": names, "label": results.labels, "layer": layer})
    path.write_bytes(_workbook(sheets))


def _workbook(sheets: dict[str, pd.DataFrame]) -> bytes:
    from xlsxwriter import Workbook

    with Workbook(content := io.BytesIO(), {"in_memory": True}) as book:
        for title, frame in sheets.items():
            sheet = book.add_worksheet(title)
            sheet.freeze_panes(1, 0)
            for column, (name, own) in enumerate(frame.items()):
                values = [name, *own.astype(object).where(own.notna(), "")]
                if column < _SIZED_COLUMNS:
                    longest = max(len(str(value)) for value in values[:200])
                    sheet.set_column(column, column, min(longest + 2, 50))
                for row, value in enumerate(values):
                    if isinstance(value, str) and value:  # and never a formula or a link
                        sheet.write_string(row, column, _xml_safe(value))
                    elif value != "" and isfinite(value):
                        sheet.write(row, column, value)
    return content.getvalue()


def _write_netcdf(results: Results, path: Path) -> None:
    import dask

    nodes = {}
    for node in results.cube.subtree:
        own = node.to_dataset(inherit=False).copy()
        for name in own.data_vars.keys() - {"error", "fingerprint", "status", "replicates"}:
            chunks = own[name].encoding["preferred_chunks"]
            own[name] = own[name].chunk(chunks).drop_encoding()
            own[name].encoding = {"zlib": True, "chunksizes": tuple(chunks.values())}
        for name in own.variables:
            if own[name].dtype.kind in "OT":
                own[name] = own[name].drop_encoding().astype(object)
        # NetCDF has no nested attributes.
        nested = (key for key, value in own.attrs.items() if isinstance(value, dict | list))
        own.attrs = own.attrs | {key: json.dumps(own.attrs[key]) for key in nested}
        nodes[node.path] = own
    # Built in memory, compressed, since HDF5 crashes the process if a disk fills under it.
    content: Any = io.BytesIO()
    with dask.config.set(scheduler="synchronous"):
        xr.DataTree.from_dict(nodes).to_netcdf(content, engine="h5netcdf")
    path.write_bytes(content.getbuffer())


_WRITERS = {
    "graphml": _write_graphml,
    "csv": _write_csv,
    "xlsx": _write_xlsx,
    "netcdf": _write_netcdf,
}
