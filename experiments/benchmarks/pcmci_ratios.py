"""PCMCI+ against tigramite, on one subject."""

from collections.abc import Iterator
from itertools import zip_longest
from typing import Any

import numba
import numpy as np
from measure import Ratio, once, print_table, seconds, warm
from tigramite.independence_tests.cmiknn import CMIknn
from tigramite.independence_tests.gpdc import GPDC
from tigramite.independence_tests.parcorr import ParCorr

from metalica_grid.core.arrays import Bools, Floats
from metalica_grid.data.panel import Panel
from metalica_grid.networks.learners.pcmci import gpdc, shuffles
from metalica_grid.networks.learners.pcmci.learner import Pcmci, PcmciSettings
from metalica_grid.networks.learners.pcmci.tester import ask, foresee, testers
from metalica_grid.networks.learners.pcmci.through_tigramite import (
    CompiledTest,
    columns_of,
    learn_graph,
)
from metalica_grid.networks.learners.protocol import Edges

ALPHAS = (0.0001, 0.001, 0.01, 0.1)
SEARCH: dict[str, Any] = {"plus": True, "most_conditions": PcmciSettings().max_conditions}
NEVER_STOPS_EARLY = 1 - 1e-9  # an alpha that tolerates every exceedance but the last


def learn(panel: Panel, allowed: Bools, test: str, alphas: tuple[float, ...]) -> list[Edges]:
    settings = [PcmciSettings(alpha=alpha, ci_test=test) for alpha in alphas]
    return next(Pcmci().learn(panel, allowed, settings, [0], seed=1))


def parcorr_ratio(panel: Panel, allowed: Bools) -> Ratio:
    ours, networks = warm(lambda: learn(panel, allowed, "parcorr", ALPHAS))
    theirs, graphs = once(
        lambda: [learn_graph(panel, allowed, ParCorr(), alpha=a, **SEARCH)[0] for a in ALPHAS]
    )
    differing = sum(
        len(np.setxor1d(edges.position, np.flatnonzero(graph == "-->")))
        for edges, graph in zip(networks, graphs, strict=True)
    )
    links = sum(len(edges.position) for edges in networks)
    agreement = f"{differing} of {links} links differ"
    return Ratio(
        "PCMCI+, ParCorr, four alphas", "tigramite", theirs, ours, 200, agreement, not differing
    )


class Recorder(CompiledTest):
    """Notes the columns of each distinct test that a search asks for."""

    def __init__(self, tester: Any) -> None:
        super().__init__(tester)
        self.asked: set[tuple[int, ...]] = set()
        self.varies = tester.varies

    def run_test(self, X: Any, Y: Any, Z: Any, **_: Any) -> tuple[float, float, bool]:
        x, y, *z = columns_of([*X, *Y, *Z], len(self.varies) // 3)
        if self.varies[x] and self.varies[y]:
            self.asked.add((max(x, y), min(x, y), *sorted({c for c in z if self.varies[c]})))
        return super().run_test(X, Y, Z)


def sample_tests(panel: Panel, allowed: Bools, name: str, size: int) -> tuple[list[list[int]], int]:
    """Draw from the tests that the search makes at the four alphas. Also count them all."""
    asked: set[tuple[int, ...]] = set()
    for tester in testers(name, panel.table(panel.windows(2), 2), ALPHAS, 1, 0):
        recorder = Recorder(tester)
        learn_graph(panel, allowed, recorder, alpha=tester.alpha, **SEARCH)
        asked |= recorder.asked
    ordered = sorted(asked)
    drawn = np.random.default_rng(1).choice(len(ordered), size, replace=False)
    return [list(ordered[one]) for one in drawn], len(ordered)


@numba.njit
def _asked(tester: Any, tests: Any, sizes: Any) -> Floats:
    """Ask as a round of the search does: from compiled code, with its tests foreseen."""
    found = np.empty(len(tests))
    for asking, at in np.ndindex(2, len(tests)):
        x, y, z = tests[at, 0], tests[at, 1], tests[at, 2 : sizes[at]].copy()
        if asking:
            found[at] = ask(tester, x, y, z)[0]
        else:
            foresee(tester, x, y, z)
    return found


def our_statistics(name: str, table: Floats, tests: list[list[int]], alpha: float) -> Floats:
    (tester,) = testers(name, table, [alpha], 1, 0)
    padded = np.array([*zip_longest(*tests, fillvalue=0)]).T.copy()
    return _asked(tester, padded, np.array([*map(len, tests)]))


def their_statistics(test: Any, table: Floats, tests: list[list[int]]) -> Floats:
    def parts(x: int, y: int, *z: int) -> Iterator[Any]:
        yield from (table[:, [x]], table[:, [y]], table[:, z] if z else None)

    return np.array([test.run_test_raw(*parts(*columns))[0] for columns in tests])


def cmiknn_ratio(panel: Panel, allowed: Bools) -> Ratio:
    tests, among = sample_tests(panel, allowed, "cmiknn", 60)
    # Both sides break ties at random, so both get the same ranks with the ties already broken.
    (ranked,) = testers("cmiknn", panel.table(panel.windows(2), 2), [0.1], 1, 0)
    table = ranked.test.ranks.T.astype(float)
    peer = CMIknn(workers=1, sig_samples=shuffles.FEWEST_SHUFFLES, sig_blocklength=3)
    their_statistics(peer, table, [max(tests, key=len)])  # it compiles too
    ours, found = warm(lambda: our_statistics("cmiknn", table, tests, NEVER_STOPS_EARLY))
    theirs, expected = once(lambda: their_statistics(peer, table, tests))
    gap = np.abs(found - expected).max()
    work = f"PCMCI+, CMIknn, 500 shuffles each: {len(tests)} of its {among:,} tests"
    return Ratio(work, "tigramite", theirs, ours, 300, f"statistics within {gap:.0e}", gap < 1e-10)


def gpdc_ratio(panel: Panel, allowed: Bools) -> Ratio:
    tests, among = sample_tests(panel, allowed, "gpdc", 1500)
    table, peer = panel.table(panel.windows(2), 2), GPDC()
    their_statistics(peer, table, tests[:5])  # it compiles, and simulates its null
    ours, found = warm(lambda: our_statistics("gpdc", table, tests, 0.01), repeats=3)
    theirs, expected = once(lambda: their_statistics(peer, table, tests))
    close = np.mean(np.abs(found - expected) < 0.01)
    work = f"PCMCI+, GPDC: {len(tests):,} of its {among:,} tests"
    return Ratio(work, "tigramite", theirs, ours, 100, f"{close:.1%} within 0.01", close >= 0.95)


def print_cost_of_small_alphas(panel: Panel, allowed: Bools) -> None:
    def cost(test: str, alphas: tuple[float, ...]) -> str:
        learn(panel, allowed, test, ALPHAS[-1:])  # compiles
        gpdc.sorted_null.cache_clear()
        return seconds(once(lambda: learn(panel, allowed, test, alphas))[0])

    print_table(
        "The whole search on one subject, as smaller alphas join",
        ["Alphas", "Most shuffles", "CMIknn", "GPDC"],
        (
            [f"0.1 to {alphas[0]:g}", f"{shuffles.budget(alphas[0])[0]:,}"]
            + [cost(test, alphas) for test in ("cmiknn", "gpdc")]
            for alphas in (ALPHAS[2:], ALPHAS[1:], ALPHAS)
        ),
    )
