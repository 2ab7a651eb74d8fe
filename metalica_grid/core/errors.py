"""The errors that users are meant to see, and help in wording them."""

import errno
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from difflib import get_close_matches

_FULL: dict[int | None, str] = {
    errno.ENOSPC: "The disk is full",
    errno.EDQUOT: "Your disk quota is used up",
}


class InputError(ValueError):
    """An input cannot be used as it is. The message says where the fault is and how to fix it."""


class TooFewPairsError(InputError):
    """The series cannot support lagged edges."""


class TooManyError(InputError):
    """A table would be past its limit of rows."""


class ClusterError(InputError):
    """The cluster cannot run the work. Finished work is kept."""


class FullDiskError(OSError):
    """A disk or a quota is full. The message names the place and the remedy."""


class Interrupted(KeyboardInterrupt):
    """A signal has ended the run. Finished work is kept."""

    def __init__(self, signal: int) -> None:
        super().__init__(signal)
        self.signal = signal


class FailedExperimentsWarning(UserWarning):
    """Some experiments of a run failed. The others are kept."""


class LeftOutWarning(UserWarning):
    """Some columns of an input, or some tables of a run, were left out. The others are kept."""


class OutsideDataWarning(UserWarning):
    """A forecast was asked for something unlike anything in the study. It is given all the same."""


def describe_error(error: BaseException) -> str:
    return str(error) if isinstance(error, FullDiskError) else f"{type(error).__name__}: {error}"


def is_full_disk(error: BaseException) -> bool:
    return isinstance(error, OSError) and error.errno in _FULL


@contextmanager
def writing_to(place: object) -> Iterator[None]:
    """Turn a full or read-only place into advice, also where a library has wrapped the error."""
    try:
        yield
    except (FullDiskError, InputError):
        raise
    except Exception as error:
        if isinstance(error, OSError) and error.errno in (errno.EACCES, errno.EROFS):
            raise InputError(f"You may not write to {place}. Choose another place.") from None
        cause: BaseException | None = error
        while cause and not is_full_disk(cause):
            cause = cause.__cause__ or cause.__context__
        if not isinstance(cause, OSError):
            raise
        advice = FullDiskError(
            f"{_FULL[cause.errno]} at {place}. Free some space there (the number of files may be "
            "limited too) or choose a place with more, and try again. Finished work is kept."
        )
        advice.errno = cause.errno
        raise advice from error


def in_words(words: Sequence[str]) -> str:
    """Join them as in "a, b and c"."""
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def suggest(word: object, known: Iterable[object]) -> str:
    """Return a sentence that offers the nearest known word, and lists the choices."""
    by_lower = {str(choice).lower(): str(choice) for choice in known}
    typed = str(word).lower()
    nearest = get_close_matches(typed, by_lower, n=1)
    nearest = nearest or [choice for choice in by_lower if len(typed) > 2 and typed in choice]
    choices = f"The choices are: {some(by_lower.values(), most=12)}."
    return f"Did you mean '{by_lower[nearest[0]]}'? {choices}" if nearest else choices


def some(names: Iterable[object], *, most: int = 5) -> str:
    """List the first few names and count the rest."""
    listed = [str(name) for name in names]
    rest = f" and {len(listed) - most} more" if len(listed) > most else ""
    return ", ".join(listed[:most]) + rest


def counted(number: int, noun: str) -> str:
    return f"1 {noun}" if number == 1 else f"{number:,} {noun}s"
