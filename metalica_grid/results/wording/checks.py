"""What the shuffle in time and the halves of the subjects showed, in plain words."""

from collections.abc import Iterator

import numpy as np

from metalica_grid.core.errors import counted
from metalica_grid.data.grades import CONFIDENCE, LEVEL, Grade
from metalica_grid.io.stores.evidence import Evidence
from metalica_grid.replication.halves import ASSOCIATED, REPLICATION_ARRAYS


def lagged_counts(evidence: Evidence, subset: str) -> tuple[int, int] | None:
    """Count the lagged links of any grade: in the real order of the visits, and shuffled."""
    if not (shuffled := evidence.arrays(f"{subset}/shuffled")):
        return None
    links = evidence.links(subset)
    real = np.count_nonzero((links["lag"] == 1) & (links["grade"] > Grade.NONE))
    return int(real), int(shuffled["n_lagged"][0])


def replication_notes(evidence: Evidence) -> Iterator[str]:
    table = evidence.table("replication", REPLICATION_ARRAYS)
    table = table.drop_duplicates(["finding", "source", "target", "lag"])
    if evidence.facts.get("replicated") and table.empty:
        yield "Neither half of the subjects has a finding by itself. Each may be too small for one."
    for finding, own in table.groupby("finding", sort=False):
        same = own["effect"] * own["other_effect"] > 0
        again = f"{(same & (own['other_q'] <= LEVEL)).mean():.0%} are found again"
        if finding != ASSOCIATED:
            held = (same & (own["other_p"] <= 1 - CONFIDENCE)).mean()
            again = f"{held:.0%} have p ≤ {1 - CONFIDENCE:.2f} too, and {again}"
        yield (
            f"Of {counted(len(own), str(finding))} found in one half of the subjects, "
            f"{same.mean():.0%} have the same sign in the other half; {again}."
        )
