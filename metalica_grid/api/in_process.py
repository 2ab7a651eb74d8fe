"""Testing a study in this process."""

from collections.abc import Mapping
from typing import Any

import xarray as xr

from metalica_grid.engine.planning.in_process import in_process
from metalica_grid.engine.planning.plan import plan_for
from metalica_grid.engine.saving.stores import evidence_of, series_of
from metalica_grid.io.files import UserPath
from metalica_grid.io.folder.finished import Stores
from metalica_grid.io.stores.cube import root_facts
from metalica_grid.registry import QUESTIONS
from metalica_grid.results.results import Results
from metalica_grid.study.load import as_study
from metalica_grid.study.model import Study


def test(study: Study | UserPath | Mapping[str, Any]) -> Results:
    """Test a study's effects, links and chains in this process, with no folder and no cluster.

    The tables equal those of `run`. No networks are learned, so there are no unrollings, and the
    chains have no scores. Nothing is printed or written. Bad input raises InputError.

    Parameters
    ----------
    study : Study, path or dict
        The study, its file, or a dictionary of its sections, in which files may be DataFrames.

    Examples
    --------
    >>> len(mg.test(mg.simulate().study()).chains(max_q=0.1))
    4
    """
    plan = plan_for(as_study(study), [one for one in QUESTIONS if one.name != "networks"])
    facts = root_facts({"min_support": plan.study.min_support, "letters": dict(plan.letters)})
    evidence = evidence_of(plan, in_process(plan), {})
    return Results(None, Stores(xr.DataTree(xr.Dataset(attrs=facts)), series_of(plan), evidence))


test.__test__ = False  # type: ignore[attr-defined]  # or pytest would collect it where it is imported
