"""Plain sample sheets, and the series that a study makes of them."""

import pandas as pd

import metalica_grid as mg
from metalica_grid.core.audit import Audit
from metalica_grid.io.stores.series import series_dataset
from metalica_grid.preprocess.inputs import load_series


def series_of(samples, layers, *, options=None, sheet=None, **preprocess):
    study = mg.load_study(
        {
            "samples": {"file": samples, "subject": "subject", "time": "day", **(sheet or {})},
            "layers": {name: {"file": table, **(options or {})} for name, table in layers.items()},
            "preprocess": preprocess,
        }
    )
    audit = Audit()
    series = series_dataset(load_series(study, audit))
    return series, {entry.what: entry.names or entry.number for entry in audit.entries}


def sheet_for(subjects, days):
    rows = [
        (f"s{who:02}.{k:03}", f"s{who:02}", day)
        for who in range(subjects)
        for k, day in enumerate(days)
    ]
    return pd.DataFrame(rows, columns=["sample", "subject", "day"])
