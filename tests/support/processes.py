"""Running the commands as separate processes."""

import subprocess
import sys
import time
from contextlib import contextmanager

import psutil

COMMAND = [sys.executable, "-m", "metalica_grid"]
PATIENCE = 300  # seconds; only there to turn a hang into a failure


def command(*arguments, **options):
    words = [*COMMAND, *map(str, arguments)]
    return subprocess.run(words, capture_output=True, text=True, timeout=PATIENCE, **options)


@contextmanager
def started(log, *arguments, through=(), **options):
    """Start a command in a process group of its own, as a terminal would."""
    # A shell ignores Ctrl-C for its background jobs, and the tests may be one.
    launch = "import signal, runpy; signal.signal(2, signal.default_int_handler); "
    launch += "runpy.run_module('metalica_grid', run_name='__main__')"
    with log.open("w") as output:
        words = [*through, sys.executable, "-c", launch, *map(str, arguments)]
        driver = psutil.Popen(words, stdout=output, stderr=output, process_group=0, **options)
    try:
        yield driver
    finally:
        if driver.poll() is None:
            driver.terminate()
        driver.wait(PATIENCE)


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not (answer := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return answer


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def listeners(processes):
    """The (host, port) of every socket that these processes listen on."""
    sockets = [one for process in processes for one in process.net_connections()]
    return {tuple(one.laddr) for one in sockets if one.status == psutil.CONN_LISTEN}
