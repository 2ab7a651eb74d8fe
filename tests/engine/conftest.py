"""Whole runs of a small grid, on the shared cluster."""

import pytest
from cohorts import write_study
from grid_runs import GRID

import metalica_grid as mg


@pytest.fixture
def run(tmp_path, client):
    def run_study(settings=GRID, out="out", **options):
        study = mg.load_study(write_study(tmp_path / "in", settings, **options))
        return mg.run(study, tmp_path / out, client=client, quiet=True)

    return run_study
