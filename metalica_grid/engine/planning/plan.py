"""From a study to its series, and to each question's work."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any, Self

from threadpoolctl import threadpool_limits

from metalica_grid.core.audit import Audit
from metalica_grid.core.errors import InputError
from metalica_grid.core.names import labels_for
from metalica_grid.data.autocorrelation import looks_smoothed
from metalica_grid.data.layers import CLINICAL, every_subset, layers_in, subset_named
from metalica_grid.data.stretches import all_stretches
from metalica_grid.data.trends import detrended
from metalica_grid.engine.planning.panels import learners_panels
from metalica_grid.io.files import UserPath
from metalica_grid.knowledge.enrichment import known_pairs
from metalica_grid.knowledge.joining import knowledge_for
from metalica_grid.preprocess.inputs import load_series, provenance
from metalica_grid.question.protocol import Earlier, Question
from metalica_grid.question.setup import Setup, too_wide
from metalica_grid.question.tasks import Task, Work
from metalica_grid.registry import QUESTIONS
from metalica_grid.study.load import as_study
from metalica_grid.study.model import Study

MOST_VARIABLES = 12_000


@dataclass(frozen=True, repr=False)
class Plan(Setup):
    """Everything that a study would run. Get one from `plan` or `init`.

    Attributes
    ----------
    study : Study
        The study that was planned.
    omics : tuple of str
        The subsets of layers, such as "TGM".
    experiments : tuple
        One experiment for each cell of the grid. Each has a `name`, and its settings in `cell`.
    controls : tuple
        The DBN's experiments on the swapped cohorts of the negative control.
    skipped : dict
        The reason, for each alignment that gets no networks.
    remarks : tuple of str
        The audit of the input, and notes on how the learners will use the data.
    """

    study: Study
    questions: Sequence[Question] = ()  # each after those that it needs
    work: Earlier = field(default_factory=dict)
    facts: Mapping[str, Any] = field(default_factory=dict)  # labels, audit and warnings
    remarks: tuple[str, ...] = ()

    def __repr__(self) -> str:
        sizes = f"{len(self.whole.subjects):,} subjects, {len(self.whole.names):,} variables"
        return f"<Plan of {self.study.path}: {sizes}, {len(self.experiments):,} experiments>"

    @property
    def experiments(self) -> tuple[Any, ...]:
        return tuple(one for one in self.work["networks"] if "swap" not in one.cell)

    @property
    def controls(self) -> tuple[Any, ...]:
        return tuple(one for one in self.work["networks"] if "swap" in one.cell)

    @property
    def skipped(self) -> Mapping[str, str]:
        return self.panels.skipped

    @property
    def everything(self) -> list[Work]:
        return [one for own in self.work.values() for one in own]

    def tasks(self, finished: Collection[str] = ()) -> list[Task]:
        """List the tasks that are still needed, the most urgent first."""
        needed = {name for one in self.everything for name in one.blocks[-1:]}
        steps = [task.job for one in self.everything for task in one.tasks]
        for job in reversed(steps):
            needed.update(
                job.needs if job.names[0] in needed and job.names[0] not in finished else ()
            )
        finished = {*finished, *(job.names[0] for job in steps if job.names[0] not in needed)}
        own = (one.tasks(self, self.work[one.name], finished) for one in self.questions)
        return list(chain.from_iterable(own))

    def asking(self, questions: Sequence[Question]) -> Self:
        named, work = {one.name: one for one in questions}, dict[str, Sequence[Work]]()
        for name in dict.fromkeys(name for one in questions for name in (*one.needs, one.name)):
            work[name] = named[name].work(self, work)
        return replace(self, questions=[named[name] for name in work], work=work)


def plan(study: Study | UserPath | Mapping[str, Any]) -> Plan:
    """Read a study's data and list its experiments, without running or writing anything.

    Raises InputError if the data cannot be read, or cannot support the study's settings.

    Parameters
    ----------
    study : Study, path or dict
        The study from `load_study`, its file, or a dictionary of its sections.

    Examples
    --------
    >>> len(mg.plan(mg.load_study("study.toml")).experiments)
    16
    """
    return plan_for(as_study(study), QUESTIONS)


@threadpool_limits.wrap(1)  # on a busy machine, BLAS's threads make small fits 20 times as slow
def plan_for(study: Study, questions: Sequence[Question]) -> Plan:
    audit = Audit()
    series = load_series(study, audit)
    names = (first := next(iter(series.values()))).ends.names.tolist()
    letters = {layer: letter for layer, letter in study.letters.items() if layer in first.layer}
    omics = _subsets(study, letters)
    if len(first.names) > MOST_VARIABLES:
        raise too_wide(study, f"the series have {len(first.names):,} variables", MOST_VARIABLES)
    for question in questions:
        question.check(study, first.variables, {one: layers_in(one, letters) for one in omics})
    swappable = 1 < len(letters) <= all_stretches(first).max() + 1
    swaps = range(1, 1 + study.swaps) if swappable else range(0)
    steady = detrended(series["unaligned"]) if "unaligned" in series else None
    smoothed = study.preprocess.recipe == "paper" or (steady is not None and looks_smoothed(steady))
    panels = learners_panels(study, series, steady, list(letters), swaps, audit)
    audit.entries += study.audited
    labels = {name: first.labels[name] for name in names if name in first.labels}
    labels |= labels_for(names, study.labels)
    if study.labels or labels:
        audit.count("labels", len(labels), f"of the {len(names)} variables have one")
    known = None if study.known is None else known_pairs(study.known, names, labels, audit)
    planned = Plan(
        study=study,
        # Workers have no use for the strata or the labels, which can be large.
        series={
            name: replace(one, strata=first.strata[:0], labels={}) for name, one in series.items()
        },
        provenance=provenance(study),
        letters=letters,
        omics=omics,
        swaps=swaps,
        smoothed=smoothed,
        panels=panels,
        known=known,
        knowledge=knowledge_for(first, study.facts, study.synonyms, labels, known, audit),
        strata=first.strata,
    ).asking(questions)
    warnings, notices = list(dict.fromkeys(_warnings(planned))), [*map(str, audit.entries)]
    if study.constraints.keys() != study.tested.keys():
        notices.append(
            f"links are tested under the constraint {' and '.join(study.tested)}, whichever the "
            "networks use; to choose another, set constraint under [evidence]"
        )
    dropped = [name for one in audit.entries if one.drops_features for name in one.names]
    others = {name: first.labels[name] for name in dropped if name in first.labels}
    others |= labels_for(dropped, study.labels) if study.labels else {}
    facts = {"labels": labels, "other_labels": others, "audit": audit.entries, "warnings": warnings}
    return replace(planned, facts=facts, remarks=(*notices, *warnings))


def _subsets(study: Study, letters: Mapping[str, str]) -> tuple[str, ...]:
    try:
        asked = study.omics or every_subset(letters.values())
        return tuple(dict.fromkeys(subset_named(word, letters) for word in asked))
    except InputError as error:
        raise InputError(f"{study.path}: [grid] omics: {error}") from None


def _warnings(plan: Plan) -> Iterator[str]:
    if plan.study.preprocess.recipe == "paper":
        yield "resampled splines are not observations, and make noise look stable"
    for name, constraint in {**plan.study.constraints, **plan.study.tested}.items():
        rules = constraint.rules_on([CLINICAL, *plan.letters])
        for layer in (one for one in plan.letters if not any(one in rule for rule in rules)):
            yield f"constraint {name} has no rule for {layer}, which get only their own lags"
    for question in plan.questions:
        yield from question.remarks(plan, plan.work[question.name])
