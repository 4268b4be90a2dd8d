"""Showing that a slow job is at work, until it ends: by Slack's agent status, or else by a line that names the step."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from contextvars import copy_context
from dataclasses import replace
from typing import Self

import structlog
from cachetools import TTLCache

from foureyes.common import logs
from foureyes.slack import agent_status, blocks
from foureyes.slack.agent_status import AgentStatus
from foureyes.slack.api import SlackRefused, SlackUnavailable
from foureyes.slack.blocks import Post
from foureyes.slack.posting import Poster
from foureyes.slack.threads import SlackThread
from foureyes.storage.fence import LostClaim
from foureyes.storage.store import OUTAGES, Store

_log = structlog.get_logger()
_FIRST_SECONDS = 0.35
_TICK_SECONDS = 0.5
_REDRAW_SECONDS = 5


class Allowance:
    """Slack allows about 50 edits and 50 deletions a minute, and cards have first call on them."""

    def __init__(self) -> None:
        self._spent: dict[str, TTLCache[object, bool]] = {"line": TTLCache(45, 60), "edit": TTLCache(25, 60)}
        self._lock = threading.Lock()

    def take(self, kind: str) -> bool:
        with self._lock:
            spent = self._spent[kind]
            if len(spent) >= spent.maxsize:
                return False
            spent[object()] = True
            return True


class ProgressLine:
    def __init__(
        self,
        poster: Poster,
        place: SlackThread | None,
        job: str,
        allowance: Allowance,
        status: AgentStatus,
        store: Store,
    ) -> None:
        """With no place there is no line, and it only calls `redraw`."""
        self.step = "Working…"
        self.redraw: Callable[..., object] | None = None
        """Called in place of showing the line, and now and then with `again`, to keep a running clock moving."""
        self._poster, self._place, self._key, self._allowance = poster, place, f"{job}/progress", allowance
        self._done = threading.Event()
        self._thread = threading.Thread(target=copy_context().run, args=(self._tick,), daemon=True)
        self._ts: str | None = None
        self._shown: str | None = None
        self._maybe_posted = poster.repeat
        self._status, self._store = status, store
        self._by_status: bool | None = None
        """None until Slack has been asked."""
        self._status_may_be_on = poster.repeat

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._done.set()
        self._thread.join()
        if self._place and self._status_may_be_on:
            agent_status.clear(self._poster, self._place)
        self._poster.patiently(self._remove)

    def _remove(self) -> None:
        if self._place is None:
            return
        channel = self._place.channel
        lines = {self._ts} if self._ts else set()
        # Each replica that had the job may have left one.
        if self._poster.repeat or (self._maybe_posted and not self._ts):
            lines.update(self._poster.find_all(channel, self._place.thread, self._key))
        for ts in lines:
            with suppress(SlackRefused):
                self._poster.directory.api.call("chat.delete", channel=channel, ts=ts)

    def _tick(self) -> None:
        pause, redrawn_at = _FIRST_SECONDS, 0.0
        while not self._done.wait(pause):
            pause = _TICK_SECONDS
            try:
                if (redraw := self.redraw) is None:
                    self._show()
                else:
                    if again := time.monotonic() - redrawn_at > _REDRAW_SECONDS:
                        redrawn_at = time.monotonic()
                    redraw(again=again)
            except (SlackRefused, SlackUnavailable, *OUTAGES):
                pause = _REDRAW_SECONDS
            except LostClaim:
                return
            except Exception as error:
                _log.warning("progress_failed", **logs.fault(error))

    def _show(self) -> None:
        step = self.step
        if self._place is None or self._shows_status(self._place):
            return
        if step == self._shown or not self._allowance.take("edit" if self._ts else "line"):
            return
        line = Post(blocks.notification(step), [blocks.context(blocks.plain(f"⏳ {step}"))])
        if self._ts:
            self._poster.update(self._place.channel, self._ts, line)
        else:
            poster, self._maybe_posted = replace(self._poster, repeat=self._maybe_posted), True
            self._ts = poster.post(self._place.channel, self._place.thread, self._key, line)
        self._shown = step

    def _shows_status(self, place: SlackThread) -> bool:
        if self._by_status is None:
            # A frozen replica wakes with this due. Once the job has moved on, nobody else would clear it.
            self._store.check_claim()
            self._by_status = False
            if self._status.may_work_in(place):
                # Before the call, whose reply may be lost.
                self._status_may_be_on = True
                with suppress(SlackUnavailable):
                    self._by_status = self._status.show(self._poster.directory.api, place)
        return self._by_status
