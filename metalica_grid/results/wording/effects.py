"""What each treatment did, in plain words."""

from collections.abc import Iterator

import pandas as pd

from metalica_grid.chains.mediated import MEDIATED, RULED_OUT, TOO_FEW
from metalica_grid.chains.tables import route_table
from metalica_grid.core.errors import counted
from metalica_grid.data.grades import LEVEL
from metalica_grid.effects.arrays import KEY
from metalica_grid.effects.comparisons import BEFORE, CROSSOVER, OBSERVED, THEIR_SUM
from metalica_grid.effects.conditions import PER_UNIT, PRESENT
from metalica_grid.effects.members import ABSENT
from metalica_grid.effects.queries import comparison_names, effect_table, response_table
from metalica_grid.io.stores.evidence import Evidence

_MOST_WORDED = 12  # comparisons
_ANSWERS = {
    MEDIATED: "shown for {:,}",
    RULED_OUT: "none for {:,}, which are direct or pass through something unmeasured",
    TOO_FEW: "too few data to tell for {:,}",
}
_CAVEATS = {
    BEFORE: "Without controls, anything else that changed at the same time looks like an effect.",
    CROSSOVER: "A crossover takes each effect to have faded by the next period.",
    OBSERVED: "Nobody assigned the groups, so whatever else sets them apart may be the cause.",
}


def effects_in_words(evidence: Evidence) -> str:
    """Count the effects in one sentence, if any was tested."""
    if not len(q := effect_table(evidence)["q"].dropna()):
        return ""
    if found := (q <= LEVEL).sum():
        return f"{counted(found, 'effect')} {'beats' if found == 1 else 'beat'} chance."
    return f"No effect beats chance, of {len(q):,} tested."


def effect_notes(evidence: Evidence) -> Iterator[str]:
    table = effect_table(evidence)
    members = (table["level"] == PRESENT) & (table["versus"] == ABSENT)
    yield from _inocula(evidence, table[members])
    is_trend = table["level"] == PER_UNIT
    doses = table["cause"].isin(table["cause"][is_trend]) & ~is_trend
    each = [own for _, own in table[~members & ~doses].groupby(KEY)]
    each.sort(key=lambda own: -(own["q"] <= LEVEL).sum() if len(each) > _MOST_WORDED else 0)
    yield from map(_comparison, each[:_MOST_WORDED])
    if more := len(each[_MOST_WORDED:]):
        yield f"The table of effects has {counted(more, 'more comparison')}."
    found = table[table["q"] <= LEVEL]
    yield from (_CAVEATS[one] for one in _CAVEATS if (found["basis"] == one).any())
    if len(answers := route_table(evidence)["answer"].value_counts()):
        said = [words.format(answers[key]) for key, words in _ANSWERS.items() if key in answers]
        yield from [f"Routes behind the effects: {'; '.join(said)}."] * bool(said)
    if len(uneven := response_table(evidence).query("q <= @LEVEL")):
        for name, count in comparison_names(uneven).value_counts(sort=False).items():
            yield f"Subjects differ in their response to {name}, in {counted(count, 'feature')}."
    if table["q"].notna().any() and (relative := evidence.facts["relative"]):
        yield (
            f"Among shares ({', '.join(relative)}), an effect is against the typical feature's. If "
            "a treatment lowers most, the rest seem to rise; a load would tell."
        )


def _inocula(evidence: Evidence, rows: pd.DataFrame) -> Iterator[str]:
    kinds = dict(zip(evidence.variables.names, evidence.variables.kind, strict=True))
    for kind, own in rows.groupby(rows["target"].map(kinds).fillna("loads")):
        q = own["q"].dropna()
        yield (
            f"Putting a species in changes the {kind} in {(q <= LEVEL).sum():,} of "
            f"{counted(len(q), 'pair')} tested."
            if len(q)
            else f"The species' effects on the {kind} were not tested: {own['reason'].mode()[0]}."
        )


def _comparison(rows: pd.DataFrame) -> str:
    name, first, q = comparison_names(rows[:1]).item(), rows.iloc[0], rows["q"].dropna()
    if not len(q):
        reasons = rows["reason"][rows["reason"] != ""].mode()
        return f"{name} was not tested" + (f": {reasons.iloc[0]}." if len(reasons) else ".")
    count = f"{(q <= LEVEL).sum():,} of {counted(len(q), 'feature')}"
    if first["versus"] == THEIR_SUM:
        return f"Under {first['cause']}, {count} depart from the sum of the two effects."
    if first["basis"] == OBSERVED:
        return f"{name} differs from {first['versus']} in {count}."
    if first["basis"] == BEFORE:
        return f"{name} moves {count}, against the visits before it."
    against = "" if first["level"] == PER_UNIT or not first["versus"] else ", against "
    return f"{name} moves {count}{against and against + first['versus']}."
