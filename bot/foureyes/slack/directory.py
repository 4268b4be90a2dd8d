"""Asking Slack about people, groups and channels. Answers are kept briefly, because of its rate limits."""

import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Self

from cachetools import TLRUCache

from foureyes.approvals.people import NotAllowed, Roster, Unconfirmed
from foureyes.approvals.times import zone_named
from foureyes.common.values import is_group
from foureyes.slack.api import Api, SlackRefused, SlackUnavailable
from foureyes.storage.fence import current_claim

_SECONDS = {"person": 60, "group": 10, "channel": 30, "shared": 30, "dm": 86400}
_OUTSIDER = ("is_restricted", "is_ultra_restricted", "is_stranger", "is_bot", "deleted")
SLACKBOT = "USLACKBOT"
"""Slack reports it as a person, and it says whatever anyone put in a reminder."""


@dataclass(frozen=True)
class Workspace:
    team: str
    bot_user: str
    url: str
    enterprise: str | None = None

    @classmethod
    def of(cls, known: Any) -> Self:
        """From the reply to auth.test."""
        return cls(
            known["team_id"], known["user_id"], known.get("url") or "https://slack.com/", known.get("enterprise_id")
        )

    def link(self, channel: str, ts: str, thread: str | None = None) -> str:
        """A permalink, in the form that chat.getPermalink gives."""
        in_thread = f"?thread_ts={thread}&cid={channel}" if thread and thread != ts else ""
        return f"{self.url.rstrip('/')}/archives/{channel}/p{ts.replace('.', '')}{in_thread}"


@dataclass(frozen=True)
class Directory:
    job_api: Api
    workspace: Workspace
    listener_api: Api | None = None
    """One that never waits, since every call in a listener counts against its ack's deadline."""
    _known: TLRUCache[tuple[str, str], Any] = field(
        default_factory=lambda: TLRUCache(20_000, lambda key, _, now: now + _SECONDS[key[0]])
    )
    _lock: threading.Lock = field(default_factory=threading.Lock)

    @property
    def api(self) -> Api:
        return self.listener_api if self.listener_api and not current_claim.get() else self.job_api

    def require_member(self, user: str) -> None:
        try:
            is_member = user != SLACKBOT and self._is_member(user)
        except _no_answer():
            raise Unconfirmed(
                "Slack could not confirm who you are, so nothing was done. Try again in a minute."
            ) from None
        if not is_member:
            raise NotAllowed("Only full members of this workspace can use foureyes, so nothing was done.")

    def time_zone(self, user: str) -> str | None:
        with suppress(ValueError, *_no_answer()):
            return zone_named(self._person(user).get("tz") or "").key
        return None

    def name_of(self, user: str) -> str:
        """For where a mention would call them needlessly."""
        with suppress(*_no_answer()):
            person = self._person(user)
            return str(person.get("real_name") or person.get("name") or user)
        return user

    def is_bot(self, user: str) -> bool:
        try:
            return bool(self._person(user).get("is_bot"))
        except SlackRefused:
            return True

    def handles(self, user: str) -> set[str]:
        """What a mention of the person may have been typed as."""
        with suppress(SlackRefused):
            return {user, self._person(user).get("name", user)}
        return {user}

    def roster(self, names: Iterable[str], *, fresh: bool = False) -> Roster:
        groups = {}
        for group in filter(is_group, names):
            if fresh:
                with self._lock:
                    self._known.pop(("group", group), None)
            with suppress(*_no_answer()):
                groups[group] = self._group(group)
        return Roster(groups)

    def is_shared(self, channel: str) -> bool:
        with self._lock:
            if ("shared", channel) in self._known:
                return True
        found = self._channel(channel)
        return bool(found.get("is_ext_shared") or found.get("is_pending_ext_shared"))

    def forbids_replies(self, channel: str) -> bool:
        found = self._channel(channel)
        return bool(found.get("is_read_only") or found.get("is_non_threadable"))

    def can_write(self, channel: str) -> bool:
        """As of now."""
        with self._lock:
            self._known.pop(("channel", channel), None)
        with suppress(SlackRefused):
            found = self._channel(channel)
            closed = found.get("is_archived") or found.get("is_read_only")
            return bool(found.get("is_member", found.get("is_mpim")) and not closed)
        return False

    def note_shared(self, channel: str) -> None:
        with self._lock:
            self._known["shared", channel] = True

    def dm(self, user: str) -> str:
        return str(self._recall("dm", user, lambda: self.api.call("conversations.open", users=user)["channel"]["id"]))

    def _group(self, group: str) -> frozenset[str]:
        members = self._recall("group", group, lambda: self.api.call("usergroups.users.list", usergroup=group)["users"])
        return frozenset(members)

    def _person(self, user: str) -> Any:
        return self._recall("person", user, lambda: self.api.call("users.info", user=user)["user"])

    def _is_member(self, user: str) -> bool:
        person = self._person(user)
        ours = person.get("team_id") == self.workspace.team or self.workspace.team in (
            person.get("enterprise_user") or {}
        ).get("teams", ())
        return ours and not any(person.get(flag) for flag in _OUTSIDER)

    def _channel(self, channel: str) -> Any:
        if channel.startswith("D"):
            return {"is_member": True}
        return self._recall("channel", channel, lambda: self._look_up_channel(channel))

    def _look_up_channel(self, channel: str) -> Any:
        try:
            return self.api.call("conversations.info", channel=channel)["channel"]
        except SlackRefused as refusal:
            # Nothing can be posted where the bot is not, and that has a message of its own.
            if refusal.code == "channel_not_found":
                return {}
            raise

    def _recall(self, kind: str, name: str, fetch: Callable[[], Any]) -> Any:
        with self._lock:
            known = self._known.get((kind, name))
        if known is None:
            known = fetch()
            with self._lock:
                self._known[kind, name] = known
        return known


def _no_answer() -> tuple[type[Exception], ...]:
    """What counts as "cannot confirm". A job waits out a temporary fault instead, but a click has three seconds."""
    return (SlackRefused,) if current_claim.get() else (SlackRefused, SlackUnavailable)
