"""tigramite as a back end: its own tests, and its orientation of links allowed both ways."""

import warnings
from importlib import import_module
from typing import Any

import numpy as np
from tigramite.data_processing import DataFrame
from tigramite.pcmci import PCMCI

from metalica_grid.arrays import Bools, Floats
from metalica_grid.learners.pcmci.shuffles import budget
from metalica_grid.learners.pcmci.tester import Tester, ask
from metalica_grid.learners.protocol import Panel


class CompiledTest:
    """Answers tigramite's questions with one of our testers."""

    measure = "compiled"
    significance = "analytic"
    confidence = None

    def __init__(self, tester: Tester) -> None:
        self._tester = tester

    def __deepcopy__(self, memo: Any) -> "CompiledTest":
        return self  # tigramite copies its test, and the tester's memory is meant to be shared

    def set_dataframe(self, _: Any) -> None:
        """The tester already has the data."""

    def run_test(self, X: Any, Y: Any, Z: Any, **_: Any) -> tuple[float, float, bool]:
        variables = len(self._tester.varies) // 3
        x, y, *z = (int(variable - lag * variables) for variable, lag in [*X, *Y, *Z])
        statistic, p = ask(self._tester, x, y, np.array(z, dtype=np.int64))
        return statistic, p, p <= self._tester.alpha


def named_test(module: str, name: str, *, alpha: float, rows: int, seed: int) -> Any:
    """Make one of tigramite's tests, with enough shuffles or null draws to reach alpha."""
    test = getattr(import_module(f"tigramite.independence_tests.{module}"), name)
    # Its own estimate of the block length fails under NumPy 2.4.
    block = max(1, min(round(rows ** (1 / 3)), rows // 10))
    return test(seed=seed, sig_samples=budget(alpha)[0], sig_blocklength=block)


def learn_graph(
    panel: Panel, allowed: Bools, test: Any, *, plus: bool, alpha: float, most_conditions: int
) -> tuple[Any, Floats]:
    """Return tigramite's marks and statistics, as `[lag, source, target]`."""
    runs = np.split(panel.values, np.flatnonzero(~panel.follows)[1:])
    data = {number: run for number, run in enumerate(runs) if len(run) > 2}
    types = {number: np.zeros(run.shape, dtype=int) for number, run in data.items()}
    options = {"link_assumptions": _assumptions(allowed), "max_conds_dim": most_conditions}
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        needs_types = test.measure in ("regression_ci", "cmi_knn_mixed")
        frame = DataFrame(data, data_type=types if needs_types else None, analysis_mode="multiple")
        search = PCMCI(frame, test)
        if plus:
            found = search.run_pcmciplus(tau_max=1, pc_alpha=alpha, **options)
        else:
            found = search.run_pcmci(tau_max=1, pc_alpha=alpha, alpha_level=alpha, **options)
    return np.moveaxis(found["graph"], 2, 0), np.moveaxis(found["val_matrix"], 2, 0)


def _assumptions(allowed: Bools) -> dict[int, dict[tuple[int, int], str]]:
    assumptions: dict[int, dict[tuple[int, int], str]] = {t: {} for t in range(allowed.shape[2])}
    for lag, source, target in np.argwhere(allowed).tolist():
        both_ways = lag == 0 and allowed[0, target, source]
        assumptions[target][source, -lag] = "o?o" if both_ways else "-?>"
    return assumptions
