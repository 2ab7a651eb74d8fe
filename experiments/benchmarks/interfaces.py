"""How long users wait for each feature: as a command, in Python, and on the page."""

import shutil
import subprocess
import sys
import tempfile
import time
import tomllib
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from inputs import present
from measure import EXPERIMENTS, print_table, seconds
from playwright.sync_api import sync_playwright

import metalica_grid as mg

Features = Iterator[tuple[str, Callable[[], object]]]


def command(*arguments: object) -> Callable[[], object]:
    words = [sys.executable, "-m", "metalica_grid", *map(str, arguments)]
    return partial(subprocess.run, words, check=True, capture_output=True)


def of_results(out: Path) -> Features:
    """Each query opens the folder anew, as a script's first one does."""
    results = mg.open_results(out)
    yield "Command: status", command("status", out)
    yield "Command: report", command("report", out, "--out", out.parent / "again.html")
    yield "Command: export", command("export", out, "--out", out.parent / "exported")
    for table in (one for one in results.tables.values() if one.is_in(results)):
        yield f"Python: {table.query}", lambda one=table: getattr(mg.open_results(out), one.query)()
    yield "Python: compare", partial(mg.compare, out, out)
    figures = {
        "chain": [results.chains().iloc[0]],
        "design": [],
        "network": [results.links(top=20)],
        "unrolled_share": [],
    }
    for name, shown in figures.items():
        draw = partial(getattr(mg.plot, name), results, *shown)
        yield f"Python: plot.{name}", lambda draw=draw: draw().savefig(out.parent / "figure.png")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        yield "Page: opening", partial(page.goto, (out / "report.html").as_uri())
        unfold = "document.querySelectorAll('details').forEach((one) => (one.open = true))"
        yield "Page: unfolding all", lambda: (page.evaluate(unfold), page.screenshot())


def of_study(study: Path, data: Path, out: Path) -> Features:
    loaded = mg.load_study(study, data)
    yield "Command: plan", command("plan", study, "--data", data)
    yield "Command: run", command("run", study, "--data", data, "--out", out)
    yield "Command: run, again", command("run", study, "--data", data, "--out", out)
    yield "Python: test", partial(mg.test, loaded)
    yield from of_results(out)


def of_forecasts(study: Path, data: Path, out: Path) -> Features:
    yield "Command: fit", command("fit", study, "--data", data, "--out", out)
    results, models = mg.open_results(out), []
    names, layers = results.variables.names, results.variables.layer
    start, aim = dict.fromkeys(names[layers == "taxa"][:12], 0.01), names[layers != "taxa"][0]
    yield "Python: fit", lambda: models.append(mg.fit(mg.load_study(study, data)))
    yield "Python: predict", lambda: models[-1].predict(start)
    yield "Python: what_if", lambda: models[-1].what_if(start, drop=next(iter(start)))
    yield "Python: design", lambda: models[-1].design(aim)
    designed, table = out.parent / "designed.csv", out.parent / "table.csv"
    yield "Command: design", command("design", out, "--maximize", aim, "--out", designed)
    yield "Command: predict", command("predict", out, designed, "--out", table)
    dropped = "--drop", next(iter(start)), "--out", table.with_stem("change")
    yield "Command: what-if", command("what-if", out, designed, *dropped)


def of_init(study: Path, data: Path, out: Path) -> Features:
    loaded = tomllib.loads(study.read_text())
    samples, tables = loaded["samples"], loaded["layers"].items()
    layers = [f"{layer}={data / own['file']}" for layer, own in tables]
    layers += ["--subject", samples["subject"], "--time", samples["time"]]
    yield "Command: init", command("init", data / samples["file"], *layers, "--out", out)


def of_analyze(data: Path, out: Path) -> Features:
    published = {"T": "t_alignment*", "TGM": "t_g_m_alignment_sr7d_nboots*"}
    networks = {k: next(data.glob(f"Networks/DBN*ibd_{one}")) for k, one in published.items()}
    named = (f"{subset}={path}" for subset, path in networks.items())
    yield "Command: analyze", command("analyze", *named, "--out", out / "by command")
    yield "Python: analyze", partial(mg.analyze, networks, out / "from Python")


def of_miic(table: Path, out: Path, *ignore: str) -> Features:
    yield "Command: miic", command("miic", table, "--out", out, *(f"--ignore={k}" for k in ignore))
    yield "Python: miic", partial(mg.miic, table, ignore=ignore)


def of_power(subjects: int, visits: int) -> Features:
    yield "Command: power", command("power", "--subjects", subjects, "--visits", visits)
    yield "Python: power", partial(mg.power, subjects=subjects, visits=visits)


def waited(features: Features) -> dict[str, str]:
    found = {}
    for name, work in features:
        start = time.perf_counter()
        work()
        found[name] = seconds(time.perf_counter() - start)
    return found


def main(data: Path) -> bool:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        trial = mg.simulate(seed=7, events=1, groups=2).write(folder / "trial")
        cultures = mg.simulate(seed=7, design="communities", subjects=50, visits=3)
        mg.test(trial)  # so that no time goes on compiling
        small = waited(of_study(trial, trial.parent, folder / "small" / "out"))
        small |= waited(of_init(trial, trial.parent, folder / "small.toml"))
        small |= waited(of_miic(trial.parent / "metabolites.tsv", folder / "small.csv", "sample"))
        small |= waited(of_power(20, 6))
        study = cultures.write(folder / "cultures")
        small |= waited(of_forecasts(study, study.parent, folder / "small" / "model"))
        study = EXPERIMENTS / "ihmp.toml"
        large = waited(of_study(study, data.parent / "raw", folder / "large" / "out"))
        large |= waited(of_init(study, data.parent / "raw", folder / "large.toml"))
        large |= waited(of_analyze(data, folder / "analyzed"))
        if present(data, "miic"):
            table = data.parent / "miic" / "inputs" / "hematoData.csv"
            large |= waited(of_miic(table, folder / "large.csv"))
        large |= waited(of_power(200, 12))
        study, bench = EXPERIMENTS / "communities.toml", data.parent / "bench"
        large |= waited(of_forecasts(study, bench, folder / "large" / "model"))
    rows = ([name, small.get(name, ""), large.get(name, "")] for name in small | large)
    print_table("Wall times", ["Feature", "Small, simulated", "Large, real"], rows)
    return True
