"""The numba options that every kernel is compiled with."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

# Releasing the GIL lets a worker answer the scheduler during a long kernel.
_OPTIONS: dict[str, Any] = {"cache": True, "nogil": True, "error_model": "numpy"}


def kernel(function: Function) -> Function:
    """Compile on first use, and keep the machine code on disk."""
    return cast(Function, numba.njit(**_OPTIONS)(function))


def summing_kernel(function: Function) -> Function:
    """Compile like `kernel`, and let sums be reordered so that their loops vectorise."""
    return cast(Function, numba.njit(fastmath={"reassoc", "contract"}, **_OPTIONS)(function))
