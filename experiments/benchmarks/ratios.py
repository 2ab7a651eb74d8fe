"""Our kernels beside the tools that they replace, on the unaligned Crohn's series."""

import contextlib
import io
import tempfile
import warnings
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import oracles
import pcmci_ratios
from associations import association_ratio
from causallearn.search.ConstraintBased.FCI import fci
from cohorts import dense
from inputs import present
from measure import EXPERIMENTS, Ratio, once, print_table, seconds, warm

import metalica_grid as mg
from metalica_grid.core.arrays import Bools
from metalica_grid.data.layers import CLINICAL, layers_in
from metalica_grid.data.panel import Panel, View
from metalica_grid.data.paths import DECONFOUNDING, UNROLLING
from metalica_grid.networks.learners.bootstrap import WHOLE_COHORT, LaggedPairs, draw_subjects
from metalica_grid.networks.learners.dbn import Dbn, DbnSettings
from metalica_grid.networks.learners.tsgfci.learner import TsGfci, TsGfciSettings
from metalica_grid.networks.unrolling.findings import findings_of
from metalica_grid.networks.unrolling.settings import settings_of


def problem(plan: mg.Plan, subset: str, *, week: bool = True) -> tuple[Panel, Bools]:
    layer_of = plan.whole.layer[plan.panels.variables]
    layers = [one for one in layers_in(subset, plan.letters) if week or one != CLINICAL]
    variables = np.flatnonzero(np.isin(layer_of, layers))
    mask = plan.study.constraints["skeleton"].mask(list(layer_of[variables]))
    return plan.panels[View("unaligned")].take(variables), mask


def dbn_ratio(panel: Panel, allowed: Bools) -> Ratio:
    variables, settings, replicates = panel.values.shape[1], DbnSettings(), range(100)
    ends = panel.windows(1)

    def by_least_squares(replicate: int) -> np.ndarray:
        counts = draw_subjects(panel.subjects, replicate, 1)
        rows = np.repeat(ends, counts[panel.subject[ends]])
        present, past = panel.values[rows], panel.values[rows - 1]
        return oracles.dbn_by_least_squares(present, past, allowed, settings.max_parents)

    ours, networks = warm(lambda: list(Dbn().learn(panel, allowed, [settings], replicates, 1)), 15)
    theirs, expected = once(lambda: np.array([by_least_squares(one) for one in replicates]))
    found = np.array([dense(edges, variables) for (edges,) in networks])
    differing = (~np.isclose(found, expected, rtol=1e-6, atol=0, equal_nan=True)).sum()
    agreement = f"{differing} of {np.isfinite(expected).sum():,} edges differ"
    peer = "a NumPy fit per candidate"
    return Ratio("DBN, 100 bootstraps", peer, theirs, ours, 1000, agreement, not differing)


def tsgfci_ratio(panel: Panel, allowed: Bools) -> Ratio:
    settings, table = TsGfciSettings(alpha=0.01), LaggedPairs(panel).table
    ours, _ = warm(lambda: next(TsGfci().learn(panel, allowed, [settings], [WHOLE_COHORT], 1)))
    with contextlib.redirect_stdout(io.StringIO()):
        theirs, _ = once(lambda: fci(table, "fisherz", settings.alpha, show_progress=False))
    peer = "causal-learn's FCI"
    return Ratio("tsGFCI, one replicate on T", peer, theirs, ours, 50, "another algorithm")


def findings_ratio(study: mg.Study) -> Ratio:
    """Both sides start from the DBN's 112 experiments in memory, and end with scored findings."""
    with tempfile.TemporaryDirectory() as out:
        only_dbn = replace(study, methods={"dbn": study.methods["dbn"]})
        results = mg.run(only_dbn, out, quiet=True)
        cube, axes, threshold = results.cube.load(), results.grid, study.min_support

    def by_arrays() -> list[list[dict]]:
        networks = [setting.networks(threshold) for setting in settings_of(cube, {})]
        return [[findings_of(k, axes, one) for one in networks] for k in (UNROLLING, DECONFOUNDING)]

    operations = (oracles.unrollings, oracles.deconfoundings)
    ours, found = warm(by_arrays)
    theirs, expected = once(lambda: oracles.findings_of_cube(cube, operations, threshold))
    labelled = [
        [
            {
                (axes.subsets[base], axes.subsets[richer], tuple(nodes)): score
                for (base, richer, _), findings in setting.items()
                for nodes, score in zip(axes.names[findings.nodes], findings.score, strict=True)
            }
            for setting in kind
        ]
        for kind in found
    ]
    same = labelled == [list(kind.values()) for kind in expected]
    count = sum(len(setting) for kind in labelled for setting in kind)
    agreement = f"{count:,} findings and scores {'are identical' if same else 'DIFFER'}"
    return Ratio("Both analyses of the DBN's cube", "networkx", theirs, ours, 50, agreement, same)


def main(data: Path) -> bool:
    warnings.simplefilter("ignore")
    study = mg.load_study(EXPERIMENTS / "paper.toml", data)
    plan = mg.plan(study)
    # Given its own past, nothing is left of the week. tigramite then correlates rounding errors,
    # and causal-learn raises an error, so those comparisons leave the week out.
    tgm, allowed = problem(plan, "TGM", week=False)
    rows = tgm.subject == 0
    subject = Panel(tgm.values[rows], tgm.subject[rows], tgm.follows[rows], tgm.subject[rows])

    def ratios() -> Iterator[Ratio]:
        yield pcmci_ratios.parcorr_ratio(subject, allowed)
        yield pcmci_ratios.cmiknn_ratio(subject, allowed)
        yield pcmci_ratios.gpdc_ratio(subject, allowed)
        yield dbn_ratio(*problem(plan, "TGM"))
        yield tsgfci_ratio(*problem(plan, "T", week=False))
        yield findings_ratio(study)
        if present(data, "bench/ihmp_dna/genes.tsv.gz"):
            yield association_ratio(data)

    agreed = []

    def row(ratio: Ratio) -> list[str]:
        agreed.append(ratio.agreed)
        times = [seconds(ratio.theirs), seconds(ratio.ours), f"{ratio.theirs / ratio.ours:,.0f}×"]
        return [ratio.work, ratio.peer, *times, f"{ratio.goal:,}×", ratio.agreement]

    header = ["Work", "Peer", "Peer's time", "Ours", "Ratio", "Goal", "Agreement"]
    print_table("CPU time on one thread, compilation excluded", header, map(row, ratios()))
    pcmci_ratios.print_cost_of_small_alphas(subject, allowed)
    return all(agreed)
