"""Unroll and de-confound microbe-to-microbe edges in longitudinal multi-omic data."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from metalica_grid.core.errors import (
    ClusterError,
    FailedExperimentsWarning,
    InputError,
    LeftOutWarning,
)

if TYPE_CHECKING:
    from metalica_grid import plot
    from metalica_grid.api.analyze import analyze
    from metalica_grid.api.compare import compare
    from metalica_grid.api.fetch import fetch
    from metalica_grid.api.in_process import test
    from metalica_grid.api.init import init
    from metalica_grid.api.miic import miic
    from metalica_grid.api.power import power
    from metalica_grid.api.run import run
    from metalica_grid.engine.planning.plan import Plan, plan
    from metalica_grid.engine.running.status import Status, status
    from metalica_grid.exports.formats import export
    from metalica_grid.report.html import write_report
    from metalica_grid.results.results import Results, open_results
    from metalica_grid.simulation.cohort import Cohort
    from metalica_grid.simulation.raw_cohorts import simulate
    from metalica_grid.study import Study, load_study

__all__ = [
    "ClusterError",
    "Cohort",
    "FailedExperimentsWarning",
    "InputError",
    "LeftOutWarning",
    "Plan",
    "Results",
    "Status",
    "Study",
    "analyze",
    "compare",
    "export",
    "fetch",
    "init",
    "load_study",
    "miic",
    "open_results",
    "plan",
    "plot",
    "power",
    "run",
    "simulate",
    "status",
    "test",
    "write_report",
]

# These load on first use, so that `--help` does not wait for the numerical stack.
_HOMES = {
    "Plan": "engine.planning.plan",
    "plan": "engine.planning.plan",
    "run": "api.run",
    "test": "api.in_process",
    "Status": "engine.running.status",
    "status": "engine.running.status",
    "compare": "api.compare",
    "export": "exports.formats",
    "write_report": "report.html",
    "power": "api.power",
    "analyze": "api.analyze",
    "miic": "api.miic",
    "Results": "results.results",
    "open_results": "results.results",
    "Study": "study",
    "load_study": "study",
    "init": "api.init",
    "fetch": "api.fetch",
    "Cohort": "simulation.cohort",
    "simulate": "simulation.raw_cohorts",
}


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("metalica-grid")
    if name == "plot":
        return import_module(f"{__name__}.plot")
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
