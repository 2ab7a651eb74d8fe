"""Unroll and de-confound microbe-to-microbe edges in longitudinal multi-omic data."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from metalica_grid.core.errors import (
    ClusterError,
    FailedExperimentsWarning,
    InputError,
    LeftOutWarning,
    OutsideDataWarning,
)

if TYPE_CHECKING:
    from metalica_grid import plot
    from metalica_grid.api.analyze import analyze as analyze
    from metalica_grid.api.compare import compare as compare
    from metalica_grid.api.fetch import fetch as fetch
    from metalica_grid.api.fit import fit as fit
    from metalica_grid.api.in_process import test as test
    from metalica_grid.api.init import init as init
    from metalica_grid.api.miic import miic as miic
    from metalica_grid.api.power import power as power
    from metalica_grid.api.run import run as run
    from metalica_grid.engine.planning.plan import Plan as Plan
    from metalica_grid.engine.planning.plan import plan as plan
    from metalica_grid.engine.running.status import Status as Status
    from metalica_grid.engine.running.status import status as status
    from metalica_grid.exports.formats import export as export
    from metalica_grid.forecast.forecaster import Forecaster as Forecaster
    from metalica_grid.report.html import write_report as write_report
    from metalica_grid.results.results import Results as Results
    from metalica_grid.results.results import open_results as open_results
    from metalica_grid.simulation.cohort import Cohort as Cohort
    from metalica_grid.simulation.raw_cohorts import simulate as simulate
    from metalica_grid.study import Study as Study
    from metalica_grid.study import load_study as load_study

__all__ = [
    "ClusterError",
    "FailedExperimentsWarning",
    "InputError",
    "LeftOutWarning",
    "OutsideDataWarning",
    "plot",
]

# These load on first use, so that `--help` does not wait for the numerical stack.
_HOMES = {
    "api.analyze": ("analyze",),
    "api.compare": ("compare",),
    "api.fetch": ("fetch",),
    "api.fit": ("fit",),
    "forecast.forecaster": ("Forecaster",),
    "api.in_process": ("test",),
    "api.init": ("init",),
    "api.miic": ("miic",),
    "api.power": ("power",),
    "api.run": ("run",),
    "engine.planning.plan": ("Plan", "plan"),
    "engine.running.status": ("Status", "status"),
    "exports.formats": ("export",),
    "report.html": ("write_report",),
    "results.results": ("Results", "open_results"),
    "simulation.cohort": ("Cohort",),
    "simulation.raw_cohorts": ("simulate",),
    "study": ("Study", "load_study"),
}
__all__ += [name for names in _HOMES.values() for name in names]


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("metalica-grid")
    if name == "plot":
        return import_module(f"{__name__}.plot")
    for home in (home for home, names in _HOMES.items() if name in names):
        return getattr(import_module(f"{__name__}.{home}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
