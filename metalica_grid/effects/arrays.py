"""The arrays that events and differences store."""

from metalica_grid.core.schema import Array
from metalica_grid.stats.estimates import estimate_arrays

_EVENT = ("event", "target")
EVENT_ARRAYS = {
    **estimate_arrays(_EVENT, "the target's change in the windows, beyond its own course"),
    "q": Array(_EVENT, "the false discovery rate of the claim that the event moves the target"),
    "subjects": Array(_EVENT, "subjects with visits both before and in a window", 0),
}
_PAIR, _GROUP = ("link", "groups"), ("link", "group")
DIFFERENCE_ARRAYS = {
    "source": Array(("link",), "the link's source", ""),
    "target": Array(("link",), "the link's target", ""),
    "lag": Array(("link",), "the link's lag", -1),
    **estimate_arrays(_PAIR, "the first group's direct slope, less the second's", "difference"),
    "q": Array(_PAIR, "the false discovery rate of the claim that the link differs"),
    "effect": Array(_GROUP, "the direct slope within the group's subjects"),
    "effect_low": Array(_GROUP, "the lower end of its 95% interval"),
    "effect_high": Array(_GROUP, "the upper end of its 95% interval"),
}
