"""The numba options that every kernel is compiled with."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

# Releasing the GIL lets a worker answer the scheduler during a long kernel.
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy"}


def _compiled(function: Function, **options: Any) -> Function:
    dispatcher = numba.njit(**_OPTIONS, **options)(function)
    with suppress(RuntimeError):  # neither the install nor the home folder can be written to
        dispatcher.enable_caching()
    return cast(Function, dispatcher)


def kernel(function: Function) -> Function:
    """Compile on first use, and keep the machine code on disk if there is a place."""
    return _compiled(function)


def summing_kernel(function: Function) -> Function:
    """Compile like `kernel`, and let sums be reordered so that their loops vectorise."""
    return _compiled(function, fastmath={"reassoc", "contract"})
