"""How long users wait for each feature: as a command, in Python, and on the page."""

import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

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
    yield (
        "Command: design",
        command("design", out, "--maximize", aim, "--out", out.parent / "a.csv"),
    )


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
        study = cultures.write(folder / "cultures")
        small |= waited(of_forecasts(study, study.parent, folder / "small" / "model"))
        study = EXPERIMENTS / "ihmp.toml"
        large = waited(of_study(study, data.parent / "raw", folder / "large" / "out"))
        study, bench = EXPERIMENTS / "communities.toml", data.parent / "bench"
        large |= waited(of_forecasts(study, bench, folder / "large" / "model"))
    rows = ([name, small.get(name, ""), large.get(name, "")] for name in small | large)
    print_table("Wall times", ["Feature", "Small, simulated", "Large, real"], rows)
    return True
