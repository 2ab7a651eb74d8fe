"""The files of saved work."""

import numpy as np

from metalica_grid.engine.saving.task_files import TaskFiles


def test_no_damaged_byte_changes_an_answer(tmp_path):
    files = TaskFiles(tmp_path)
    files.write("a", {"x": np.arange(3.0), "part": {"y": np.arange(2)}, "empty": {}})
    answer, sound = files["a"], (path := tmp_path / "a.npz").read_bytes()
    assert answer["empty"] == {} and answer["part"]["y"].tolist() == [0, 1]
    for at in range(len(sound)):
        for mask in (0x01, 0xFF):
            path.write_bytes(sound[:at] + bytes([sound[at] ^ mask]) + sound[at + 1 :])
            assert repr(files.get("a")) in ("None", repr(answer)), at


def test_a_large_array_with_a_damaged_header_is_absent(tmp_path):
    (files := TaskFiles(tmp_path)).write("a", {"x": np.ones((300, 300))})
    sound = (path := tmp_path / "a.npz").read_bytes()
    for damage in (b"(200, 300)", b"(300, 300("):
        path.write_bytes(sound.replace(b"(300, 300)", damage))
        assert files.get("a") is None
