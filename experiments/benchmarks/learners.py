"""How well each learner's support ranks the true links of cohorts with a known mechanism."""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from inputs import present
from measure import print_table
from truth import average_precision, cohorts, possible

import metalica_grid as mg
from metalica_grid.api.power import with_truth
from metalica_grid.engine.clusters.local import local_cluster

PAPER = {"preprocess": {"recipe": "paper"}, "grid": {"omics": "TGM", "alignment": "unaligned"}}
STUDIES: dict[str, dict[str, Any]] = {
    "DBN": {"methods": {"dbn": {}}},
    "tsGFCI": {"methods": {"tsgfci": {}}},
    "PCMCI+, ParCorr, by subject": {"methods": {"pcmci": {}}},
    "PCMCI+, ParCorr, pooled": {"methods": {"pcmci": {"pooled": True}}},
    "PCMCI+, GPDC, by subject": {"methods": {"pcmci": {"ci_test": "gpdc"}}},
    "PCMCI+, CMIknn, by subject": {"methods": {"pcmci": {"ci_test": "cmiknn"}}},
    "MIIC, 20 bootstraps": {"methods": {"miic": {"bootstraps": 20}}},
    "FCI, 5 bootstraps": {"methods": {"fci": {"bootstraps": 5}}},
    'The paper\'s recipe: splines, DBN, 5 parents, `draws = "rows"`': PAPER
    | {"methods": {"dbn": {"max_parents": 5, "draws": "rows"}}},
}


def link_ap(cohort: mg.Cohort, settings: dict[str, Any], client: Any) -> float:
    study = {
        "samples": {"file": cohort.samples, "subject": "subject", "time": "day"},
        "layers": {name: {"file": table} for name, table in cohort.layers.items()},
        "grid": {"omics": "TGM"},
        "evidence": {"swaps": 0},
    }
    with tempfile.TemporaryDirectory() as out:
        results = mg.run(mg.load_study(study | settings), out, client=client, quiet=True)
        if results.failures:
            raise SystemExit(results.failures)
        edges = results.edges(min_support=1e-9).query("source != target")
    marked = with_truth(edges, cohort.links)
    return average_precision(marked["true"], marked["support"], possible(cohort, "links"))


def rows(data: Path, client: Any) -> Iterator[list[str]]:
    for name, settings in STUDIES.items():
        groups = (cohorts(data, kind) for kind in ("signal40", "signal12"))
        means = (np.mean([link_ap(one, settings, client) for one in some]) for some in groups)
        yield [name, *(f"{mean:.2f}" for mean in means)]


def main(data: Path) -> bool:
    if not present(data, "cohorts"):
        return True
    with local_cluster(2) as cluster:
        header = ["Ranked by support", "40 subjects", "12 subjects"]
        print_table("Link AP, with default settings", header, rows(data, cluster.client))
    return True
