"""A strict Slack on loopback, for the demo, the tests and the benchmarks."""

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from textwrap import indent
from typing import Self, TypeVar

from foureyes.playground import journal, payloads
from foureyes.playground.delivery import KINDS, Delivery, Manner, manner
from foureyes.playground.errors import NotAcked
from foureyes.playground.faults import Fault, Faults
from foureyes.playground.person import Person, show_ack
from foureyes.playground.reading import Json
from foureyes.playground.recorded import adopt
from foureyes.playground.server import Server
from foureyes.playground.snapshots import File, Message, View
from foureyes.playground.workspace import Channel, Group, Member, Restriction, Workspace

__all__ = ["File", "Message", "NotAcked", "Person", "StandIn", "View"]

T = TypeVar("T")

TRANSCRIPT_TAIL = 20_000


class StandIn:
    """Takes its port when made, and serves inside `with`.

    `deadline` is the time allowed for an ack and the life of a trigger. `retry_delays` are the pauses before an
    event's retries. `retry_after` is what an injected 429 asks for.
    """

    def __init__(
        self,
        command: str = "/ops",
        port: int = 0,
        *,
        team_id: str = "T0PLAYGROUND",
        bot_user_id: str = "U0FOUREYES",
        deadline: float = 3,
        retry_delays: Iterable[float] = (0, 1, 5),
        retry_after: int = 1,
    ) -> None:
        self._space = space = Workspace(team_id, bot_user_id, command)
        self._faults = Faults()
        self._delivery = Delivery(space, self._faults)
        self._server = Server(port, space, self._faults, self._delivery)
        space.url = f"http://127.0.0.1:{self._server.port}"
        space.deadline = deadline
        self._faults.retry_after = retry_after
        self._delivery.retry_delays = tuple(retry_delays)
        self.api_url = f"{space.url}/api/"
        self.page_url = f"{space.url}/"
        self.bot_token = space.bot_token
        self.app_token = space.app_token
        self.signing_secret = space.signing_secret
        self.team_id = team_id
        self.bot_user_id = bot_user_id
        self.calls = space.calls
        self.acks = space.acks
        self.working = space.working
        self.violations = space.violations
        self.lost_events = self._delivery.lost_events

    def __enter__(self) -> Self:
        self._server.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._server.stop()

    @property
    def scopes(self) -> list[str]:
        """The bot token's scopes. A method that needs another gets `missing_scope`."""
        return self._space.scopes

    @scopes.setter
    def scopes(self, scopes: Iterable[str]) -> None:
        self._space.scopes = list(scopes)

    @property
    def suggestions(self) -> list[str]:
        return self._space.suggestions

    @suggestions.setter
    def suggestions(self, suggestions: Iterable[str]) -> None:
        with self._space.changing():
            self._space.suggestions = list(suggestions)

    @property
    def notice(self) -> str:
        return self._space.notice

    @notice.setter
    def notice(self, notice: str) -> None:
        with self._space.changing():
            self._space.notice = notice

    def add_channel(
        self,
        id: str,
        name: str,
        bot_is_member: bool = True,
        private: bool = False,
        shared: bool = False,
        members: Iterable[str] | None = None,
        *,
        restriction: Restriction | None = None,
        archived: bool = False,
    ) -> str:
        """Everyone is in it unless `members` is given. Call it again to change the channel."""
        people = None if members is None else frozenset(members)
        return self._put_channel(Channel(id, name, bot_is_member, private, shared, people, restriction, archived))

    def add_group_dm(self, id: str, members: Iterable[Person], bot_is_member: bool = True) -> str:
        people = frozenset(each.id for each in members)
        name = f"mpdm-{'--'.join(sorted(people)).lower()}-1"
        return self._put_channel(Channel(id, name, bot_is_member, private=True, members=people, group_dm=True))

    def _put_channel(self, channel: Channel) -> str:
        with self._space.changing():
            before = self._space.channels.get(channel.id, channel)
            self._space.channels[channel.id] = channel
        for event in payloads.return_events(self._space, before, channel):
            self._delivery.publish(event)
        return channel.id

    def add_group(self, id: str, handle: str, members: Iterable[str | Person]) -> str:
        with self._space.changing():
            self._space.groups[id] = Group(handle, [each if isinstance(each, str) else each.id for each in members])
        return id

    def add_person(
        self,
        id: str,
        name: str,
        guest: bool = False,
        bot: bool = False,
        team: str | None = None,
        app_user: bool = False,
        tz: str = "UTC",
    ) -> Person:
        member = Member(id, name, team or self.team_id, guest, bot, app_user, tz)
        self._space.add_member(member)
        return Person(self._space, self._delivery, member)

    def keep_messages(self, file: Path) -> None:
        """Bring back the messages in this file, and add to it from now on. Add people and channels first."""
        journal.resume(self._space, file)

    def deliver_to(self, urls: str | Iterable[str]) -> None:
        """Switch to signed HTTP. The URLs take turns, and one that refuses the connection is passed over."""
        with self._space.changing():
            self._delivery.urls = [urls] if isinstance(urls, str) else list(urls)

    @property
    def connected(self) -> int:
        return self._delivery.sockets.connected

    def wait_connected(self, count: int = 1, timeout: float = 60) -> None:
        self.wait_for(lambda: self.connected >= count, timeout)

    def refresh_sockets(self, wait: bool = True) -> None:
        """Send `disconnect` on every connection, and wait until as many are open again."""
        count = self.connected
        self._delivery.sockets.refresh()
        if wait:
            self.wait_connected(count)

    def wait_delivered(self, timeout: float = 20) -> None:
        """Wait until every event has been acked or has run out of retries."""
        self.wait_for(lambda: not self._delivery.in_flight, timeout)

    def messages(self, channel: str | None = None, thread_ts: str | None = None) -> list[Message]:
        """Oldest first. A channel's include the replies in its threads, and a thread's include its root."""
        return self._space.messages(channel, thread_ts)

    def current(self, message: Message) -> Message:
        return self.versions(message)[-1]

    def versions(self, message: Message) -> list[Message]:
        return self._space.versions(message.ts)

    def wait_for(self, predicate: Callable[[], T | None], timeout: float = 20) -> T:
        """The predicate's first truthy value. It is tried again whenever something changes in the stand-in."""
        if value := self._space.wait(predicate, timeout):
            return value
        raise TimeoutError(f"Still waiting after {timeout} s. Slack shows:\n{self.transcript()[-TRANSCRIPT_TAIL:]}")

    def transcript(self) -> str:
        threads: dict[str, list[Message]] = {}
        for message in self.messages():
            threads.setdefault(message.thread_ts or message.ts, []).append(message)
        entries = [self._entry(message) for thread in threads.values() for message in thread]
        entries += [f"Modal open for {user}: {view}" for user, view in self._space.modals.copy().items()]
        entries += [f"Violation: {violation}" for violation in self.violations]
        return "\n".join(entries)

    def _entry(self, message: Message) -> str:
        channel = self._space.channels[message.channel]
        place = channel.id if channel.kind == "im" else f"#{channel.name}"
        audience = f" (only for {message.only_for})" if message.only_for else ""
        body = "\n".join([message.text, *(f"(file {file.name})" for file in message.files)]).strip()
        entry = f"{place} {self._space.members[message.user].name}{audience}:\n{indent(body, '  ')}"
        return indent(entry, "    ") if message.thread_ts else entry

    def fail(self, method: str, how: Fault, times: int = 1) -> None:
        """Fail the next calls of a Web API method, of `response_url` or of `files.upload_bytes`.

        `how` is an HTTP status, one of Slack's error codes, `drop` (the connection closes and nothing happens) or
        `lose_reply` (the call takes effect, then the connection closes).
        """
        self._faults.add(self._served(method), how, times)

    def delay(self, method: str, seconds: float, times: float = math.inf) -> None:
        """Hold the next calls of a method for this long before they take effect. Zero ends the delay."""
        self._faults.delays[self._served(method)] = seconds, times

    def clear_faults(self) -> None:
        self._faults.clear()

    def _served(self, method: str) -> str:
        if not self._server.api.serves(method):
            raise LookupError(f"The stand-in serves no method {method!r}.")
        return method

    @contextmanager
    def delivering(self, copies: int = 1, only_as_retry: bool = False, delay: float = 0) -> Iterator[None]:
        """Change how the events that this thread causes are delivered. Commands and clicks are not events."""
        token = manner.set(Manner(copies, only_as_retry, delay))
        try:
            yield
        finally:
            manner.reset(token)

    def send_raw(self, kind: str, payload: Json) -> Json:
        """Deliver a recorded payload once, and return the ack's body. Whatever it names is added to the workspace."""
        if kind not in KINDS:
            raise ValueError(f"The kind must be one of {KINDS}, not {kind!r}.")
        ack = self._delivery.send(kind, adopt(self._space, payload))
        if kind == "slash_commands":
            show_ack(self._space, payload, ack)
        return ack
