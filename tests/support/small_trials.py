"""Small trials with a known truth, whose values are already on the scale of the analysis."""

import numpy as np
import pandas as pd

import metalica_grid as mg


def visits_of(subjects, days):
    who, day = np.indices((subjects, days)).reshape(2, -1)
    return pd.DataFrame({"sample": [f"s{k}" for k in range(len(who))], "subject": who, "day": day})


def noise_for(sheet, seed, features=6, spread=0.3):
    """Give `[visit, feature]` values, in which each subject has its own levels."""
    rng = np.random.default_rng(seed)
    levels = rng.normal(size=(sheet["subject"].max() + 1, features))
    return levels[sheet["subject"]] + rng.normal(0, spread, (len(sheet), features))


def study_of(sheet, values, events=None, **samples):
    table = pd.DataFrame(values, sheet["sample"]).add_prefix("x")
    return {
        "samples": {"file": sheet, "subject": "subject", "time": "day", **samples},
        "layers": {"taxa": {"file": table, "values": "transformed"}},
    } | ({} if events is None else {"events": {"file": pd.DataFrame(events)}})


def answers(*arguments, **samples):
    return mg.test(study_of(*arguments, **samples))


def counted_study(seed, depth, change, **taxa):
    """Give 24 subjects' counts of 60 taxa. In the window, `change` multiplies their amounts."""
    rng, sheet = np.random.default_rng(seed), visits_of(24, 6)
    window = (sheet["day"] >= 3).to_numpy()
    amounts = np.exp(noise_for(sheet, seed, 60) - np.linspace(0, 9, 60))
    amounts[window] *= change
    total = amounts.sum(axis=1, keepdims=True)
    counts = rng.multinomial(np.where(window, depth, 40_000), amounts / total)
    study = study_of(
        sheet.assign(load=1e9 * total), counts, {"name": ["drug"], "start": 3, "end": 5}
    )
    study["layers"]["taxa"] |= {"values": "relative", **taxa}
    return study
