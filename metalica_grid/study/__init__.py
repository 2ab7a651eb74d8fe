"""The study file, as frozen and validated settings."""

from metalica_grid.study.load import as_study, load_study
from metalica_grid.study.model import Study

__all__ = ["Study", "as_study", "load_study"]
