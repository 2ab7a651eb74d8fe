"""What reading a large table costs, against pandas."""

import tempfile
import time
import tracemalloc
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from measure import print_table

from metalica_grid.core.audit import Audit
from metalica_grid.core.settings import LayerTable
from metalica_grid.io.abundances.abundances import read_abundances


def cost(read: Callable[[], Any]) -> tuple[float, float, Any]:
    start = time.process_time()
    read()
    seconds = time.process_time() - start
    tracemalloc.start()
    table = read()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return seconds, peak, table


def main(data: Path) -> bool:
    rng = np.random.default_rng(1)
    values = rng.lognormal(2, 2, (2000, 5000)) * (rng.random((2000, 5000)) < 0.5)
    table = pd.DataFrame(values).rename(index="S{:04}".format, columns="f{:04}".format)
    rows, ratios = [], []
    for name, own, in_rows in [
        ("Counts, samples in rows", table.astype(int), True),
        ("Six decimals, samples in columns", table.round(6).T, False),
    ]:
        with tempfile.TemporaryDirectory() as folder:
            own.to_csv(path := Path(folder, "table.tsv"), sep="\t")
            theirs = cost(partial(pd.read_csv, path, sep="\t", index_col=0))
            ours = cost(
                partial(read_abundances, LayerTable(file=path), "taxa", table.index, Audit())
            )
        np.testing.assert_allclose(ours[2].values, theirs[2] if in_rows else theirs[2].T)
        ratios += [ours[0] / theirs[0], ours[1] / theirs[1]]
        rows.append([name, f"{ours[0]:.1f} s", f"{ratios[-2]:.1f}×", f"{ratios[-1]:.1f}×"])
    print_table("Reading 5,000 × 2,000 values", ["Table", "CPU", "Against pandas", "Memory"], rows)
    return max(ratios) <= 3
