"""Processes that share numba's cache never run code that was compiled for another."""

import errno
import os
import runpy
import subprocess
import sys

import pytest
from numba.core.caching import IndexDataCacheFile

SOURCE = """
from metalica_grid.core.jit import kernel

@kernel
def double(x):
    return 2 * x
"""


@pytest.fixture
def cache(tmp_path, monkeypatch):
    (tmp_path / "doubling.py").write_text(SOURCE)
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def fresh_kernel(cache, tmp_path):
    return lambda: runpy.run_path(str(tmp_path / "doubling.py"), run_name="__main__")["double"]


def test_each_cpu_type_and_signature_has_files_of_its_own(cache, fresh_kernel, tmp_path):
    # Each starts from an empty cache, as it seems to processes that compile at the same moment.
    def files_written():
        files = sorted(cache.rglob("*.nb?"))
        for path in files:
            path.unlink()
        return [path.name for path in files]

    names = []
    for argument in (1, 1.5):
        assert fresh_kernel()(argument) == 2 * argument
        names += files_written()
    other_cpu = os.environ | {"NUMBA_CPU_NAME": "generic", "NUMBA_CACHE_DIR": str(cache)}
    words = [sys.executable, "-c", "import doubling; doubling.double(1)"]
    subprocess.run(words, cwd=tmp_path, env=other_cpu, check=True)
    names += files_written()
    assert len(set(names)) == 6


def test_code_is_reused_and_a_full_disk_costs_only_the_caching(fresh_kernel, tmp_path, monkeypatch):
    def full(*_):
        raise OSError(errno.EDQUOT, os.strerror(errno.EDQUOT))

    fresh_kernel()(1)
    again = fresh_kernel()
    assert again(1) == 2 and again.stats.cache_hits
    (tmp_path / "doubling.py").write_text(SOURCE.replace("2 *", "30 *"))
    monkeypatch.setattr(IndexDataCacheFile, "_save_data", full)
    assert [fresh_kernel()(1), fresh_kernel()(1)] == [30, 30]


def test_of_processes_that_start_together_only_one_compiles(cache, tmp_path):
    script = (
        "import doubling, sys; print(flush=True); sys.stdin.read(); doubling.double(1); "
        "print(sum(doubling.double.stats.cache_misses.values()))"
    )
    options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "cwd": tmp_path}
    options["env"] = os.environ | {"NUMBA_CACHE_DIR": str(cache)}
    workers = [subprocess.Popen([sys.executable, "-c", script], **options) for _ in range(3)]
    for worker in workers:
        worker.stdout.readline()
    for worker in workers:
        worker.stdin.close()
    assert sorted(int(worker.stdout.read()) for worker in workers) == [0, 0, 1]
    assert not any(worker.wait() for worker in workers)
