"""The manual's examples run as they are written."""

import inspect
import re

import numpy as np
import pandas as pd
from places import ROOT
from processes import command
from simple_series import simulate_series

import metalica_grid as mg

DOCS = ROOT / "docs"


def examples(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text("utf-8"), re.DOTALL)


def test_the_recipes_and_commands_run_on_the_example_study(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    simulate_series(per_layer=4).write(tmp_path / "series.tsv")
    (tmp_path / "study.toml").write_text(examples("study-file.md", "toml")[0])
    (tmp_path / "other").symlink_to("out")
    names = {}
    for example in examples("python.md", "python"):
        exec(example, names)
    best = names["results"].ranked_unrollings(base="T", richer="TGM").iloc[0]
    assert best.via == f"gene_{best.source[-1]} > metabolite_{best.source[-1]}"
    by_pcmci = names["results"].network(method="pcmci", omics="TGM", alpha=0.01)
    assert by_pcmci.has_edge("gene_1", "metabolite_1")
    exec(examples("../README.md", "python")[0], {})
    for page in ("results.md", "evidence.md"):
        done = command(*examples(page, "sh")[0].split()[1:])
        assert done.returncode == 0, done.stderr
    for made in ("chain.svg", "network.pdf", "to_share.html", "out/export/findings.xlsx"):
        assert (tmp_path / made).stat().st_size > 1000


def test_links_between_pages_lead_somewhere():
    for page in [*DOCS.rglob("*.md"), *DOCS.parent.glob("*.md")]:
        for file, anchor in re.findall(r"\]\((?!http)([^#)]*)#?([^)]*)\)", page.read_text("utf-8")):
            target = page.parent / file if file else page
            assert target.exists(), (page, file)
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text("utf-8").lower(), re.MULTILINE)
                assert anchor in [re.sub(r"[^\w -]", "", one).replace(" ", "-") for one in headings]


def test_the_commands_and_the_python_example_for_ones_own_data_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    mg.simulate(subjects=8, taxa=8, genes=8, metabolites=6, chains=2, confounders=1).write(
        tmp_path
    ).unlink()
    for line in examples("own-data.md", "sh")[0].splitlines():
        assert command(*line.split()[1:]).returncode == 0
    names = {}
    exec(examples("own-data.md", "python")[0], names)
    for results in (names["results"], mg.open_results("results")):
        assert len(results.unrollings(base="T", richer="TGM")) > 0


def test_the_examples_of_forecasts_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    mg.simulate(design="communities", visits=3, taxa=8, metabolites=4).write(tmp_path)
    names = {}
    for example in examples("forecasts.md", "python"):
        exec(example, names)
    assert len(names["batch"]) == 6
    for line in examples("forecasts.md", "sh")[0].splitlines():
        done = command(*line.split()[1:])
        assert done.returncode == 0, done.stderr


def test_the_examples_for_one_table_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(1)
    sex = rng.choice(["f", "m"], 200)
    frame = pd.DataFrame({"sex": sex, "height": 165 + 12 * (sex == "m") + 5 * rng.normal(size=200)})
    frame.to_csv("table.csv", index=False)
    assert command(*examples("miic.md", "sh")[0].split()[1:]).returncode == 0
    names = {"mg": mg}
    exec(examples("miic.md", "python")[0], names)
    assert names["edges"].iloc[0, :3].tolist() == ["sex", "height", "genuine"]
    assert len(pd.read_csv("edges.csv")) == 1


def test_the_api_reference_lists_everything_public():
    listed = set(re.findall(r"^   ([\w.]+)$", (DOCS / "api.md").read_text("utf-8"), re.MULTILINE))
    public = {*mg.__all__, *(f"plot.{name}" for name in mg.plot.__all__)} - {"plot"}
    # The methods that are meant for users are those with an example.
    public |= {
        f"{kind.__name__}.{name}"
        for kind in (mg.Results, mg.Plan, mg.Status, mg.Study, mg.Cohort, mg.Forecaster)
        for name, method in inspect.getmembers(kind, inspect.isfunction)
        if ">>>" in (method.__doc__ or "")
    }
    assert public - listed == set()
