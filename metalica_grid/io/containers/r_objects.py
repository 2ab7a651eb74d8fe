"""Objects that R has saved: phyloseq, SummarizedExperiment and its kin, and plain tables."""

import bz2
import gzip
import lzma
from collections.abc import Mapping
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from rdata.conversion import DEFAULT_CLASS_MAP, convert
from rdata.parser import DEFAULT_ALTREP_MAP, RObject, RObjectInfo, RObjectType
from rdata.parser._xdr import ParserXDR
from scipy.sparse import csc_array

from metalica_grid.core.errors import InputError
from metalica_grid.io.containers.contents import MAIN, Assay, Container

_UNPACK: dict[bytes, Any] = {b"\x1f\x8b": gzip, b"BZ": bz2, b"\xfd7": lzma}
_HAS_ATTRIBUTES = 1 << 9


class _SkippingParser(ParserXDR):
    """Passes over raw vectors, which rdata lacks, and in which an object keeps its sequences."""

    def parse_R_object(
        self, reference_list: Any = None, bytecode_rep_list: Any = None, info_int: int | None = None
    ) -> RObject:
        if info_int is None or info_int == RObjectType.RAW.value:
            flags = int.from_bytes(self.file.read(4))
            if flags & 255 == RObjectType.RAW.value:
                self.parse_string(self.parse_int())
                if flags & _HAS_ATTRIBUTES:
                    self.parse_R_object(reference_list, bytecode_rep_list)
                info = RObjectInfo(RObjectType.NILVALUE, False, False, False, 0, 0)
                return RObject(info, None, None)
            self.file.seek(-4, 1)
        return super().parse_R_object(reference_list, bytecode_rep_list, info_int)


def read_r(path: Path) -> Container | pd.DataFrame:
    content = path.read_bytes()
    content = _UNPACK[content[:2]].decompress(content) if content[:2] in _UNPACK else content
    header, _, body = content.partition(b"X\n")
    if header not in (b"", b"RDX2\n", b"RDX3\n") or not body:
        raise InputError(
            f"{path} is not as R's saveRDS writes by default. Save it again with that."
        )
    parser = _SkippingParser(
        memoryview(body), expand_altrep=True, altrep_constructor_dict=DEFAULT_ALTREP_MAP
    )
    found = convert(parser.parse_all(), _CLASSES, default_encoding="utf-8")
    if header and len(found) == 1:  # save() keeps the objects' names
        (found,) = found.values()
    if isinstance(found, xr.DataArray) and found.ndim == 2:
        return found.to_pandas().rename_axis(index=None, columns=None)
    if isinstance(found, pd.DataFrame):
        return found
    if hasattr(found, "otu_table"):
        return _of_phyloseq(found)
    if hasattr(found, "assays") and hasattr(found, "colData"):
        others = _entries(getattr(found, "int_colData", None)).get("altExps")
        parts = {MAIN: found} | {name: one.se for name, one in _entries(others).items()}
        return Container(_frame(found.colData), {k: _assays(one) for k, one in parts.items()})
    kind = "several objects" if header else f"a {getattr(found, 'class', ['list or vector'])[0]}"
    raise InputError(
        f"{path} holds {kind}. With saveRDS, save one phyloseq object, SummarizedExperiment, "
        "data frame, or matrix with names."
    )


def _of_phyloseq(found: Any) -> Container:
    counts, sheet = found.otu_table, found.sam_data
    taxonomy = found.tax_table if isinstance(found.tax_table, pd.DataFrame) else pd.DataFrame()
    assay = Assay([*counts.index], [*counts], counts.to_numpy(), taxonomy.reindex(counts.columns))
    sheet = sheet if isinstance(sheet, pd.DataFrame) else pd.DataFrame(index=counts.index)
    return Container(sheet, {MAIN: {"counts": assay}})


def _assays(found: Any) -> dict[str, Assay]:
    # With ranges, as a TreeSummarizedExperiment has, the features are described there.
    ranges = getattr(found, "rowRanges", None)
    names = getattr(ranges, "partitioning", getattr(ranges, "ranges", found)).NAMES
    if isinstance(names, str) or isinstance(found.colData.rownames, str):
        raise InputError("The object lacks the names of its features or samples. Set its dimnames.")
    labels, taxonomy = ([*map(str, found.colData.rownames)], [*map(str, names)]), ranges or found
    return {
        name: Assay(*labels, _matrix(one).T, _frame(taxonomy.elementMetadata))
        for name, one in _entries(found.assays.data).items()
    }


def _matrix(found: Any) -> Any:
    if not isinstance(found, SimpleNamespace):
        return np.ma.filled(np.ma.asarray(getattr(found, "values", found), dtype=float), np.nan)
    if (kind := getattr(found, "class")[0]) != "dgCMatrix":
        raise InputError(f"An assay is a {kind}. Convert it with as.matrix, and save it again.")
    return csc_array((found.x, found.i, found.p), found.Dim)


def _entries(found: Any) -> Mapping[str, Any]:
    """Give the members of one of Bioconductor's lists or data frames, which may lack names."""
    held = getattr(found, "listData", {})
    named = held.items() if isinstance(held, dict) else enumerate(held, start=1)
    return {str(name): one for name, one in named}


def _frame(found: Any) -> pd.DataFrame:
    rows = {
        "row.names": range(found.nrows[0]) if isinstance(found.rownames, str) else found.rownames
    }
    flat = {name: one for name, one in _entries(found).items() if getattr(one, "ndim", 0) == 1}
    return DEFAULT_CLASS_MAP["data.frame"](flat, rows)


def _table(values: Any, attributes: Mapping[str, Any]) -> pd.DataFrame:
    rows, columns = ([*map(str, one)] for one in _listed(attributes["dimnames"]))
    return pd.DataFrame(np.reshape(values, (len(rows), -1), order="F"), rows, columns)


def _listed(found: Any) -> list[Any]:
    return [*found.values()] if isinstance(found, dict) else found


def _counts(values: Any, attributes: Mapping[str, Any]) -> pd.DataFrame:
    table = _table(_matrix(values), attributes)
    return table.T if attributes["taxa_are_rows"][0] else table


def _times(unit: str) -> Any:
    def constructor(values: Any, attributes: Mapping[str, Any]) -> Any:
        times = pd.to_datetime(_matrix(values), unit=unit, utc=True)
        return times.tz_convert(attributes.get("tzone", [""])[0] or "UTC").tz_localize(None).array

    return constructor


_CLASSES = {
    **DEFAULT_CLASS_MAP,
    "sample_data": DEFAULT_CLASS_MAP["data.frame"],
    "otu_table": _counts,
    "taxonomyTable": _table,
    "Date": _times("D"),
    "POSIXct": _times("s"),
}
