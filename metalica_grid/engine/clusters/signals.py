"""Ending a run cleanly on Ctrl-C, SIGTERM or a lost terminal."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

from metalica_grid.core.errors import Interrupted

_STOPPING = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


@contextmanager
def _handled_by(handler: Callable[[int, Any], None]) -> Iterator[None]:
    before = {}
    if threading.current_thread() is threading.main_thread():
        # An ignored signal stays so, as under nohup.
        numbers = [n for n in _STOPPING if signal.getsignal(n) not in (signal.SIG_IGN, None)]
        before = {number: signal.signal(number, handler) for number in numbers}
    try:
        yield
    finally:
        for number, earlier in before.items():
            signal.signal(number, earlier)


def interruptible() -> AbstractContextManager[None]:
    """Raise Interrupted on a signal, so that every clean-up on the way out is run."""

    def interrupt(number: int, _: Any) -> None:
        raise Interrupted(number)

    return _handled_by(interrupt)


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Hold signals back until a step that must not be left half done is over."""
    held: list[int] = []
    try:
        with _handled_by(lambda number, _: held.append(number)):
            yield
    finally:
        if held:
            signal.raise_signal(held[0])
