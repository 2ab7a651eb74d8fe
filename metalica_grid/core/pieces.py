"""Work that proves long only once it has begun, and can then be cut into pieces."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

Value = TypeVar("Value")
Performer = Callable[[Sequence[Callable[[], Any]]], list[Any]]

_PERFORMER = ContextVar[Performer | None]("performer", default=None)


def performed(pieces: Sequence[Callable[[], Value]]) -> list[Value]:
    """Give each piece's value. They must be independent, and picklable for other workers."""
    performer = _PERFORMER.get()
    return performer(pieces) if performer else [piece() for piece in pieces]


@contextmanager
def performing_by(performer: Performer) -> Iterator[None]:
    token = _PERFORMER.set(performer)
    try:
        yield
    finally:
        _PERFORMER.reset(token)
