"""Study files, and the plans that they give."""

import re

import pytest
from cohorts import write_study
from simple_series import SimulatedSeries, simulate_series

import metalica_grid as mg
from metalica_grid.networks.learning import learning_tasks


def planned(tmp_path, settings="", **options):
    return mg.plan(mg.load_study(write_study(tmp_path, settings, **options)))


def test_defaults_are_a_quick_dbn_grid_on_every_subset(tmp_path):
    plan = planned(tmp_path)
    assert plan.omics == ("T", "G", "M", "TG", "TM", "GM", "TGM")
    assert {one.learner.name for one in plan.experiments} == {"dbn"}
    assert {one.cell["constraint"] for one in plan.experiments} == {"skeleton"}
    assert {one.settings.draws for one in plan.experiments} == {"subjects"}


def test_any_list_is_swept_and_spelling_is_forgiven(tmp_path):
    plan = planned(
        tmp_path,
        '[grid]\nomics = ["mt", "TM", "T"]\n'
        '[methods.pcmci]\nci_test = ["ParCorr", "parcorr"]\nvariant = ["pcmci", "pcmci+"]',
    )
    assert plan.omics == ("TM", "T")
    assert plan.study.methods["pcmci"].axes == {
        "alpha": (0.01,),
        "ci_test": ("parcorr",),
        "variant": ("pcmci", "pcmci+"),
        "constraint": ("skeleton",),
    }


def test_experiments_with_the_same_mask_are_computed_once(tmp_path):
    plan = planned(tmp_path, '[methods.dbn]\nconstraint = ["skeleton", "augmented"]')
    assert len(plan.experiments) == 14
    computed = [
        name for task in learning_tasks(plan, plan.experiments, ()) for name in task.job.names
    ]
    assert len(computed) == len(set(computed)) == 10 * len(plan.experiments[0].blocks)


def test_paths_are_relative_to_the_study_or_to_data(tmp_path):
    moved = write_study(tmp_path / "data").rename(tmp_path / "study.toml")
    assert mg.load_study(moved, tmp_path / "data").series["unaligned"].parent.name == "data"
    with pytest.raises(mg.InputError, match=r"\[series\] unaligned: there is no file .*--data"):
        mg.load_study(moved)


def test_a_declared_layer_joins_the_grid(tmp_path):
    cohort = simulate_series(subjects=4, visits=9, per_layer=4)
    table = cohort.table.rename(columns=lambda name: name.replace("$gene", "$proteins"))
    plan = planned(
        tmp_path, '[layers.proteins]\nletter = "P"', cohort=SimulatedSeries(table, cohort.truth)
    )
    assert plan.omics[-1] == "TMP"
    assert any("no rule for proteins" in remark for remark in plan.remarks)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (
            "[methods.dbn]\nmax_parent = 3",
            "[methods.dbn] unknown setting 'max_parent'. Did you mean 'max_parents'?",
        ),
        ("[methods.dbn]\nconstraints = 3", "Did you mean 'constraint'?"),
        ("[method.dbn]", "unknown setting 'method'. Did you mean 'methods'?"),
        ("[methods.pcmi]", "Did you mean 'pcmci'?"),
        ("[methods]\ndbn = 3", "must be a section of its own, like [methods.dbn]"),
        (
            "[methods.dbn]\nmax_parents = [3, 0]",
            "max_parents = 0 should be greater than or equal to 1",
        ),
        ("[methods.dbn]\nmax_parents = true", "max_parents = True should be a valid integer"),
        ("[methods.dbn]\nmax_parents = []", "max_parents is an empty list"),
        ('[methods.dbn]\ndraws = "row"', "Did you mean 'rows'?"),
        ('[methods.dbn]\nconstraint = "skelton"', "Did you mean 'skeleton'?"),
        ('[methods.pcmci]\nalpha = "0.1"', "Write it without quotes"),
        ("[methods.pcmci]\nalpha = 5", "alpha = 5 should be less than 1"),
        ('[methods.pcmci]\nci_test = "parcor"', "Did you mean 'parcorr'?"),
        ('[methods.pcmci]\nci_test = "cmiknn"\nalpha = 1e-9', "over a million shuffles"),
        ('[methods.pcmci]\nci_test = "Gsquared"', "takes categories"),
        ('[grid]\nomics = ["TX"]', "[grid] omics: 'TX' is not a subset"),
        ('[grid]\nalignment = "aligned"', "asks for 'aligned' series"),
        ('[grid]\nalignment = ["alined"]', "alignment = 'alined'"),
        ("[grid]\nmin_support = 10", "min_support = 10 should be less than or equal to 1"),
        (
            '[constraints.a]\nlagged = ["taxa - genes"]',
            "[constraints.a] lagged: 'taxa - genes' is not a rule",
        ),
        ('[constraints.a]\nlagged = ["taxa -> gens"]', "Did you mean 'genes'?"),
        ('[constraints.a]\nlagged = ["taxa -> clinical"]', "clinical variables have no parents"),
        ('[constraints.a]\nlagged = ["taxa -> taxa"]', "no method uses [constraints.a]"),
        ('aligned = "~nobody.tsv"', "there is no file"),
        (f"[methods.dbn]\nbootstraps = 100000\nmax_parents = {[*range(1, 99)]}", "task files"),
        (f"[methods.tsgfci]\nmax_subsets = {[*range(1, 8000)]}", "55,993 experiments"),
        ("[constraints.skeleton]", "name of a built-in"),
        ('[layers.lipids]\nletter = "M"', "letter M is metabolites"),
        ("[layers.lipids]", "letter is missing"),
        ("[grid]\nmin_support = 0,1", "is not valid TOML"),
    ],
    ids=lambda text: text[:40],
)
def test_a_bad_study_is_explained(tmp_path, settings, message):
    with pytest.raises(mg.InputError, match=r"study\.toml.*" + re.escape(message)):
        planned(tmp_path, settings)


@pytest.mark.parametrize(
    ("subjects", "visits", "message"),
    [(2, 20, "too few subjects"), (2, 5, "too few lagged pairs.*8 lagged pairs")],
)
def test_too_little_data_is_refused(tmp_path, subjects, visits, message):
    with pytest.raises(mg.InputError, match=rf"series\.tsv.*{message}"):
        planned(tmp_path, cohort=simulate_series(subjects=subjects, visits=visits, per_layer=4))


def test_too_many_variables_are_refused(tmp_path):
    with pytest.raises(mg.InputError, match="2,002 variables, and the limit is 2,000"):
        planned(tmp_path, cohort=simulate_series(subjects=3, visits=5, per_layer=667))
