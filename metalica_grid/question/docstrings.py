"""The parameters that many queries share, described once."""

import inspect
from collections.abc import Callable
from typing import Any, TypeVar

_GRID = "", "Use only the experiments with this label, or with any of a list of labels."
_NAMES = "str or list of str, "
_PARAMETERS = {
    "omics": (_NAMES, 'Subsets of layers, such as "TGM".'),
    "base": (_NAMES, "The smaller of the two subsets that are compared."),
    "richer": (_NAMES, "The larger of the two."),
    "variable": (_NAMES, "Keep the rows that involve any of these, by name or label, in any case."),
    "grade": (_NAMES, "Keep the rows that have any of these grades."),
    "max_q": ("float, ", "Keep the rows whose q is at most this."),
    "min_score": ("float, ", "Keep the rows with at least this score."),
    "min_share": (
        "float, ",
        "Keep an edge if this share of the experiments that allow it have it.",
    ),
    "top": ("int, ", "Keep only this many of the best rows."),
    "top_of_each": ("int, ", "Keep only this many rows of each pair of subsets."),
    "min_support": ("float, ", "The support that an edge needs. By default, the study's."),
    **dict.fromkeys(["method", "alignment", "settings"], _GRID),
}

Query = TypeVar("Query", bound=Callable[..., Any])


def with_parameters(query: Query) -> Query:
    """Describe a method's parameters in its docstring, above what it returns."""
    lines = ["Parameters", "----------"]
    for name, parameter in list(inspect.signature(query).parameters.items())[1:]:
        (kind, meaning), stars = _PARAMETERS[name], "**" * (parameter.kind is parameter.VAR_KEYWORD)
        lines += [f"{stars}{name} : {kind}optional", f"    {meaning}"]
    section = "\n".join([*lines, "", "Returns\n"])
    query.__doc__ = (inspect.getdoc(query) or "").replace("Returns\n", section, 1)
    return query
