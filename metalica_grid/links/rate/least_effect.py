"""Effects that are too small to count as direct. All sizes here are partial correlations.

No control is perfect, so a large cohort finds that hardly any effect is exactly 0.
"""

import numpy as np
from scipy.optimize import brentq
from scipy.special import ndtri

from metalica_grid.core.arrays import Arrays, Floats, Ints

_SMALLEST = 0.07  # about what a noisy control lets through, or feedback between two visits
_NEVER_A_LEAK = 0.2  # where most links are real, they would be taken for leaks
_LEAKS = 5  # typical ones, which a direct effect must exceed, since their tail is heavy
_LEFT_BY_FACTORS = 0.3  # the share of the correlation that hidden factors make which may remain
_ERROR_OF_A_MEDIAN = 1.17  # of the size of one normal deviate, relative to its value


def smallest_effects(links: Arrays, rules: list[Ints]) -> Floats:
    """Give what each link must exceed, from its `size` and `error`."""
    leak = np.zeros(len(links["size"]))
    for own in rules:
        # Parents may be most of a small rule, and features of noise have nothing to leak.
        rest = own[(links["chosen"][own] == 0) & np.isfinite(links["p"][own])]
        if len(rest := rest[lasting] if (lasting := links["persistent"][rest]).any() else rest):
            leak[own] = _LEAKS * leak_size(links["size"][rest], links["error"][rest])
    leak = np.hypot(leak, _LEFT_BY_FACTORS * links["by_factors"])
    return np.asarray(np.hypot(leak, _SMALLEST).clip(max=_NEVER_A_LEAK) + links["by_reference"])


def leak_size(correlation: Floats, error: Floats) -> float:
    """Estimate the spread that most links have beyond their error, as in Efron's (2004) null.

    Their median must be one standard error too large, so that a few links show little.
    """
    usual = ndtri(0.75) * (1 + _ERROR_OF_A_MEDIAN / np.sqrt(len(error)))

    def excess(spread: float) -> float:
        return float(np.median(np.abs(correlation) / np.hypot(error, spread)) - usual)

    # Each link is usual at one spread, and the answer lies between the middle two of those.
    middles = [(len(error) - 1) // 2, len(error) // 2]
    low, high = np.partition((correlation / usual) ** 2 - error**2, middles)[middles].clip(0) ** 0.5
    is_between = high - low > 1e-6 * high and excess(low) > 0 > excess(high)
    return float(brentq(excess, low, high) if is_between else low)
