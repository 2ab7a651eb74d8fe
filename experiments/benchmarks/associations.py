"""Our association tests beside a mixed model for each pair, which is what MaAsLin fits."""

import warnings
from pathlib import Path

import numpy as np
from measure import Ratio, once, warm
from statsmodels.regression.mixed_linear_model import MixedLM

import metalica_grid as mg
from metalica_grid.core.arrays import Arrays
from metalica_grid.data.trends import detrended
from metalica_grid.links.fit.association import together
from metalica_grid.links.fit.matrix import model_matrix
from metalica_grid.stats.fdr import q_values
from metalica_grid.stats.moderation import tested_slopes

SAMPLED = 100


def association_ratio(data: Path) -> Ratio:
    """Both sides start from the same detrended logs, and end with slopes and p-values."""
    study = {
        "samples": {"file": "samples.tsv", "subject": "subject", "time": "day"},
        "layers": {"taxa": {"file": "taxa.tsv"}, "genes": {"file": "genes.tsv.gz"}},
    }
    plan = mg.plan(mg.load_study(study, data.parent / "bench/ihmp_dna"))
    series = detrended(plan.series["unaligned"])
    sources, targets = np.nonzero(np.outer(series.layer == "taxa", series.layer == "genes"))

    def every_pair() -> Arrays:
        fits = together(model_matrix(series, "genes", ["taxa"]), sources, targets)
        p = tested_slopes(fits, [np.arange(len(sources))], 0.0)["p"]
        return {"slope": fits["slope"], "q": q_values(p[np.isfinite(p)])}

    rows = series.has("taxa") & series.has("genes")
    values, subject = series.values[rows], series.subject[rows]

    def mixed_model(pair: int) -> tuple[float, float, float]:
        source = np.column_stack([np.ones(len(values)), values[:, sources[pair]]])
        fit = MixedLM(values[:, targets[pair]], source, subject).fit()
        return fit.fe_params[1], fit.bse_fe[1], fit.pvalues[1]

    pairs = np.random.default_rng(1).choice(len(sources), SAMPLED, replace=False)
    ours, found = warm(every_pair)
    with warnings.catch_warnings(action="ignore"):
        theirs, fits = once(lambda: np.array([mixed_model(pair) for pair in pairs]))
    apart = np.abs(found["slope"][pairs] - fits[:, 0]) / fits[:, 1]
    alike = np.corrcoef(found["slope"][pairs], fits[:, 0])[0, 1]
    return Ratio(
        f"Associations of iHMP's taxa and pathways, {len(sources):,} pairs",
        f"statsmodels, from {SAMPLED} random pairs",
        theirs / SAMPLED * len(sources),
        ours,
        10_000,
        f"r = {alike:.4f}, and typically {np.median(apart):.2f} standard errors apart",
        alike > 0.99 and np.median(apart) < 0.25,
    )
