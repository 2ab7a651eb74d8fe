"""Turning new stores into a finished folder."""

import warnings
from collections.abc import Callable
from pathlib import Path

from metalica_grid.core.errors import LeftOutWarning
from metalica_grid.exports.tables import write_tables
from metalica_grid.io.finished import Stores
from metalica_grid.io.folder import REPORT, Folder
from metalica_grid.io.handover import hand_over, staging
from metalica_grid.io.store import seal
from metalica_grid.report.html import write_report
from metalica_grid.results.results import Results, open_results


def publish(
    folder: Folder, write_stores: Callable[[Path], None], say: Callable[[str], None]
) -> Results:
    """Write the stores, the tables and the report, and only then replace the earlier ones."""
    with staging(folder) as fresh:
        write_stores(fresh)
        run = seal(sorted(fresh.iterdir()))
        staged = Results(folder.path, Stores(fresh))
        write_tables(staged, fresh)
        write_report(staged, fresh / REPORT)
        for remark in hand_over(folder, run, staged.omitted, staged.shortened):
            say(remark)
    for reason in staged.omitted.values():
        warnings.warn(reason, LeftOutWarning, stacklevel=3)
    return open_results(folder.path)
