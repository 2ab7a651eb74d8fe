"""Every command and code block of the manual runs as it is written, and prints what it shows."""

import contextlib
import inspect
import io
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
from places import ROOT, reference_data
from processes import COMMAND, PATIENCE
from queues import QUEUES
from simple_series import simulate_series

import metalica_grid as mg
from metalica_grid.io.public.catalogue import read_catalogue

DOCS = ROOT / "docs"
WITH_BLOCKS = sorted(one.name for one in DOCS.glob("*.md") if re.search(r"```\w", one.read_text()))


@pytest.fixture
def follow(server, tmp_path, monkeypatch):
    """Follow a page in an empty folder. Its downloads come from the test's own server."""
    (folder := tmp_path / "empty").mkdir()
    monkeypatch.chdir(folder)
    shell = f"""set -e; metalica-grid() {{
        if [ "$1" = fetch ]; then set -- "$@" --mirror {server.url}; fi; {shlex.join(COMMAND)} "$@"
    }}; trap 'pwd > {tmp_path}/where' EXIT\n"""

    def follow_page(page):
        for name in re.findall(r"^metalica-grid fetch (\w+)", page, re.MULTILINE):
            for file in read_catalogue()[name].files:
                (server.folder / file.path).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(reference_data(file.path), server.folder / file.path)
        names, printed = {}, ""
        for language, block in re.findall(r"```(\w+)\n(.*?)```", page, re.DOTALL):
            if language == "sh":
                printed = subprocess.check_output(
                    ["bash", "-c", shell + block], text=True, timeout=PATIENCE
                )
                monkeypatch.chdir((tmp_path / "where").read_text().strip())
            elif language == "python":
                with contextlib.redirect_stdout(io.StringIO()) as output:
                    exec(block, names)
                printed = output.getvalue()
            elif language == "toml":  # its first line names its file
                Path(re.match(r"# (\S+\.toml)\n", block)[1]).write_text(block)
            else:
                shown = (re.escape(" ".join(part.split())) for part in block.split("...\n"))
                assert re.search(".*".join(shown), " ".join(printed.split())), printed
        figures = {*re.findall(r"\]\(figures/(.*)\)", page)} - {"dashboard.png"}
        assert figures == {path.name for path in Path().glob("*.png")}

    return follow_page


@pytest.mark.parametrize("name", sorted({*WITH_BLOCKS} - {"clusters.md", "study-file.md"}))
def test_a_page_gives_what_it_shows(follow, name):
    follow((DOCS / name).read_text("utf-8"))


def test_the_study_file_with_its_own_constraint_is_planned(follow):
    follow((DOCS / "study-file.md").read_text("utf-8"))
    simulate_series(per_layer=4).write(Path("series.tsv"))
    assert {one.cell["constraint"] for one in mg.plan("study.toml").experiments} == {
        "skeleton",
        "mine",
    }


@pytest.mark.slurm
def test_the_sweep_runs_through_slurm(follow, tmp_path):
    """With a small part of its grid, and on two cores of this machine alone."""
    sweep = (ROOT / "experiments/paper.toml").read_text().partition("[methods")[0]
    sweep += '[grid]\nomics = ["T", "TGM"]\nalignment = "unaligned"\n[evidence]\nswaps = 2\n'
    Path("experiments").mkdir()
    Path("experiments/paper.toml").write_text(sweep)
    page = (DOCS / "clusters.md").read_text("utf-8").replace("max_jobs = 8", "max_jobs = 1")
    with QUEUES["slurm"].running(tmp_path / "slurm"):
        follow(page.replace("cores = 8", 'cores = 2\ninterface = "lo"'))


def test_links_between_pages_lead_somewhere():
    for page in [*DOCS.rglob("*.md"), *DOCS.parent.glob("*.md")]:
        for file, anchor in re.findall(r"\]\((?!http)([^#)]*)#?([^)]*)\)", page.read_text("utf-8")):
            target = page.parent / file if file else page
            assert target.exists(), (page, file)
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text("utf-8").lower(), re.MULTILINE)
                assert anchor in [re.sub(r"[^\w -]", "", one).replace(" ", "-") for one in headings]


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
