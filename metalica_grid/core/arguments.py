"""Checking the arguments of queries, so that a slip never passes for an empty answer."""

from numbers import Integral
from typing import Any

import numpy as np

from metalica_grid.core.errors import InputError, suggest


def check_min_support(min_support: float) -> float:
    if not 0 < min_support <= 1:
        raise InputError(f"min_support is {min_support}. Give a share above 0 and at most 1.")
    return min_support


def check_limits(top: int | None = None, **shares: float | None) -> None:
    """None is no limit."""
    for name, share in shares.items():
        if share is not None and not 0 <= share <= 1:
            raise InputError(f"{name} is {share}. Give a share from 0 to 1.")
    if top is not None and not (isinstance(top, Integral) and top > 0):
        raise InputError(f"top is {top}. Give a number of rows, 1 or more.")


def require_one(cells: list[dict[str, Any]]) -> None:
    values = {key: list(dict.fromkeys(cell.get(key) for cell in cells)) for key in cells[0]}
    keys = ["method"] if len(values["method"]) > 1 else values
    if choices := [f"{key} from {values[key]}" for key in keys if len(values[key]) > 1]:
        raise InputError(f"{len(cells)} experiments match. Choose {'; '.join(choices)}.")


def listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, set) else np.ravel(np.array(value, object)).tolist()


def grade_codes(asked: Any, grades: tuple[str, ...]) -> list[int] | None:
    for word in () if asked is None else listed(asked):
        if word not in grades:
            raise InputError(f"There is no grade {word!r}. {suggest(word, grades[1:])}")
    return None if asked is None else [grades.index(word) for word in listed(asked)]
