"""Collecting garbage less often, in the processes that are ours alone."""

import atexit
import gc


def collect_seldom() -> None:
    """The libraries hold a million objects. Going through them all would take a tenth of a run."""
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
