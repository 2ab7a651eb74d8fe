"""What holds for the package as a whole."""

import ast
import doctest
import inspect
import re
import shutil
import sys
import tomllib
from collections import Counter
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest
from places import ROOT

import metalica_grid as mg

QUERIES = (
    *(
        "audit",
        "explain",
        "factors",
        "links",
        "chains",
        "enrichment",
        "experiments",
        "edges",
        "unrollings",
    ),
    *("deconfoundings", "ranked_unrollings", "ranked_deconfoundings", "bidirected"),
    *("unrolled_share", "negative_control", "network", "consensus"),
)
PUBLIC = [
    *filter(inspect.isfunction, (getattr(mg, name) for name in mg.__all__)),
    *(getattr(mg.plot, name) for name in mg.plot.__all__),
    *(getattr(mg.Results, name) for name in QUERIES),
    *(mg.Forecaster.predict, mg.Forecaster.what_if, mg.Forecaster.design),
]


def test_no_two_classes_share_a_name():
    trees = (ast.parse(path.read_bytes()) for path in Path(mg.__file__).parent.rglob("*.py"))
    names = Counter(one.name for tree in trees for one in tree.body if type(one) is ast.ClassDef)
    assert [name for name, times in names.items() if times > 1] == []


@pytest.mark.parametrize("function", PUBLIC, ids=lambda function: function.__qualname__)
def test_a_public_function_explains_each_parameter_and_its_example_runs(
    function, demo, fitted, tmp_path, monkeypatch
):
    text = inspect.getdoc(function)
    described = text.partition("Parameters\n")[2].partition("Examples\n")[0]
    heads = [line.partition(" :")[0] for line in described.splitlines() if line[:1] != " "]
    named = {name.strip("* ") for head in heads for name in head.split(",")}
    assert set(inspect.signature(function).parameters) - {"self"} <= named

    shutil.copytree(demo[0].path.parent / "cohort", tmp_path, dirs_exist_ok=True)
    shutil.copytree(demo[0].path, tmp_path / "out")
    monkeypatch.chdir(tmp_path)
    example = doctest.DocTestParser().get_doctest(
        text, {"mg": mg, "results": demo[0], "model": fitted[0]}, "", "", 0
    )
    assert example.examples and not doctest.DocTestRunner().run(example).failed


def test_the_architecture_page_matches_the_tree():
    page, package = (ROOT / "ARCHITECTURE.md").read_text("utf-8"), ROOT / "metalica_grid"
    table = page.partition("| Package | Job |")[2].partition("\n\n")[0]
    rows = [re.findall(r"`(\w+)", row.split("|")[1]) for row in table.splitlines()[2:]]
    contracts = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["importlinter"]
    assert list(map(" | ".join, rows)) == contracts["contracts"][0]["layers"][1:]
    for name in set(re.findall(r"`(\w+/[\w/]*/|\w+/[\w/]+\.py)`", page)):
        assert (package / name).exists() or (ROOT / name).exists(), name


def test_what_is_imported_is_declared():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    declared = {re.match(r"[\w-]+", one)[0] for one in project["dependencies"]} | {"distributed"}
    trees = (ast.parse(path.read_bytes()) for path in Path(mg.__file__).parent.rglob("*.py"))
    nodes = [node for tree in trees for node in ast.walk(tree)]
    modules = [one.module for one in nodes if isinstance(one, ast.ImportFrom)]
    modules += [name.name for one in nodes if isinstance(one, ast.Import) for name in one.names]
    outside = {one.partition(".")[0] for one in modules} - {
        "metalica_grid",
        *sys.stdlib_module_names,
    }
    providers = packages_distributions()
    assert {providers[one][0].lower().replace("_", "-") for one in outside} <= declared
