"""The numba options that every kernel is compiled with."""

import fcntl
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from hashlib import sha256
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache, IndexDataCacheFile

Function = TypeVar("Function", bound=Callable[..., Any])

# Releasing the GIL lets a worker answer the scheduler during a long kernel.
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
_OPTIONS |= {"_nrt": True, "fastmath": False}  # or a kernel would take them from its first caller
_INNER = {"_nrt": False, "no_cpython_wrapper": True}  # its code is saved within its callers'
_REORDERED = {"reassoc", "contract"}
_LONGEST_WAIT, _NAP = 120.0, 0.02  # seconds; the other process may have been suspended


class _SharedCache(FunctionCache):
    """A cache in which each CPU type and signature has files of its own.

    numba numbers a function's files without a lock. Two processes that compile it at once, for
    different CPUs or arguments, can take the same number, and later run each other's code.
    """

    def __init__(self, function: Any) -> None:
        super().__init__(function)
        self.turn = ExitStack()

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        self._choose_files(sig, target_context.codegen())
        if (found := super().load_overload(sig, target_context)) is None and self._take_turn():
            found = super().load_overload(sig, target_context)
        return found

    def _take_turn(self) -> bool:
        """Wait while another process compiles this function, so that it is done only once."""
        with suppress(OSError):  # some file systems have no locks
            self._impl.locator.ensure_cache_path()
            path = Path(f"{self._cache_file._index_path}.lock")
            lock = self.turn.enter_context(path.open("a"))
            for _ in range(int(_LONGEST_WAIT / _NAP)):
                with suppress(BlockingIOError):
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    return True
                time.sleep(_NAP)
        return False

    def save_overload(self, sig: Any, data: Any) -> None:
        self._choose_files(sig, data.codegen)
        with suppress(OSError):  # a full disk costs only the time to compile again
            super().save_overload(sig, data)

    def _choose_files(self, sig: Any, codegen: Any) -> None:
        # The index is saved before the code, so it must never point to an earlier version's file.
        source = self._impl.locator.get_source_stamp()
        entry = repr((self._index_key(sig, codegen), source, numba.__version__))
        name = f"{self._impl.filename_base}.{sha256(entry.encode()).hexdigest()[:16]}"
        self._cache_file = IndexDataCacheFile(self.cache_path, name, source)


def _compiled(function: Function, **options: Any) -> Function:
    dispatcher = numba.njit(**_OPTIONS | options)(function)
    with suppress(RuntimeError):  # neither the install nor the home folder can be written to
        dispatcher._cache = cache = _SharedCache(function)
        compile_ = dispatcher.compile

        def compile_in_turn(signature: Any) -> Any:
            with cache.turn:
                return compile_(signature)

        dispatcher.compile = compile_in_turn
    return cast(Function, dispatcher)


def kernel(function: Function) -> Function:
    """Compile on first use, and keep the machine code on disk if there is a place."""
    return _compiled(function)


def summing_kernel(function: Function) -> Function:
    """Compile like `kernel`, and let sums be reordered so that their loops vectorise."""
    return _compiled(function, fastmath=_REORDERED)


def lean_kernel(function: Function) -> Function:
    """Compile like `kernel` a function that makes no array, and returns none.

    It counts no references to arrays, which is most of the cost of a short call.
    """
    return _compiled(function, _nrt=False)


def lean_summing_kernel(function: Function) -> Function:
    return _compiled(function, _nrt=False, fastmath=_REORDERED)


def inner_kernel(function: Function) -> Function:
    """Compile like `lean_kernel` a function that only kernels can call, in half the time."""
    return cast(Function, numba.njit(**_OPTIONS | _INNER)(function))


def inner_summing_kernel(function: Function) -> Function:
    return cast(Function, numba.njit(**_OPTIONS | _INNER | {"fastmath": _REORDERED})(function))
