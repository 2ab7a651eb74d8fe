"""What all tasks need goes through the shared folder."""

import pickle

import pytest

import metalica_grid as mg
from metalica_grid.engine.running.parcels import parcel_of, unpacked


def test_a_parcel_is_read_once_and_leaves_nothing(tmp_path):
    with parcel_of({"twice": lambda x: 2 * x}, tmp_path) as parcel:
        assert unpacked(parcel)["twice"](2) == 4
        assert unpacked(parcel) is unpacked(parcel)
    assert not list(tmp_path.iterdir())


def test_one_that_was_changed_is_not_unpickled(tmp_path):
    with parcel_of(1, tmp_path) as parcel:
        parcel.path.write_bytes(pickle.dumps(2))
        with pytest.raises(mg.ClusterError, match="has been changed"):
            unpacked(parcel)
