"""A methods paragraph that says what was run."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from metalica_grid.core.errors import in_words
from metalica_grid.data.constraints import between_layers
from metalica_grid.data.grades import LEVEL, is_tested
from metalica_grid.data.layers import Role, nested_pairs
from metalica_grid.effects.conditions import PRESENT
from metalica_grid.io.knowledge.facts import TABLE_READ
from metalica_grid.io.stores.cube import SKIPPED
from metalica_grid.networks.learners.registry import LEARNERS
from metalica_grid.results.results import Results

_BASES = {
    "controls": "Treated subjects were compared with controls ({}) at the same times, and where "
    "they "
    "had a baseline, by their changes from it.",
    "crossover": "Periods of a crossover were compared within subjects, allowing for the time.",
    "before": "Without controls, each window was compared with the visits just before it, and had "
    "to stand out from any drift, and from the recovery from an earlier event.",
    "observed": "Groups that were not assigned were compared between subjects.",
}
_TESTS = {
    1: "Allowed links were tested given the other parents by changing the signs of subjects' "
    "scores, with the Benjamini-Hochberg correction within each subset.",
    2: "Each link that the constraint allowed was tested twice. The test of association adjusted "
    "for time and covariates, with a random intercept for each subject. The test of a direct link "
    "also adjusted for the selected parents of both ends and for any hidden factors. Variances "
    "were estimated by the jackknife over subjects, and moderated across links. The false "
    "discovery rate (q) was controlled within each pair of layers and lag (Benjamini and Hochberg "
    "1995), and each such family first had to pass a test among the families (Holm 1979). A direct "
    "link also had to exceed a least size. For associations, q was scaled by the estimated share "
    "of true nulls (Storey 2002). Where correlated sources could not be told apart, they were "
    "reported as a 95% credible set.",
}


def methods_paragraph(results: Results) -> str:
    attributes = results.cube.attrs
    versions = dict(attributes["versions"])
    sentences = [
        f"The data were analysed with metalica-grid {versions.pop('metalica-grid')} "
        f"({', '.join(f'{name} {number}' for name, number in versions.items())}), an "
        "implementation of METALICA (Ruiz-Perez et al. 2024)."
    ]
    sentences += _data(results) if results.has_tests else ()
    sentences += _networks(results) if results.settings else ()
    return " ".join([*sentences, *_testing(results), *_forecasts(results)])


def _networks(results: Results) -> Iterator[str]:
    attributes, experiments = results.cube.attrs, results.experiments()
    if (experiments["status"] == SKIPPED).all():
        yield f"No network was learned, because {experiments['error'].iloc[0]}."
        return
    if "settings" in attributes:
        yield from _learning(results, experiments)
    else:
        yield f"Networks of {in_words(results.subsets)} were learned elsewhere."
    if nested_pairs(results.subsets):
        yield (
            f"Edges with a support of at least {attributes['min_support']:g} were unrolled and "
            "de-confounded between every pair of nested subsets, and each finding was scored by "
            "the product of its edges' supports."
        )


def _data(results: Results) -> Iterator[str]:
    visits, used = results.visits, results.series.attrs["preprocess"]
    sizes = zip(*np.unique(results.variables.kind, return_counts=True), strict=True)
    yield (
        f"The series had {len(visits):,} time points of {visits['subject'].nunique():,} subjects, "
        f"{visits['complete'].sum():,} of them with every layer (variables: "
        f"{in_words([f'{count} {layer}' for layer, count in sizes])})."
    )
    if not used["layers"]:
        yield "They were given already preprocessed."
        return
    filters = [
        f"{name}: {one['values']} values, present at {one['min_prevalence']:.0%} of visits or more"
        + ("" if one["max_features"] is None else f", at most {one['max_features']}")
        for name, one in used["layers"].items()
    ]
    yield f"Features were filtered ({'; '.join(filters)})."
    if 0 < len(results.held) < results.variables.learned.sum():
        yield (
            f"Networks held {len(results.held):,} of the variables: in each layer, those "
            "with the strongest links in the real cohort or in any with swapped layers."
        )
    if loaded := used.get("loads"):
        yield f"The shares of {in_words(loaded)} were multiplied by each sample's total load."
    if used["recipe"] == "paper":
        yield "Series were smoothed with cubic splines and resampled. Alignment was a linear warp."
        return
    named = used["covariates"]
    covariates = f", along with the effects of {in_words(named)}," if named else ""
    if logged := [name for name, one in used["layers"].items() if one["values"] != "transformed"]:
        yield (
            f"The {in_words(logged)} were log-transformed. For links and networks, a zero was "
            "replaced by half of the feature's least positive value."
        )
    if shares := results.evidence.facts.get("relative"):
        yield f"The shares of the {in_words(shares)} were centred on each sample's median change."
    levels = " For the networks, each subject's level was removed too." if results.settings else ""
    yield (
        f"The time course that subjects share (a trend of degree {used['trend_degree']})"
        f"{covariates} was removed.{levels} No visit was interpolated."
    )


def _learning(results: Results, experiments: pd.DataFrame) -> Iterator[str]:
    attributes = results.cube.attrs
    letters = ", ".join(f"{letter}: {layer}" for layer, letter in attributes["letters"].items())
    settings = attributes["settings"].items()
    methods = [f"{LEARNERS[name].title} ({_settings(own)})" for name, own in settings]
    failed = (experiments["status"] != "done").sum()
    lacking = f", of which {failed} gave no network" if failed else ""
    yield (
        f"A network was learned for each of the subsets {in_words(results.subsets)} "
        f"({letters}), on {in_words(experiments['alignment'].unique().tolist())} time, with "
        f"{in_words(methods)}: "
        f"{len(experiments):,} experiments{lacking}, with "
        f"seed {attributes['seed']}."
    )
    for name, alignment, key, value in attributes["derived"]:
        yield f"For {LEARNERS[name].title} on {alignment} time, the data set {key} to {value}."


def _testing(results: Results) -> Iterator[str]:
    yield from _effects(results) if "effects" in results.tables else ()
    if results.verdict.untested_links:
        yield results.verdict.untested_links
        return
    yield _TESTS[min(results.evidence.facts["method_version"], max(_TESTS))]
    yield _counts(results)
    yield from _design(results)
    if "routes" in results.tables:
        yield (
            "Mediators of each total effect were sought by the test of joint significance "
            "(MacKinnon et al. 2002), with "
            "the sign of the last step given by the other two."
        )
    yield "A chain's q combined its links' local false discovery rates (Efron et al. 2001)."
    yield f"Findings with q ≤ {LEVEL} were considered significant."
    if swaps := len(results.counts(results.richest[0]).loc[1:]):
        yield f"As a negative control, layers were swapped between subjects {swaps} times."
    if results.evidence.node(f"{results.richest[0]}/shuffled"):
        yield "As a negative control of lagged links, each subject's visits were shuffled."
    if results.evidence.facts.get("replicated"):
        yield "Each of two random halves of the subjects was also tested by itself."


def _counts(results: Results) -> str:
    tested = subjects = 0
    for links in map(results.evidence.links, results.richest):
        own = is_tested(links)
        if (between := own & between_layers(links, results.variables)).any():
            subjects = max(subjects, links["subjects"][between].max())
        else:
            subjects = max(subjects, links["subjects"][own].max(initial=0))
        tested += own.sum()
    return (
        f"In {in_words(results.richest)}, {tested:,} links were tested, on up to {subjects:,} of "
        "the "
        f"{results.evidence.facts['subjects']:,} subjects."
    )


def _forecasts(results: Results) -> Iterator[str]:
    if "forecast" in results.tables:
        yield (
            "Series were forecast from each subject's first sample and treatments by Gaussian "
            "processes (Rasmussen and Williams 2006). Skill is the share of the variance that was "
            "predicted in subjects who were held out of the fit."
        )


def _effects(results: Results) -> Iterator[str]:
    bases = set((effects := results.effects().dropna(subset="q"))["basis"])
    if bases == {""}:  # stored in format version 2
        yield (
            "Each event's windows were compared with the visits before them, less the change in "
            "subjects who were spared or else the subject's drift, by a moderated t test. The "
            "false discovery rate (q) allowed for the estimated share of true nulls (Storey 2002)."
        )
    elif bases:
        yield (
            f"In all, {len(effects):,} effects were estimated by least squares, together with any "
            "covariates."
        )
        tables = results.series.attrs["preprocess"]["layers"].values()
        if any(one["values"] == "relative" for one in tables):
            yield (
                "Samples of reads or shares were first thinned to one detection limit, and a zero "
                "counted as half a read."
            )
        kinds = dict(zip(results.variables.names, results.variables.kind, strict=True))
        if len(plain := effects.loc[effects["unit"] == "difference", "target"].map(kinds).dropna()):
            yield f"Effects on the {in_words([*plain.unique()])} were plain differences."
        if shares := results.evidence.facts["relative"]:
            yield f"The median effect on the {in_words(shares)} was subtracted (Zhou et al. 2022)."
        sides = effects.loc[effects["basis"] == "controls", "versus"].unique()
        controls = in_words([one for one in sides if one and one not in {*effects["level"]}])
        yield from (one.format(controls) for basis, one in _BASES.items() if basis in bases)
        if (results.effects()["level"] == PRESENT).any():
            yield "All inoculated species were fitted together, in the wells that got the target."
        unit = "cluster of subjects" if "cluster" in results.series else "subject"
        yield (
            f"Each {unit} was one replicate (CR2 errors, Bell and McCaffrey 2002), and the "
            "false discovery rate (q) was controlled within each comparison and layer (Benjamini "
            "and Hochberg 1995), each of which first had to pass a test among them all (Holm 1979)."
        )


def _design(results: Results) -> Iterator[str]:
    if results.audit()["what"].str.startswith("stretches of time").any():
        yield "Since subjects were few, stretches of their series were the units of evidence."
    if linear := results.evidence.facts.get("linear"):
        yield f"The links of {in_words(linear)} were tested on amounts, divided by their means."
    if results.evidence.facts["method_version"] > 8:
        yield "Slopes were corrected for the noise of counting reads, where a source had reads."
        yield from ["Clusters of subjects were left out together."] * ("cluster" in results.series)
    if results.variables.having(Role.EVENT).any():
        yield "Links were tested given the events."
    if "measured" in results.tables:
        yield "Links from taxa to genes were also read from the stratified table."
    if results.evidence.links_have("prior"):
        tables = [*results.audit().loc[lambda rows: rows["what"] == TABLE_READ]["names"].explode()]
        source = f" from {in_words(tables)}" if tables else ""
        yield f"Prior knowledge{source} weighted the p-values (Ignatiadis and Huber 2021)."
    if "differences" in results.tables:
        yield "Direct slopes within subjects were compared between groups by Welch's test."


def _settings(settings: Mapping[str, Any]) -> str:
    values = {key: one if isinstance(one, list) else [one] for key, one in settings.items()}
    given = {key: ", ".join(map(str, own)) for key, own in values.items() if own != [None]}
    return "; ".join(f"{key} {text}" for key, text in given.items())
