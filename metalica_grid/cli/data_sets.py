"""What the fetch command prints. It is apart from text.py, which loads the whole engine."""

from typing import Any

import pandas as pd


def listing_text(data_sets: pd.DataFrame) -> str:
    advice = "Fetch one or more like this: metalica-grid fetch communities --out data"
    return "\n\n".join([*map(_described, data_sets.itertuples()), advice])


def fetched_text(data_sets: pd.DataFrame) -> str:
    return "\n\n".join(
        "\n".join([_described(one), "  Files:", *(f"    {path}" for path in one.paths)])
        for one in data_sets.itertuples()
    )


def _described(one: Any) -> str:
    return (
        f"{one.Index} ({one.megabytes:.1f} MB): {one.about}\n"
        f"  Credit: {one.credit}\n"
        f"  Licence: {one.licences}"
    )
