"""Each link's slope within each group of subjects."""

from dataclasses import replace

import numpy as np

from metalica_grid.core.arrays import Arrays, Floats, Ints
from metalica_grid.methods.links.design import Design
from metalica_grid.methods.links.inference import slopes

FIGURES = ("slope", "error", "model_error", "n_effective", "units", "unit")


def slopes_by_group(design: Design, ends: Floats, group: Ints, groups: int) -> Arrays:
    """Give `[link, group]` arrays from the residuals of links' ends, within subjects alone.

    Groups are made of subjects, so a subject is the unit here even where stretches are elsewhere.
    """
    found = {name: np.full((ends.shape[1], groups), np.nan) for name in FIGURES}
    subject = np.repeat(np.arange(len(design.subjects)), design.subject_sizes)
    for one in np.intersect1d(group[design.visits], range(groups)):
        rows = np.flatnonzero(group[design.visits] == one)
        members, starts = np.unique(subject[rows], return_index=True)
        own = replace(
            design,
            visits=design.visits[rows],
            starts=starts,
            first_units=np.arange(len(members)),
            subjects=design.subjects[members],
        )
        fits = slopes(own, *np.pad(ends[..., rows], [(0, 0), (0, 0), (0, len(members))]))
        for name in FIGURES:
            found[name][:, one] = fits[name]
    return {f"group_{name}": values for name, values in found.items()}
