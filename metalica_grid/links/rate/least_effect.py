"""Effects that are too small to count as direct. All sizes here are partial correlations.

No control is perfect, so a large cohort finds that hardly any effect is exactly 0.
"""

import numpy as np
from scipy.optimize import brentq
from scipy.sparse import csr_array
from scipy.special import ndtri

from metalica_grid.core.arrays import Arrays, Floats, Ints

_SMALLEST, _NEVER_A_LEAK = 0.05, 0.2
_LEAKS = 5  # typical ones, which a direct effect must exceed, since their tail is heavy
_LOUDEST_ECHO = 0.12
_LEFT_BY_FACTORS = 0.2  # the share of the correlation that hidden factors make which may remain
_REFERENCES = 2  # times the correlation that a shared reference makes within a layer
_ERROR_OF_A_MEDIAN = 1.17  # of the size of one normal deviate, relative to its value


def smallest_effects(links: Arrays, families: list[Ints], layers: int) -> Floats:
    """Give what each link must exceed, from its `size`, `error` and chance to be `real`."""
    leak = np.zeros(len(links["size"]))
    for own in families:
        if len(rest := own[links["chosen"][own] == 0]):  # parents may be most of a small family
            leak[own] = _LEAKS * leak_size(links["size"][rest], links["error"][rest])
    least = np.hypot(np.hypot(leak, _SMALLEST), _LEFT_BY_FACTORS * links["by_factors"])
    least = np.maximum(least.clip(max=_NEVER_A_LEAK), _REFERENCES * links["by_reference"])
    return least + _loop_chance(links, links["real"], layers) * (_LOUDEST_ECHO - least).clip(0)


def leak_size(correlation: Floats, error: Floats) -> float:
    """Estimate the spread that most links have beyond their error, as in Efron's (2004) null.

    Their median must be one standard error too large, so that a few links show little.
    """
    usual = ndtri(0.75) * (1 + _ERROR_OF_A_MEDIAN / np.sqrt(len(error)))

    def excess(spread: float) -> float:
        return float(np.median(np.abs(correlation) / np.hypot(error, spread)) - usual)

    widest = 2 * np.abs(correlation).max()
    return float(brentq(excess, 0, widest)) if excess(0) > 0 else 0.0


def _loop_chance(links: Arrays, real: Floats, layers: int) -> Floats:
    """The chance that each same-time link's target acts on its source, by a path that ends lagged.

    Such a path also acts between two visits, and so echoes as a faint link the other way.
    """
    shape, likely = [max(links["source"].max(), links["target"].max()) + 1] * 2, real > 0.5
    at_once, lagged = (
        csr_array((real[own], (links["source"][own], links["target"][own])), shape)
        for own in (likely & (links["lag"] == lag) for lag in (0, 1))
    )
    back = lagged
    for _ in range(layers - 2):
        back = (lagged + at_once @ back).minimum(1)
    return np.where(links["lag"] == 0, back[links["target"], links["source"]], 0)
