"""Slack's own sign that an agent is working in a thread. It stays on until it is cleared, whatever is posted."""

import time
from contextlib import suppress
from itertools import count

import structlog

from foureyes.slack.api import Api, SlackRefused, SlackUnavailable
from foureyes.slack.posting import Poster
from foureyes.slack.threads import SlackThread

_log = structlog.get_logger()
_ATTEMPTS = 5
# Then it asks again, so that a workspace that gains the feature needs no restart.
_ASK_AGAIN_SECONDS = 600


class AgentStatus:
    def __init__(self) -> None:
        self._refused_until: dict[str, float] = {}
        """By channel, since Slack's errors do not always tell a channel's refusal from the workspace's."""

    def may_work_in(self, place: SlackThread) -> bool:
        return time.monotonic() >= self._refused_until.get(place.channel, 0)

    def show(self, api: Api, place: SlackThread) -> bool:
        """False if Slack refuses it. After `SlackUnavailable` it may be on."""
        try:
            _set(api, place, "processing")
        except SlackRefused:
            self._refused_until[place.channel] = time.monotonic() + _ASK_AGAIN_SECONDS
            return False
        return True


def clear(poster: Poster, place: SlackThread) -> None:
    """Waits for as long as Slack is down. If this method alone keeps failing, it must not hold up every job."""
    api, failures = poster.directory.api, count(1)

    def attempt() -> None:
        try:
            # Never `suspended`: it would need clearing in turn, by jobs too quick to have shown anything.
            _set(api, place, "active")
        except SlackUnavailable as error:
            api.call("auth.test")
            if error.retry_after or next(failures) < _ATTEMPTS:
                raise
            _log.warning("status_not_cleared", cause=error.cause)

    with suppress(SlackRefused):
        poster.patiently(attempt)


def _set(api: Api, place: SlackThread, status: str) -> None:
    api.call("agents.sessions.setStatus", channel_id=place.channel, thread_ts=place.thread, status=status)
