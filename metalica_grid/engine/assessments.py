"""Which subsets and cohorts get link tests, and on which variables."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from metalica_grid.core.arrays import Bools, Ints, Names
from metalica_grid.data.facts import Knowledge
from metalica_grid.data.layers import OUTCOME, is_learned, layers_in, richest
from metalica_grid.data.series import Series
from metalica_grid.engine.task_files import digest
from metalica_grid.engine.tasks import Problem, View
from metalica_grid.engine.testing import Assessment, assessment_tasks
from metalica_grid.study import Study

# Past this, a subset that a richer one contains is tested only where the networks need it.
MOST_LINKS_OF_A_POORER_SUBSET = 2_000_000


def assessments(
    study: Study,
    series: Mapping[str, Series],
    letters: Mapping[str, str],
    omics: Sequence[str],
    swaps: range,
    smoothed: bool,
    knowledge: Knowledge,
    networked: Ints,
) -> Iterator[Assessment]:
    """Test every subset's links, and the richest ones' chains and swapped cohorts too."""
    alignment = "unaligned" if "unaligned" in series else "aligned"
    # Warped time is a fit, and no ground for a test. A curve's past is drawn from its future.
    lags = [] if alignment == "aligned" else [0] if smoothed else [0, 1]
    whole, view = series[alignment], View(alignment, complete=False)
    designed = len(whole.learned) < len(whole.layer) or bool(whole.groups)
    for subset in omics:
        layers, is_richest = layers_in(subset, letters), subset in richest(omics)
        chains = is_richest and (len(subset) > 1 or designed)
        shared: dict[tuple[str, ...], tuple[Series, Problem]] = {}  # since masks can be large
        for swap in [0, *swaps] if is_richest and len(subset) > 1 else [0]:
            # A swap leaves events and outcomes with the taxa, and so is no control for them.
            extra = [one for one in whole.layers if is_richest and not swap and not is_learned(one)]
            variables = np.flatnonzero(np.isin(whole.layer, [*layers, *extra]))
            kept, key = None, tuple(extra)
            if (
                not is_richest
                and count_links(study, whole.layer[variables]) > MOST_LINKS_OF_A_POORER_SUBSET
            ):
                variables = np.intersect1d(every := variables, networked)
                sizes = [Counter(whole.layer[one]) for one in (variables, every)]
                shares = np.array([sizes[0][one] / sizes[1][one] for one in whole.layer[variables]])
                kept = shares if len(variables) < len(every) else None
            if key not in shared:
                own = whole.take(variables)
                allowed = _tested_mask(study, own)
                shared[key] = (
                    own,
                    Problem(view, variables, allowed, digest(*own.contents(), allowed)),
                )
            own, problem = shared[key]
            tasks = assessment_tasks(
                own,
                problem,
                layers[1:],
                swap=swap,
                seed=study.seed,
                lags=lags,
                chains=chains,
                knowledge=knowledge,
                kept=kept,
            )
            yield Assessment(subset, swap, tasks, kept is not None)


def count_links(study: Study, layer_of: Names) -> int:
    """Count the links that the tests of these variables would have, to outcomes aside."""
    sizes = Counter(layer_of)
    rules = {rule for one in study.tested.values() for rule in one.rules_on(sizes)}
    return sum(sizes[source] * (sizes[target] - (source == target)) for source, target, _ in rules)


def _tested_mask(study: Study, series: Series) -> Bools:
    """Allow what any tested constraint does, and every feature to act on every outcome."""
    allowed = np.any([one.mask(list(series.layer)) for one in study.tested.values()], axis=0)
    outcomes = [layer.startswith(OUTCOME) for layer in series.layer]
    return np.asarray(allowed | np.outer(np.isin(series.layer, series.omic_layers), outcomes))
