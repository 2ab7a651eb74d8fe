"""Numbers and tables as JSON, in little room."""

from typing import Any

import numpy as np
import pandas as pd

from metalica_grid.core.arrays import Floats

_LEVELS = 999


def numbers(values: Any) -> list[float | None]:
    """Keep five digits, or all of a number that five would put on the edge of a rounding."""
    distinct, codes = np.unique(values, return_inverse=True)
    # Through text, or a float32's 0.51 would become 0.50999999.
    exact = distinct.astype(str).astype(float) if distinct.dtype == np.float32 else distinct
    short = [_number(value) for value in exact.tolist()]
    return [short[code] for code in codes.tolist()]


def _number(value: float) -> float | None:
    short = float(f"{value:.5g}")
    return None if not np.isfinite(value) else value if float(f"{value:.3g}") == short else short


def columns(frame: pd.DataFrame) -> dict[str, Any]:
    """Give a table column by column, with each distinct word only once."""
    packed: dict[str, Any] = {}
    for name, column in frame.items():
        if name in ("nodes", "steps"):
            packed[name] = column.tolist()
        elif column.dtype.kind == "f":
            packed[name] = numbers(column.to_numpy())
        else:
            codes, words = pd.factorize(column)
            packed[name] = {"words": words.tolist(), "codes": codes.tolist()}
    return packed


def points(values: Floats) -> dict[str, Any]:
    """Give coordinates as whole numbers, finely enough for any figure."""
    seen = np.isfinite(values)
    low, span = (values[seen].min(), np.ptp(values[seen])) if seen.any() else (0.0, 0.0)
    step = span / _LEVELS or 1.0
    codes = np.where(seen, np.rint((values - low) / step), -1).astype(int)
    return {"low": float(low), "step": float(step), "codes": codes.tolist()}
