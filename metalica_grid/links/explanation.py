"""One link's evidence, in plain words."""

from typing import Any

import pandas as pd

_BASES = {
    "within subjects": "changes within subjects",
    "between subjects": "differences between subjects, which are more open to confounding",
    "both": "both changes within subjects and differences between them",
}


def explanation(link: Any, links: pd.DataFrame) -> str:
    """Word a row of a table of `links`, which also holds the other members of its set."""
    when = "a step later" if link.lag else "same visit"
    name = f"{link.source} > {link.target} ({when}, in {link.omics})"
    basis = f" This rests on {_BASES[link.rests_on]}." if link.rests_on else ""
    why = f": {link.why_not_direct}" if link.why_not_direct else ""
    if link.grade == "measured":
        tested = (
            f"Its q as a direct link is {link.q:.2g}"
            if pd.notna(link.q)
            else f"It was {link.why_not_direct or 'not tested'}"
        )
        return f"{name} is measured: the taxon has {link.share:.1%} of the gene. {tested}."
    if link.grade == "direct":
        interval = f"{link.effect:+.2g}, from {link.low:.2g} to {link.high:.2g}"
        return f"{name} is direct (q = {link.q:.2g}). Its effect is {interval}.{basis}"
    if link.grade == "one of a set":
        members = ", ".join(links.loc[links["set"] == link.set, "source"])
        return (
            f"{name} is one of a set (q = {link.set_q:.2g}). One of {members} is direct, and there "
            f"is too little data to say which.{basis}"
        )
    if link.grade == "associated":
        figures = f"{link.association_effect:+.2g}, q = {link.association_q:.2g}"
        return f"{name} is associated ({figures}), but not shown to be direct{why}.{basis}"
    if link.why_not_direct.startswith("not tested"):
        return f"{name} was {link.why_not_direct}."
    if pd.isna(link.q) and pd.isna(link.association_q):
        return f"{name} was not tested: too little data. Too few subjects have both ends there."
    return f"{name} is not shown to be direct{why}."
