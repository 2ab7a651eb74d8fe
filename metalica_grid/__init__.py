"""Unroll and de-confound microbe-to-microbe edges in longitudinal multi-omic data."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from metalica_grid.errors import ClusterError, FailedExperimentsWarning, InputError

if TYPE_CHECKING:
    from metalica_grid.evidence.power import power
    from metalica_grid.grid.plan import Plan, plan
    from metalica_grid.grid.run import run
    from metalica_grid.grid.status import Status, status
    from metalica_grid.imported import analyze
    from metalica_grid.results import Results, open_results
    from metalica_grid.simulation import Cohort, simulate
    from metalica_grid.study import Study, load_study
    from metalica_grid.study.init import init

__all__ = [
    "ClusterError",
    "Cohort",
    "FailedExperimentsWarning",
    "InputError",
    "Plan",
    "Results",
    "Status",
    "Study",
    "analyze",
    "init",
    "load_study",
    "open_results",
    "plan",
    "power",
    "run",
    "simulate",
    "status",
]

# These load on first use, so that `--help` does not wait for the numerical stack.
_HOMES = {
    "Plan": "grid.plan",
    "plan": "grid.plan",
    "run": "grid.run",
    "Status": "grid.status",
    "status": "grid.status",
    "power": "evidence.power",
    "analyze": "imported",
    "Results": "results",
    "open_results": "results",
    "Study": "study",
    "load_study": "study",
    "init": "study.init",
    "Cohort": "simulation",
    "simulate": "simulation",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
