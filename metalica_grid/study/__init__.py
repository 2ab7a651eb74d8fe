"""The study file, as frozen and validated settings."""

from metalica_grid.study.load import load_study
from metalica_grid.study.model import MethodGrid, Study

__all__ = ["MethodGrid", "Study", "load_study"]
