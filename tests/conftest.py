import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def skip_outside_ci(reason):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


@pytest.fixture(scope="session")
def published():
    """The authors' repository: their series, matrices, networks and tables."""
    beside = Path(__file__).parents[2] / "shared" / "data" / "metalica"
    folder = Path(os.environ.get("METALICA_DATA", beside))
    if not folder.is_dir():
        skip_outside_ci(
            "the authors' data is absent; set METALICA_DATA to a copy of Metalica_Public"
        )
    return folder


@pytest.fixture(scope="session")
def client():
    """A real two-worker cluster, shared by the tests that do not need their own."""
    from metalica_grid.clusters.local import local_cluster

    with local_cluster(2) as cluster:
        yield cluster.client
