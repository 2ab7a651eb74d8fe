"""Dask's web servers: the scheduler's answers only to a secret, and the workers have none.

Loopback is no protection, since everyone on a login node shares it.
"""

import secrets
from typing import Any

from distributed import Scheduler, Worker
from tornado import web
from tornado.httputil import HTTPMessageDelegate, HTTPServerRequest
from tornado.routing import Router

# Dask's Info pages look for their styles one level too high. This keeps that below the secret.
_SPARE_LEVEL = "/dask"


class _Refusal(web.RequestHandler):
    def prepare(self) -> None:
        self.set_status(403)
        self.finish("Open the whole link that metalica-grid gave when this run began.")


class _Gate(Router):
    """Passes on the requests whose path starts with the secret, and leaves no trace of it in them.

    A cookie would not do: browsers send it to every port of a host, and so to other users' servers.
    """

    def __init__(self, dashboard: Router, secret: str) -> None:
        self._dashboard, self._prefix = dashboard, f"/{secret}"
        self._refusal = web.Application([(".*", _Refusal)], log_function=lambda _: None)

    def find_handler(self, request: HTTPServerRequest, **kwargs: Any) -> HTTPMessageDelegate | None:
        start, rest = request.path[: len(self._prefix)], request.path[len(self._prefix) :]
        if not (secrets.compare_digest(start.encode(), self._prefix.encode()) and rest[:1] == "/"):
            return self._refusal.find_handler(request, **kwargs)
        rest = rest.removeprefix(_SPARE_LEVEL)
        # Dask would redirect from the root to an absolute path, which lacks the secret.
        request.path = "/status" if rest == "/" else rest
        request.uri = f"{request.path}?{request.query}" if request.query else request.path
        request.headers.pop("Referer", None)  # Bokeh writes a request's headers into its page
        return self._dashboard.find_handler(request, **kwargs)


class GuardedScheduler(Scheduler):
    def start_http_server(self, *args: Any, **kwargs: Any) -> None:
        """Put the gate up before the event loop can accept a first request."""
        super().start_http_server(*args, **kwargs)
        secret = secrets.token_hex(16)
        self.http_server.request_callback = _Gate(self.http_application, secret)
        self.status_path = f"/{secret}{_SPARE_LEVEL}/status"


class WorkerWithoutHttp(Worker):
    def start_http_server(self, *args: Any, **kwargs: Any) -> None:
        """Open none. The scheduler's dashboard shows the workers' state and logs."""
