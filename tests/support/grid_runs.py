"""A small grid and its cohort, for whole runs."""

from simple_series import SimulatedSeries, simulate_series

import metalica_grid as mg
from metalica_grid.io.folder.layout import Folder

GRID = """
[grid]
omics = ["T", "TM"]
[methods.dbn]
max_parents = [2, 3]
bootstraps = 60
[methods.pcmci]
alpha = [0.01, 0.1]
"""


def edited(change, **size):
    cohort = simulate_series(**{"subjects": 6, "visits": 16, "per_layer": 4} | size)
    return SimulatedSeries(change(cohort.table), cohort.truth)


def network_blocks(study, out):
    """Task files that every run needs. It does not need an earlier step of a finished answer."""
    work = mg.plan(study).work["networks"]
    return sorted(Folder(out).tasks / f"{name}.npz" for one in work for name in one.blocks)
