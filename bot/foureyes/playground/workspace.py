"""Everything that the stand-in knows: people, channels, messages and views."""

import secrets
import threading
import time
from bisect import insort
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple, TypeVar

from foureyes.playground.reading import Json
from foureyes.playground.snapshots import File, Message, View

T = TypeVar("T")

APP_ID = "A0FOUREYES"
BOT_ID = "B0FOUREYES"
BOT_NAME = "foureyes"
SLACKBOT = "USLACKBOT"
SCOPES = (
    *("commands", "chat:write", "app_mentions:read", "im:history", "im:write", "users:read"),
    *("channels:history", "groups:history", "channels:read", "groups:read", "im:read"),
    *("mpim:history", "mpim:read", "usergroups:read", "files:read", "files:write", "assistant:write"),
)
_SCOPE_FAMILIES = {"channel": "channels", "group": "groups", "im": "im", "mpim": "mpim"}

Restriction = Literal["read_only", "thread_only", "non_threadable"]


@dataclass(frozen=True)
class Member:
    id: str
    name: str
    team: str
    guest: bool = False
    bot: bool = False
    app_user: bool = False
    """Has authorised the app, which says nothing about belonging to the workspace."""
    tz: str = "UTC"


@dataclass(frozen=True)
class Channel:
    id: str
    name: str
    bot_is_member: bool = True
    private: bool = False
    shared: bool = False
    members: frozenset[str] | None = None
    """None stands for everyone."""
    restriction: Restriction | None = None
    archived: bool = False
    group_dm: bool = False

    @property
    def kind(self) -> str:
        if self.group_dm:
            return "mpim"
        return "im" if self.id.startswith("D") else "group" if self.private else "channel"

    def scope(self, access: str) -> str:
        return f"{_SCOPE_FAMILIES[self.kind]}:{access}"

    def has(self, user: str) -> bool:
        return self.members is None or user in self.members


class Group(NamedTuple):
    handle: str
    members: list[str]


class Call(NamedTuple):
    method: str
    args: Json
    time: float
    """From `time.time()`."""


class Ack(NamedTuple):
    kind: str
    seconds: float
    """Infinite when the deadline passed."""


@dataclass
class Ticket:
    """A `trigger_id` or a `response_url`, which both expire and count their uses."""

    user: str
    channel: str = ""
    source: Message | None = None
    uses: int = 0
    issued: float = field(default_factory=time.monotonic)


def new_id(prefix: str) -> str:
    return prefix + secrets.token_hex(6).upper()


class Workspace:
    def __init__(self, team_id: str, bot_user_id: str, command: str) -> None:
        self.team_id = team_id
        self.bot_user_id = bot_user_id
        self.command = command
        self.url = ""
        self.bot_token = f"xoxb-{secrets.token_hex(12)}"
        self.app_token = f"xapp-{secrets.token_hex(12)}"
        self.signing_secret = secrets.token_hex(16)
        self.scopes = list(SCOPES)
        self.deadline = 3.0
        self.members = {bot_user_id: Member(bot_user_id, BOT_NAME, team_id, bot=True)}
        # Slack reports Slackbot as a full member, with `is_bot` false.
        self.members[SLACKBOT] = Member(SLACKBOT, "Slackbot", team_id)
        self.channels: dict[str, Channel] = {}
        self.groups: dict[str, Group] = {}
        self.modals: dict[str, View] = {}
        self.homes: dict[str, View] = {}
        self.files: dict[str, File] = {}
        self.working: set[str] = set()
        """The threads whose agent status is `processing`. As in Slack, no reply clears it."""
        self.triggers: dict[str, Ticket] = {}
        self.response_urls: dict[str, Ticket] = {}
        self.calls: list[Call] = []
        self.acks: list[Ack] = []
        self.violations: list[str] = []
        self.suggestions: list[str] = []
        self.notice = ""
        self.on_message: Callable[[Message], None] = lambda message: None
        self.stopped = threading.Event()
        self.version = 0
        self.lock = threading.RLock()
        self._changed = threading.Condition(self.lock)
        self._last_microsecond = 0
        self._versions: dict[str, list[Message]] = {}
        self._by_channel: dict[str, list[str]] = defaultdict(list)
        self.threads: dict[str, list[str]] = defaultdict(list)
        """The `ts` of each thread's messages, root included. No two channels share a `ts` here."""
        self.roots: dict[str, list[str]] = defaultdict(list)

    @contextmanager
    def changing(self) -> Iterator[None]:
        with self.lock:
            try:
                yield
            finally:
                self.version += 1
                self._changed.notify_all()

    def wait(self, predicate: Callable[[], T], timeout: float) -> T:
        """The predicate's first truthy value, or its last value once time is up."""
        end = time.monotonic() + timeout
        while True:
            seen = self.version
            # Outside the lock, so that a slow predicate never holds up the bot.
            value = predicate()
            if value or time.monotonic() >= end or self.stopped.is_set():
                return value
            with self.lock:
                if self.version == seen:
                    self._changed.wait(end - time.monotonic())

    def violate(self, what: str) -> None:
        with self.changing():
            self.violations.append(what)

    def add_member(self, member: Member) -> None:
        with self.changing():
            self.members[member.id] = member
            dm = self.dm_channel(member.id)
            self.channels[dm] = Channel(dm, "directmessage", private=True, members=frozenset([member.id]))

    @staticmethod
    def dm_channel(user: str) -> str:
        return f"D{user}"

    def next_ts(self) -> str:
        with self.lock:
            self._last_microsecond = max(self._last_microsecond + 1, time.time_ns() // 1000)
            return "{}.{:06}".format(*divmod(self._last_microsecond, 1_000_000))

    def post(self, channel: str, user: str, *, ts: str | None = None, **content: Any) -> Message:
        with self.changing():
            message = Message(channel, ts or self.next_ts(), user, from_bot=user == self.bot_user_id, **content)
            self.add(message)
            self.on_message(message)
            return message

    def add(self, message: Message) -> None:
        """A new message, or the next version of one."""
        with self.changing():
            if message.version:
                self._versions[message.ts].append(message)
            else:
                self._versions[message.ts] = [message]
                self._by_channel[message.channel].append(message.ts)
                self.threads[message.thread_ts or message.ts].append(message.ts)
                if not message.thread_ts and not message.only_for:
                    insort(self.roots[message.channel], message.ts)
            self.files.update((file.id, file) for file in message.files)

    def revise(self, ts: str, **changes: Any) -> Message:
        with self.changing():
            versions = self._versions[ts]
            self.add(replace(versions[-1], version=len(versions), **changes))
            self.on_message(versions[-1])
            return versions[-1]

    def versions(self, ts: str) -> list[Message]:
        return list(self._versions[ts])

    def latest(self, ts: str) -> Message | None:
        return self._versions[ts][-1] if ts in self._versions else None

    def messages(self, channel: str | None = None, thread_ts: str | None = None) -> list[Message]:
        with self.lock:
            index = self.threads.get(thread_ts, ()) if thread_ts else self._by_channel[channel] if channel else None
            latest = [self._versions[ts][-1] for ts in (self._versions if index is None else index)]
        return [message for message in latest if not message.deleted and channel in (None, message.channel)]

    def show(self, views: dict[str, View], user: str, body: Json, view_id: str | None = None) -> View:
        with self.changing():
            views[user] = View(view_id or new_id("V"), self.next_ts(), body)
            return views[user]

    def new_trigger(self, user: str) -> str:
        trigger = f"{self.next_ts()}.{secrets.token_hex(8)}"
        self.triggers[trigger] = Ticket(user)
        return trigger

    def new_response_url(self, user: str, channel: str, source: Message | None = None) -> str:
        key = secrets.token_hex(12)
        self.response_urls[key] = Ticket(user, channel, source)
        return f"{self.url}/respond/{key}"
