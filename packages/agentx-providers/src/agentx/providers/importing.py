"""Large imports."""

import gc
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_pausing = threading.Lock()


@contextmanager
def collector_paused() -> Iterator[None]:
    """An SDK or the price list is a mass of objects that all live on. Scanning them takes longer than making them."""
    # A host that tunes the collector itself is left alone.
    if not gc.isenabled() or gc.get_freeze_count() or not _pausing.acquire(blocking=False):
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.unfreeze()  # together these move everything to the oldest generation, unscanned
        gc.enable()
        _pausing.release()
