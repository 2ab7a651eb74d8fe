"""tigramite as a back end: its own tests, and its orientation of links allowed both ways."""

import warnings
from importlib import import_module
from typing import Any

import numpy as np
from tigramite.data_processing import DataFrame
from tigramite.pcmci import PCMCI

from metalica_grid.core.arrays import Bools, Floats
from metalica_grid.data.panel import Panel
from metalica_grid.networks.learners.pcmci.shuffles import budget
from metalica_grid.networks.learners.pcmci.tester import Tester, ask, standardise

Node = tuple[int, int]  # tigramite's (variable, -lag)


class _Test:
    """What tigramite's searches ask of a test."""

    measure = "metalica-grid"
    significance = "analytic"
    confidence = None

    def __deepcopy__(self, memo: Any) -> "_Test":
        return self  # tigramite copies its test, and what ours remember is meant to be shared

    def set_dataframe(self, frame: Any) -> None:
        pass

    def get_confidence(self, *nodes: Any, **options: Any) -> None:
        """PCMCI asks every test for an interval, even one that has no `confidence`."""


def columns_of(nodes: list[Node], variables: int) -> list[int]:
    return [int(variable - lag * variables) for variable, lag in nodes]


class CompiledTest(_Test):
    """Answers tigramite's questions with one of our testers."""

    def __init__(self, tester: Tester) -> None:
        self.tester = tester

    def run_test(self, X: Any, Y: Any, Z: Any, **_: Any) -> tuple[float, float, bool]:
        x, y, *z = columns_of([*X, *Y, *Z], len(self.tester.varies) // 3)
        statistic, p = ask(self.tester, x, y, np.array(z, dtype=np.int64))
        return statistic, p, p <= self.tester.alpha


class NamedTest(_Test):
    """One of tigramite's tests, kept from the degenerate questions that crash some of them."""

    def __init__(self, module: str, name: str, table: Floats, *, alpha: float, seed: int) -> None:
        test = getattr(import_module(f"tigramite.independence_tests.{module}"), name)
        # Its own estimate of the block length fails under NumPy 2.4.
        block = max(1, min(round(len(table) ** (1 / 3)), len(table) // 10))
        self._test = test(seed=seed, sig_samples=budget(alpha)[0], sig_blocklength=block)
        self._columns = standardise(table)
        self.measure = self._test.measure

    def set_dataframe(self, frame: Any) -> None:
        self._test.set_dataframe(frame)

    def run_test(self, X: Any, Y: Any, Z: Any, **options: Any) -> Any:
        nodes = [*Z, *X, *Y]
        columns = self._columns[columns_of(nodes, len(self._columns) // 3)]
        # A condition that the earlier ones determine says nothing more, and is left out.
        kept: list[int] = []
        for condition in range(len(Z)):
            if _adds_to(columns[kept], columns[condition]):
                kept.append(condition)
        if not all(_adds_to(columns[kept], end) for end in columns[-2:]):
            return 0.0, 1.0, False
        return self._test.run_test(X, Y, [nodes[condition] for condition in kept], **options)


def _adds_to(basis: Floats, column: Floats) -> bool:
    left = column - basis.T @ np.linalg.lstsq(basis.T, column)[0]
    return bool(np.mean(left**2) > 1e-20)


def learn_graph(
    panel: Panel, allowed: Bools, test: Any, *, plus: bool, alpha: float, most_conditions: int
) -> tuple[Any, Floats]:
    """Return tigramite's marks and statistics, as `[lag, source, target]`."""
    # ParCorrWLS weighs its first rows by 1 and the rest by their size, and so needs a unit scale.
    values = standardise(panel.values).T if test.measure == "par_corr_wls" else panel.values
    runs = np.split(values, np.flatnonzero(~panel.follows)[1:])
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
