"""A helper compiles the networks' kernels, if a small run has to compile at all."""

import gc
import subprocess
import sys
import weakref

import numba
import numpy as np
import psutil
import pytest

from metalica_grid.engine.running.compiling import freed_after_compiling, helped_to_compile

COUNTING = """
import sys
import metalica_grid as mg
from metalica_grid.data.path_kernels import extend, lengthen, replaced
from metalica_grid.engine.running.compiling import _compile_ahead
from metalica_grid.networks.learners.dbn_kernels import choose_parents, fit_edges

def count():
    print([len(one.signatures) for one in (choose_parents, fit_edges, extend, lengthen, replaced)])

_compile_ahead()
count()
cohort = mg.simulate(subjects=8, taxa=6, genes=5, metabolites=5, chains=1, confounders=0)
mg.run(cohort.study() | {"evidence": {"swaps": 0}}, sys.argv[1], quiet=True)
count()
"""


def test_the_helper_starts_only_with_a_compilation_and_ends_with_the_run(monkeypatch, tmp_path):
    monkeypatch.setattr(sys, "path", [*sys.path, tmp_path])  # as notebooks have it

    def children():
        return set(psutil.Process().children()) - before

    before = set(psutil.Process().children())
    with helped_to_compile():
        assert not children()
        assert numba.njit(lambda: 1)() + numba.njit(lambda: 2)() == 3
        assert len(children()) == 1
    assert not children()


def test_it_compiles_the_very_kernels_that_a_run_calls(tmp_path):
    printed = subprocess.check_output([sys.executable, "-c", COUNTING, tmp_path], text=True)
    assert printed.splitlines() == ["[1, 1, 1, 1, 1]"] * 2


@pytest.mark.parametrize("compiles", [True, False])
def test_garbage_is_collected_only_after_a_task_that_compiled(compiles, request):
    request.addfinalizer(gc.enable)
    gc.disable()
    with freed_after_compiling():
        cycle = [np.ones(3)]
        cycle.append(cycle)
        held = weakref.ref(cycle[0])
        del cycle
        if compiles:
            numba.njit(lambda: 1)()
    assert (held() is None) == compiles
