"""What a run does about compiling, which happens once after an install."""

import gc
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np
from numba.core import event


class _Helper(event.Listener):
    process: "subprocess.Popen[bytes] | None" = None

    def on_start(self, _event: Any) -> None:
        with suppress(OSError):  # the run then compiles it all itself
            self.process = self.process or subprocess.Popen(
                [sys.executable, "-P", "-m", __name__],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
            )

    def on_end(self, _event: Any) -> None:
        pass


@contextmanager
def helped_to_compile() -> Iterator[None]:
    """Start a helper on a second core, if a small run has to compile anything.

    Such a run starts with the link tests. The helper meanwhile compiles what the networks will
    need, and leaves it in the kernels' cache.
    """
    helper = _Helper()
    try:
        with event.install_listener("numba:compile", helper):
            yield
    finally:
        if helper.process:
            helper.process.kill()
            helper.process.wait()


@contextmanager
def freed_after_compiling() -> Iterator[None]:
    """numba leaves cycles that hold its callers' arrays, and workers seldom collect garbage."""
    with event.install_recorder("numba:compile") as compiled:
        yield
    if compiled.buffer:
        gc.collect()


def _compile_ahead() -> None:
    from metalica_grid.data.panel import Panel
    from metalica_grid.data.paths import path_totals, unroll
    from metalica_grid.networks.learners.bootstrap import WHOLE_COHORT
    from metalica_grid.networks.learners.dbn import Dbn, DbnSettings

    visits, every = np.arange(9), np.ones((2, 3, 3), dtype=bool)
    panel = Panel(np.random.default_rng(0).normal(size=(9, 3)), 0 * visits, visits > 0, 0 * visits)
    next(Dbn().learn(panel, every, [DbnSettings()], [WHOLE_COHORT], 0))
    unroll(every[0], every[1], [np.arange(3)])
    path_totals(every[0] * 1.0, [np.arange(3)], every[1])


if __name__ == "__main__":
    _compile_ahead()
