"""Posting and updating the Slack messages of one request or prompt."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from foureyes.slack import blocks
from foureyes.slack.api import SlackRefused
from foureyes.slack.blocks import Post
from foureyes.slack.cards.messages import CardMessage
from foureyes.slack.posting import TOO_BIG, Poster

_NOT_EDITABLE = ("message_not_found", "edit_window_closed", "cant_update_message")


class CardWriter:
    def __init__(self, poster: Poster, number: int, messages: list[CardMessage], announces: bool) -> None:
        self._poster, self._number, self._announces = poster, number, announces
        self.messages = messages
        self.unreachable: set[str] = set()
        """The channels in which the card is left behind, until the bot can write there again."""
        self._lean = False

    def message_in(self, channel: str) -> CardMessage | None:
        return next((each for each in self.messages if each.channel == channel), None)

    @contextmanager
    def if_reachable(self, channel: str) -> Iterator[None]:
        """Losing a channel must not stop a request, nor keep its outcome from the conversation."""
        try:
            yield
        except SlackRefused as refusal:
            if not refusal.is_about_the_place:
                raise
            self.unreachable.add(channel)

    def put_card(self, channel: str, thread: str | None, key: str, render: Callable[..., Post]) -> Post:
        try:
            return self.put(channel, thread, key, render())
        except SlackRefused as refusal:
            if refusal.code not in TOO_BIG:
                raise
            self._lean = True
            return self.put(channel, thread, key, render(lean=True))

    def put(self, channel: str, thread: str | None, key: str, post: Post) -> Post:
        """Raises `SlackRefused` for the channel only if this is the first message there."""
        if self.message_in(channel):
            with self.if_reachable(channel):
                self._update(channel, thread, key, post)
        elif self._announces:
            ts = self._poster.post(channel, thread, key, post)
            self.messages.append(CardMessage(number=self._number, channel=channel, ts=ts))
        return post

    def find_copies(self, channel: str, thread: str | None, key: str) -> None:
        known = {each.ts for each in self.messages if each.channel == channel}
        unknown = set(self._poster.find_all(channel, thread, key)) - known
        self.messages += [CardMessage(number=self._number, channel=channel, ts=ts) for ts in sorted(unknown)]

    def is_new(self, channel: str, occasion: str) -> bool:
        here = [each for each in self.messages if each.channel == channel and channel not in self.unreachable]
        return self._announces and bool(here) and not any(occasion in each.announced for each in here)

    def note(self, channel: str, *occasions: str) -> None:
        if channel not in self.unreachable and (message := self.message_in(channel)):
            message.announced = list(dict.fromkeys([*message.announced, *occasions]))

    def attach(self, channel: str, thread: str | None, occasion: str, key: str, post: Post) -> None:
        """A lean card has files that the full one had not."""
        files = f"{occasion}/lean" if self._lean else occasion
        if (message := self.message_in(channel)) and self.is_new(channel, files):
            with self.if_reachable(channel):
                self._poster.attach(channel, thread, message.ts, f"{key}/{files}", post)
            self.note(channel, occasion, files)

    def call(self, channel: str, thread: str | None, key: str, news: str, people: list[str]) -> None:
        text = f"Request {self._number} {news}. {blocks.mentions(people)}"
        self.reply(channel, thread, key, Post(text, [blocks.context(text)]))

    def reply(self, channel: str, thread: str | None, key: str, post: Post) -> None:
        """An edited message notifies nobody, so news is a reply under the card."""
        message = self.message_in(channel)
        with self.if_reachable(channel):
            self._poster.post(channel, thread or (message.ts if message else None), key, post)

    def _update(self, channel: str, thread: str | None, key: str, post: Post) -> None:
        here, lost = [each for each in self.messages if each.channel == channel], []
        for message in here:
            try:
                self._poster.update(channel, message.ts, post)
            except SlackRefused as refusal:
                # It was deleted, or the workspace no longer lets it be edited, so it is posted again.
                if refusal.code not in _NOT_EDITABLE:
                    raise
                lost.append(message)
        if lost == here:
            ts = self._poster.post(channel, thread, f"{key}/after/{lost[-1].ts}", post)
            # A card that started its own thread has left its files behind there.
            announced = lost[-1].announced if thread else []
            self.messages.append(CardMessage(number=self._number, channel=channel, ts=ts, announced=announced))
        self.messages = [each for each in self.messages if each not in lost]
