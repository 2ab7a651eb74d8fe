"""How well an experiment's network predicts subjects that it was not learned from."""

from typing import Any

import numpy as np

from metalica_grid.core.arrays import Bools, Floats, Ints
from metalica_grid.core.errors import InputError
from metalica_grid.core.settings import Settings
from metalica_grid.data.panel import Panel
from metalica_grid.networks.learners.protocol import Learner, is_directed
from metalica_grid.question.tasks import Answer


def network_skill(
    learner: Learner[Any],
    settings: Settings,
    panel: Panel,
    allowed: Bools,
    *,
    fold: Ints,
    min_support: float,
    seed: int,
) -> Answer:
    """Learn the network again without each `fold` of the subjects, and predict those.

    Each variable is regressed on its parents and its own past. The skill is the share of the
    squared error of its own past alone that this removes, averaged over the variables.
    """
    variables, ends = allowed.shape[1], panel.windows(1)
    table = np.column_stack([panel.table(ends, 1), np.ones(len(ends))])
    errors, once = np.zeros((2, variables)), settings.model_copy(update={"bootstraps": 0})
    for one in np.unique(fold):
        try:
            support = _support(learner, once, _without(panel, fold == one), allowed, seed)
        except InputError:  # too few visits are left for this learner
            return {"skill": np.array(np.nan)}
        held = fold[panel.subject[ends]] == one
        for target, parents in enumerate(min_support <= support.reshape(-1, variables).T):
            for error, given in zip(errors, (parents, np.zeros_like(parents)), strict=True):
                columns = table[
                    :, np.union1d(np.flatnonzero(given), [variables + target, 2 * variables])
                ]
                slopes = np.linalg.lstsq(columns[~held], table[~held, target])[0]
                error[target] += ((table[held, target] - columns[held] @ slopes) ** 2).sum()
    varying = errors[1] > 1e-12 * np.vecdot(table.T, table.T)[:variables]
    return {
        "skill": np.mean(1 - errors[0, varying] / errors[1, varying])
        if varying.any()
        else np.array(np.nan)
    }


def _without(panel: Panel, subjects: Bools) -> Panel:
    rows = ~subjects[panel.subject]
    subject, stretch = (
        np.unique(own[rows], return_inverse=True)[1] for own in (panel.subject, panel.stretch)
    )
    return Panel(panel.values[rows], subject, panel.follows[rows], stretch)


def _support(
    learner: Learner[Any], settings: Settings, panel: Panel, allowed: Bools, seed: int
) -> Floats:
    replicates = [one for block in learner.blocks(panel, settings) for one in block]
    found = np.zeros(allowed.size)
    for (edges,) in learner.learn(panel, allowed, [settings], replicates, seed):
        found[
            edges.position
            if edges.mark is None
            else edges.position[is_directed(learner)[edges.mark]]
        ] += 1
    return found / len(replicates)
