import shutil
import threading
from dataclasses import replace
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from importlib import import_module

import pytest
from cohorts import ODD_NAMES, raw_study
from hypothesis import settings
from places import reference_data, skip_outside_ci

import metalica_grid as mg

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_configure(config):
    # dcor compiles on import, and two workers that fill one numba cache at once can crash.
    if config.getoption("numprocesses") and not hasattr(config, "workerinput"):
        import_module("dcor")


@pytest.hookimpl(tryfirst=True)  # before xdist reads the groups
def pytest_collection_modifyitems(items):
    """Give each file to one worker, and likewise all the tests of the runs that files share."""
    runs = {"demo", "no_findings", "odd", "communities", "designed"}
    group = {item: "runs" if runs & {*item.fixturenames} else item.path.stem for item in items}
    for item in items:
        item.add_marker(pytest.mark.xdist_group(group[item]))
    # A worker that began one of these last would leave the other idle for minutes.
    long = {
        "queues",
        "cli",
        "run",
        "runs",
        "clusters",
        "folder",
        "raw_files",
        "docs",
        "hosts",
        "failed_experiments",
    }
    items.sort(key=lambda item: group[item].removeprefix("test_") not in long)


@pytest.fixture(scope="session")
def published():
    """The authors' series and matrices."""
    return reference_data("metalica/Data").parent


@pytest.fixture(scope="session")
def raw():
    """The data sets ihmp, mars and examples."""
    reference_data("raw/curated_mars")
    reference_data("raw/qiime2")
    return reference_data("raw/ihmp_derived").parent


@pytest.fixture(scope="session")
def miic_data():
    return reference_data("miic")


@pytest.fixture(scope="session")
def client():
    """A real two-worker cluster, shared by the tests that do not need their own."""
    from metalica_grid.engine.clusters.local import local_cluster

    with local_cluster(2) as cluster:
        yield cluster.client


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if program is None:
        skip_outside_ci("install Chromium, and put it on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture(scope="session")
def demo(client, tmp_path_factory):
    """The demo's results, and the cohort behind them."""
    folder, cohort = tmp_path_factory.mktemp("demo"), mg.simulate()
    return mg.run(cohort.write(folder / "cohort"), folder / "out", client=client), cohort


@pytest.fixture(scope="session")
def no_findings(client, tmp_path_factory):
    """The results of a cohort without links."""
    folder = tmp_path_factory.mktemp("null")
    cohort = mg.simulate(subjects=12, taxa=8, genes=8, metabolites=6, chains=0, confounders=0)
    return mg.run(cohort.write(folder / "cohort"), folder / "out", client=client)


@pytest.fixture(scope="session")
def odd(client, tmp_path_factory):
    """The results of two chains whose names other programs would run or cut."""
    cohort = mg.simulate(subjects=25, taxa=6, genes=5, metabolites=5, chains=2, confounders=1)
    linked = cohort.links["source"][:6]
    names = dict(zip(linked, ODD_NAMES, strict=True))
    layers = {layer: table.rename(columns=names) for layer, table in cohort.layers.items()}
    study = raw_study(
        replace(cohort, layers=layers),
        methods={"dbn": {"max_parents": [3, 4], "constraint": ["skeleton", "augmented"]}},
        grid={"omics": ["T", "TGM"]},
        evidence={"swaps": 2},
    )
    return mg.run(study, tmp_path_factory.mktemp("odd"), client=client)


@pytest.fixture(scope="session")
def communities(client, tmp_path_factory):
    """The results of designed communities."""
    folder = reference_data("bench/venturelli")
    study = {
        "samples": {"file": "samples.tsv", "subject": "subject", "time": "hour"},
        "layers": {
            one: {"file": f"{one}.tsv", "values": "absolute"} for one in ("taxa", "metabolites")
        },
    }
    out = tmp_path_factory.mktemp("communities")
    return mg.run(mg.load_study(study, folder), out / "out", client=client)


@pytest.fixture(scope="session")
def designed(client, tmp_path_factory):
    """The results of six long series in two groups, with an event, an outcome and loads."""
    sizes = {"taxa": 8, "genes": 5, "metabolites": 5, "chains": 2, "confounders": 0}
    design = {"events": 1, "outcomes": 1, "groups": 2, "loads": True}
    study = mg.simulate(subjects=6, visits=60, **sizes, **design).study()
    study |= {"grid": {"omics": ["T", "TGM"]}, "evidence": {"swaps": 1}}
    return mg.run(mg.load_study(study), tmp_path_factory.mktemp("designed"), client=client)


@pytest.fixture(scope="session")
def named(demo, tmp_path_factory):
    """The demo's report, with names as real tables have them."""
    labels = {
        "taxon_14": "Escherichia coli",
        "taxon_19": "Anaerotruncus colihominis",
        "taxon_01": "Eubacterium siraeum",
        "gene_06": "PWY_4041_gamma_glutamyl_cycle_and_a_name_that_goes_on_for_much_too_long",
        "gene_01": "PWY-40410: another",
        "metabolite_10": "(+)-catechin",
        "metabolite_01": "(-)-catechin",
        "metabolite_02": "1,2-propanediol",
        "metabolite_03": "HMDB0000089",
        "metabolite_04": "pipecolate",
        "metabolite_05": "C16 carnitine",
        "metabolite_06": "β-alanine",
        "gene_02": "1.1.1.1",
        "taxon_02": "Eisenbergiella colihominis",
    }
    path = tmp_path_factory.mktemp("named") / "report.html"
    return mg.write_report(mg.open_results(demo[0].path, labels=labels), path), labels


class Handler(SimpleHTTPRequestHandler):
    def log_request(self, *_):
        self.server.asked.append(self.path[1:])

    def copyfile(self, source, outputfile):
        outputfile.write(source.read(2 if self.path[1:] == self.server.breaks_off else -1))


@pytest.fixture
def server(tmp_path, monkeypatch):
    """A real web server on loopback, which serves its `folder` and lists what it was `asked`."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), partial(Handler, directory=tmp_path / "served")) as web:
        web.folder, web.url = tmp_path / "served", f"http://127.0.0.1:{web.server_port}"
        web.asked, web.breaks_off = [], None
        threading.Thread(target=web.serve_forever, args=[0.01], daemon=True).start()
        yield web
        web.shutdown()


@pytest.fixture(scope="session")
def fitted():
    """A model of designed communities, and their truth."""
    sizes = {"subjects": 50, "visits": 3, "taxa": 6, "metabolites": 4, "chains": 2}
    cohort = mg.simulate(design="communities", **sizes)
    return mg.fit(cohort.study()), cohort
