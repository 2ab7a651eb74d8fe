"""PCMCI and PCMCI+ as a learner: one network for each subject, or one for all."""

from collections.abc import Iterator, Sequence
from functools import partial
from importlib.metadata import version
from importlib.util import find_spec
from itertools import count
from math import factorial
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import AfterValidator, Field

from metalica_grid.core.arrays import Bools
from metalica_grid.core.errors import InputError, suggest
from metalica_grid.core.settings import Settings
from metalica_grid.data.panel import Panel
from metalica_grid.networks.learners.bootstrap import Bootstraps, bootstrap_blocks, draw_subjects
from metalica_grid.networks.learners.protocol import Alpha, Edges, Learner

COMPILED_TESTS = ("parcorr", "gpdc", "cmiknn")
TIGRAMITE_TESTS = {  # and the modules that hold them
    "RobustParCorr": "robust_parcorr",
    "ParCorrWLS": "parcorr_wls",
    "ParCorrMult": "parcorr_mult",
    "RegressionCI": "regressionCI",
    "PairwiseMultCI": "pairwise_CI",
    "CMIknnMixed": "cmiknn_mixed",
    "GPDCtorch": "gpdc_torch",
    "Gsquared": "gsquared",
    "CMIsymb": "cmisymb",
}
_RESAMPLING = {"gpdc", "cmiknn", "CMIknnMixed", "GPDCtorch", "CMIsymb"}
_CATEGORICAL = {"Gsquared", "CMIsymb"}
_SMALLEST_RESAMPLED_ALPHA = 1e-6
_FEWEST_ROWS = 5
_WLS_WINDOW = 10  # the rows over which ParCorrWLS estimates each variance
_LONGEST_ROUND = 0.25  # seconds, past which it is worth asking other workers for help
_FEW_TESTS = 128.0  # pieces of fewer would leave the lanes of GPDC's fits empty
_MOST_ROWS = {"gpdc": 2_000, "cmiknn": 10_000}


def _known_test(name: str) -> str:
    known = {test.lower(): test for test in (*COMPILED_TESTS, *TIGRAMITE_TESTS)}
    if name.lower() not in known:
        raise ValueError(f"there is no such test. {suggest(name, known.values())}")
    return known[name.lower()]


class PcmciSettings(Settings):
    alpha: Alpha = 0.01
    ci_test: Annotated[str, AfterValidator(_known_test)] = "parcorr"
    variant: Literal["pcmci+", "pcmci"] = "pcmci+"
    pooled: bool = False
    bootstraps: Bootstraps = 0  # only when pooled
    max_conditions: Annotated[int, Field(ge=0)] = 100


class Pcmci(Learner[PcmciSettings]):
    """A link's weight is the statistic of its least significant test."""

    name = "pcmci"
    title = "PCMCI"
    version = 4
    settings = PcmciSettings
    axes = ("alpha", "ci_test")
    together = ("alpha",)
    marks = ("-->", "o-o", "x-x")

    def blocks(self, panel: Panel, settings: PcmciSettings) -> list[range]:
        _check_test(panel, settings)
        rows, fewest = _rows_by_subject(panel), _fewest_rows(settings)
        longest = rows.sum() if settings.pooled else rows.max()
        if longest < fewest:
            remedy = "Add visits" if settings.pooled else "Set pooled = true to combine subjects"
            raise InputError(
                f"too few visits: {settings.ci_test} at alpha {settings.alpha:g} needs {fewest} "
                f"that each follow two others, and the most here is {longest}. {remedy}."
            )
        if longest > _MOST_ROWS.get(settings.ci_test, np.inf):
            raise InputError(
                f"{settings.ci_test} takes up to {_MOST_ROWS[settings.ci_test]:,} visits at once, "
                f"and here there are {longest:,}. Use parcorr, or one network per subject."
            )
        if settings.pooled:
            return bootstrap_blocks(panel, settings.bootstraps, size=1)
        return [range(subject, subject + 1) for subject in np.flatnonzero(rows >= fewest).tolist()]

    def remarks(self, panel: Panel, settings: PcmciSettings) -> list[str]:
        if settings.pooled:
            once = "one pooled network gives supports of 0 or 1; set bootstraps to grade them"
            return [] if settings.bootstraps else [once]
        remarks = ["bootstraps applies only where pooled = true"] if settings.bootstraps else []
        fewest = _fewest_rows(settings)
        if short := int((_rows_by_subject(panel) < fewest).sum()):
            remarks.append(
                f"{short} of {panel.subjects} subjects are left out of {settings.ci_test}, having "
                f"fewer than {fewest} visits that follow two others"
            )
        return remarks

    def identity(self, settings: PcmciSettings) -> dict[str, Any]:
        return super().identity(settings) | {"tigramite": version("tigramite")}

    def label(self, settings: PcmciSettings) -> str:
        return f"pcmci_{settings.ci_test}"

    def cost(self, panel: Panel, allowed: Bools, settings: Sequence[PcmciSettings]) -> float:
        first, alphas = settings[0], np.array([one.alpha for one in settings])
        rows = _rows_by_subject(panel)
        squared_rows = np.mean((rows.sum() if first.pooled else rows) ** 2)
        # How many links survive their first tests decides more, but only the search can tell.
        tests = allowed.sum() * (1 + 10 * np.sqrt(alphas).sum())
        return float(3e-4 + tests * _test_seconds(first.ci_test, squared_rows))

    def density(self, panel: Panel, allowed: Bools, settings: PcmciSettings) -> float:
        return 0.01 + settings.alpha / 2

    def memory(self, panel: Panel) -> float:
        """Pooled GPDC has three matrices in each lane, and its worker may also take a piece."""
        rows = min(len(panel.windows(2)), _MOST_ROWS["gpdc"])
        return super().memory(panel) + 200.0 * rows**2

    def learn(
        self,
        panel: Panel,
        allowed: Bools,
        settings: Sequence[PcmciSettings],
        replicates: Sequence[int],
        seed: int,
    ) -> Iterator[list[Edges]]:
        compiled = settings[0].ci_test in COMPILED_TESTS
        networks = _compiled_networks if compiled else _named_test_networks
        for replicate in replicates:
            own = _replicate_panel(panel, settings[0], replicate, seed)
            if len(own.windows(2)) < max(map(_fewest_rows, settings)):
                raise InputError("a bootstrap draw has too few visits. Set bootstraps = 0.")
            yield networks(own, allowed, settings, seed, replicate)


def _test_seconds(test: str, squared_rows: float) -> float:
    each = {"parcorr": 4e-7, "gpdc": 4e-8 * squared_rows, "cmiknn": 6e-8 * squared_rows}
    return each.get(test, 1e-2)


def _rows_by_subject(panel: Panel) -> Any:
    return np.bincount(panel.subject[panel.windows(2)], minlength=panel.subjects)


def _fewest_rows(settings: PcmciSettings) -> int:
    if settings.ci_test == "ParCorrWLS":
        return _WLS_WINDOW
    if settings.ci_test not in _RESAMPLING:
        return _FEWEST_ROWS
    # However many shuffles are drawn, few rows have too few orders to reach a small alpha.
    return next(rows for rows in count(_FEWEST_ROWS) if factorial(rows) * settings.alpha >= 20)


def _check_test(panel: Panel, settings: PcmciSettings) -> None:
    if settings.ci_test in _RESAMPLING and settings.alpha < _SMALLEST_RESAMPLED_ALPHA:
        raise InputError(
            f"alpha = {settings.alpha:g} would take {settings.ci_test} over a million shuffles for "
            f"one test. Use {_SMALLEST_RESAMPLED_ALPHA:g} or more."
        )
    if settings.ci_test == "GPDCtorch" and not all(map(find_spec, ("gpytorch", "dcor"))):
        raise InputError(
            "GPDCtorch needs the packages gpytorch and dcor. Install them, or use gpdc."
        )
    if settings.ci_test in _CATEGORICAL and (panel.values % 1).any():
        raise InputError(
            f"{settings.ci_test} takes categories, coded as whole numbers, and these series are "
            "continuous. Use cmiknn."
        )


def _replicate_panel(panel: Panel, settings: PcmciSettings, replicate: int, seed: int) -> Panel:
    if settings.pooled:
        # A subject drawn twice enters once: repeated rows would be each other's neighbours.
        usable = np.flatnonzero(_rows_by_subject(panel))
        subjects = usable[draw_subjects(len(usable), replicate, seed) > 0]
    else:
        subjects = np.array([replicate])
    rows = np.isin(panel.subject, subjects)
    subject = np.searchsorted(subjects, panel.subject[rows])
    return Panel(panel.values[rows], subject, panel.follows[rows], subject)


def _compiled_networks(
    panel: Panel, allowed: Bools, settings: Sequence[PcmciSettings], seed: int, replicate: int
) -> list[Edges]:
    from metalica_grid.networks.learners.pcmci.plus import pcmci_plus
    from metalica_grid.networks.learners.pcmci.search import pcmci
    from metalica_grid.networks.learners.pcmci.tester import one_tester, testers

    first, alphas = settings[0], [one.alpha for one in settings]
    plus, depth = first.variant == "pcmci+", first.max_conditions
    two_way = allowed & allowed.transpose(0, 2, 1)
    two_way[1] = False
    networks, table = {}, panel.table(panel.windows(2), 2)
    most_tests = max(_LONGEST_ROUND / _test_seconds(first.ci_test, len(table) ** 2), _FEW_TESTS)
    for tester in testers(first.ci_test, table, alphas, seed, replicate):
        if plus and two_way.any():
            from metalica_grid.networks.learners.pcmci.through_tigramite import CompiledTest

            own = settings[alphas.index(tester.alpha)]
            networks[tester.alpha] = _tigramite_network(panel, allowed, own, CompiledTest(tester))
            continue
        if plus:
            like_it = partial(one_tester, first.ci_test, table, tester.alpha, seed, replicate)
            links = pcmci_plus(tester, allowed, depth, most_tests, like_it)
        else:
            links = pcmci(tester, allowed, depth)
        position = np.flatnonzero(links.linked & allowed)
        mark = two_way.ravel()[position] * Pcmci.marks.index("o-o")
        networks[tester.alpha] = Edges(position, links.statistic.ravel()[position], mark)
    return [networks[alpha] for alpha in alphas]


def _named_test_networks(
    panel: Panel, allowed: Bools, settings: Sequence[PcmciSettings], seed: int, replicate: int
) -> list[Edges]:
    from metalica_grid.networks.learners.pcmci.through_tigramite import NamedTest

    name, table = settings[0].ci_test, panel.table(panel.windows(2), 2)
    seed = int(np.random.SeedSequence([seed, replicate + 1]).generate_state(1)[0])
    test = partial(NamedTest, TIGRAMITE_TESTS[name], name, table, seed=seed)
    return [_tigramite_network(panel, allowed, one, test(alpha=one.alpha)) for one in settings]


def _tigramite_network(panel: Panel, allowed: Bools, settings: PcmciSettings, test: Any) -> Edges:
    from metalica_grid.networks.learners.pcmci.through_tigramite import learn_graph

    graph, statistic = learn_graph(
        panel,
        allowed,
        test,
        plus=settings.variant == "pcmci+",
        alpha=settings.alpha,
        most_conditions=settings.max_conditions,
    )
    position = np.flatnonzero(np.isin(graph, Pcmci.marks) & allowed)
    mark = np.array([Pcmci.marks.index(one) for one in graph.ravel()[position]], dtype=np.int64)
    return Edges(position, statistic.ravel()[position], mark)
