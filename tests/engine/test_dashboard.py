"""The dashboard answers only to its link, and the link stays with its user."""

import base64
import os
import pty
import re
import select
import socket
import socketserver
import threading
from contextlib import contextmanager, nullcontext, redirect_stderr, suppress
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest
from bokeh.util.token import get_token_payload
from cohorts import write_study
from places import ROOT
from tornado.routing import PathMatches, RuleRouter

import metalica_grid as mg
from metalica_grid.engine.clusters.dashboard import WorkerWithoutHttp
from metalica_grid.engine.clusters.jobs import job_script
from metalica_grid.engine.clusters.local import LocalWorkers
from metalica_grid.engine.clusters.profile import load_profile
from metalica_grid.io.folder.layout import Folder

WEBSOCKET = {
    "Connection": "Upgrade",
    "Upgrade": "websocket",
    "Sec-WebSocket-Version": "13",
    "Sec-WebSocket-Key": base64.b64encode(bytes(16)).decode(),
}


@pytest.fixture
def link(client, tmp_path):
    folder = Folder(tmp_path / "out")
    with folder.claimed():
        return link_in(LocalWorkers(client).greeting(folder, on_screen=True)[0])


def link_in(text):
    return urlsplit(re.search(r"http://\S+", text)[0])


def secret_of(link):
    return link.path.split("/")[1]


def ask(link, path, method="GET", headers=()):
    connection = HTTPConnection(link.netloc)
    try:
        connection.request(method, path, headers=dict(headers))
        answer = connection.getresponse()
        return answer.status, f"{answer.headers}{answer.read().decode(errors='replace')}"
    finally:
        connection.close()


def routes(client):
    """A path for each rule of the scheduler's web applications."""

    def patterns(router):
        for rule in router.rules:
            if isinstance(rule.target, RuleRouter):
                yield from patterns(rule.target)
            elif isinstance(rule.matcher, PathMatches):
                yield rule.matcher.regex.pattern

    main = client.cluster.scheduler.http_application
    found = {one for app in (main, *main.applications) for one in patterns(app.default_router)}
    paths = (re.sub(r"\(.*?\)", "1", one).replace("/?", "").rstrip("$") for one in found)
    return sorted({path or "/" for path in paths})


def test_every_route_refuses_a_request_without_the_secret(client, link):
    paths, secret = routes(client), secret_of(link)
    kinds = ["/status", "/status/ws", "/eventstream", "/metrics", "/health", "/sitemap.json"]
    kinds += ["/json/identity.json", "/info/main/logs.html", "/proxy/1/1/1", "/statics/1"]
    assert {*kinds, "/static/1", "/"} <= set(paths)
    asked = [(path, "GET", ()) for path in paths]
    asked += [(path, "GET", WEBSOCKET) for path in paths if path.endswith(("/ws", "stream"))]
    asked += [(path, method, ()) for path in kinds for method in ("POST", "HEAD", "OPTIONS")]
    wrong = (secret[:-1], f"{secret}0", "0" * len(secret), "%C3%A9", f"/{secret}")
    asked += [(f"/{start}/status", "GET", ()) for start in wrong]
    for request in asked:
        status, text = ask(link, *request)
        assert status == 403 and secret not in text, request


def test_no_answer_holds_the_secret(client, link):
    secret, referer = secret_of(link), {"Referer": link.geturl()}
    # Bokeh's pages are all served alike, and are slow to build.
    pages = client.cluster.scheduler.http_application.applications[0].app_paths - {"/status"}
    for path in routes(client):
        if f"/{path.split('/')[1]}" not in pages and not path.startswith("/api/"):
            status, text = ask(link, f"/{secret}{path}", headers=referer)
            assert "Open the whole link" not in text and secret not in text, path
    status, page = ask(link, link.path, headers=referer)
    session = get_token_payload(re.search(r'"token":"([^"]+)"', page)[1])
    assert status == 200 and session["headers"] and secret not in str(session)
    assert secret not in str([client.scheduler_info(), client.get_scheduler_logs()])


def test_workers_and_nannies_serve_no_http(client):
    def ports(dask_worker):
        import psutil

        listening = psutil.Process().net_connections()
        return [one.laddr.port for one in listening if one.status == psutil.CONN_LISTEN]

    assert all(own == [urlsplit(address).port] for address, own in client.run(ports).items())
    assert not any(hasattr(nanny, "http_server") for nanny in client.cluster.workers.values())


@contextmanager
def forwarded(port):
    """Give another local port that leads to this one, as `ssh -L` does."""

    class Forward(socketserver.BaseRequestHandler):
        def handle(self):
            with socket.create_connection(("127.0.0.1", port)) as far, suppress(OSError):
                other = {self.request: far, far: self.request}
                while data := (end := select.select(list(other), [], [])[0][0]).recv(65536):
                    other[end].sendall(data)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Forward) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        try:
            yield server.server_address[1]
        finally:
            server.shutdown()


def test_a_browser_shows_live_progress_from_the_link_through_a_tunnel(browser, client, link):
    def shows(text):
        return f"""() => window.Bokeh?.documents[0] && [...Bokeh.documents[0].all_models].some(
            model => model.data?.["show-name"]?.includes("watched")
                && model.data.done.includes("{text}"))"""

    with forwarded(link.port) as port, browser.new_page() as page:
        base, refused = f"http://localhost:{port}/{secret_of(link)}/dask", []
        page.set_default_timeout(120_000)
        page.route(lambda url: urlsplit(url).hostname != "localhost", lambda route: route.abort())
        page.on("response", lambda answer: answer.status == 403 and refused.append(answer.url))
        page.goto(f"{base}/status")
        held = []
        for number in (1, 2):
            held.append(client.submit(abs, number, key=f"watched-{number}"))
            page.wait_for_function(shows(f"{number} / {number}"))
        page.click("text=Info")
        page.click("text=Logs")
        assert page.url == f"{base}/info/main/logs.html"
        assert (refused, page.context.cookies()) == ([], [])


def test_a_terminal_is_shown_the_link(client, link, tmp_path, monkeypatch):
    shared = nullcontext(LocalWorkers(client))
    monkeypatch.setattr("metalica_grid.engine.clusters.local.local_cluster", lambda _: shared)
    study = write_study(tmp_path, '[grid]\nomics = "T"\n[methods.dbn]')
    screen, terminal = pty.openpty()
    monkeypatch.setenv("TERM", "dumb")  # no progress bar, which nobody here would drain
    with os.fdopen(screen, "rb", 0) as shown, os.fdopen(terminal, "w") as tty, redirect_stderr(tty):
        mg.run(study, tmp_path / "shown", workers=2)
        assert link_in(shown.read(4096).decode()) == link


def test_the_workers_of_a_job_serve_no_http_either(tmp_path):
    profile = load_profile(ROOT / "cluster" / "slurm.toml")
    worker_class = f"{WorkerWithoutHttp.__module__}.{WorkerWithoutHttp.__name__}"
    assert f"--no-dashboard --worker-class {worker_class}" in job_script(profile, Folder(tmp_path))
