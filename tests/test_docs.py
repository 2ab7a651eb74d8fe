"""The manual's examples run as they are written."""

import re
from pathlib import Path

from simple_series import simulate_series

DOCS = Path(__file__).parents[1] / "docs"


def examples(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text("utf-8"), re.DOTALL)


def test_the_python_example_runs_on_the_example_study(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    simulate_series(per_layer=4).write(tmp_path / "series.tsv")
    (tmp_path / "study.toml").write_text(examples("study-file.md", "toml")[0])
    names = {}
    exec(examples("results.md", "python")[0], names)
    best = names["results"].ranked_unrollings(base="T", richer="TGM").iloc[0]
    assert best.via == f"gene_{best.source[-1]} > metabolite_{best.source[-1]}"
    assert best.found_by == "dbn, pcmci"
