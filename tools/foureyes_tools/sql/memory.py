"""Large previews take turns, because they share the memory of one process."""

import ctypes
import sys
import threading

_TURNS = threading.BoundedSemaphore(1)


def take_turn(seconds: float) -> bool:
    return _TURNS.acquire(timeout=seconds)


def end_turn() -> None:
    # glibc keeps what a thread has freed for that thread, so ten previews in turn would add up as if they ran at once.
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)
    _TURNS.release()
