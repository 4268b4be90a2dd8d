"""Noticing a job that kills the process, so that it is not run again at every start."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from sqlalchemy import select

from foureyes.storage.store import OUTAGES, Store
from foureyes.storage.tables import flags

SUSPECT_FROM_START = 3
_CRASHES_ALONE = 2
_SECONDS_FOR_A_TURN = 20


class KeepsCrashing(Exception):
    """The process has died too often during this job."""


class CrashCounter:
    """A crash ends every job that is running. So suspects take turns, and a crash counts only against its own."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._turn = threading.Lock()

    @contextmanager
    def counting(self, name: str) -> Iterator[None]:
        """Raises `KeepsCrashing`. The count is stored first, and only a process that lives takes it back."""
        has_turn = self._turn.acquire(timeout=_SECONDS_FOR_A_TURN)
        try:
            crashes = self._count(f"crashes:{name}")
            try:
                yield
            finally:
                with suppress(*OUTAGES):
                    self._store_count(f"crashes:{name}", crashes)
        finally:
            if has_turn:
                self._turn.release()

    def _count(self, flag: str) -> int:
        with self._store.read() as connection:
            crashes = int(connection.execute(select(flags.c.value).where(flags.c.name == flag)).scalar() or 0)
        if crashes >= _CRASHES_ALONE:
            raise KeepsCrashing
        self._store_count(flag, crashes + 1)
        return crashes

    def _store_count(self, flag: str, crashes: int) -> None:
        with self._store.write(fenced=False) as connection:
            connection.execute(flags.delete().where(flags.c.name == flag))
            if crashes:
                connection.execute(flags.insert().values(name=flag, value=str(crashes)))
