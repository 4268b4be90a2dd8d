"""Posting once. Each post carries its key as metadata, and is looked for before it is sent a second time."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import count
from typing import Any

import httpx

from foureyes.slack import blocks, uploads
from foureyes.slack.api import SlackRefused, SlackUnavailable, tls, while_unavailable
from foureyes.slack.blocks import Post
from foureyes.slack.directory import SLACKBOT, Directory
from foureyes.slack.threads import Asker

TOO_BIG = ("msg_blocks_too_long", "msg_too_long", "invalid_blocks")
SHARED = "This channel is shared with another company, so foureyes shows nothing here. Ask in a direct message instead."
_THREAD_GONE = ("thread_not_found", "cannot_reply_to_message")
_EVENT_TYPE = "foureyes_post"
_CLOCK_SLACK = 300
_ATTEMPTS = 3


@dataclass(frozen=True)
class Poster:
    """One attempt at one job posts through one of these."""

    directory: Directory
    since: float
    """Nothing of this job's was posted before this time."""
    repeat: bool
    patiently: Callable[[Callable[[], object]], object]
    """Runs a task again until Slack is available, for as long as the bot runs."""
    user: str | None = None
    """Who is waiting for this job."""

    def post(self, channel: str, thread: str | None, key: str, post: Post) -> str:
        """Returns the message's `ts`."""
        attempts = count(1)

        def send() -> str:
            if (next(attempts) > 1 or self.repeat) and (ts := self.find(channel, thread, key)):
                self.update(channel, ts, post)
                return ts
            sent = self.directory.api.call(
                "chat.postMessage",
                repeatable=False,
                thread_ts=thread,
                metadata={"event_type": _EVENT_TYPE, "event_payload": {"key": key}},
                unfurl_links=False,
                unfurl_media=False,
                **self._content(channel, post),
            )
            return str(sent["ts"])

        try:
            return while_unavailable(_ATTEMPTS)(send)
        except SlackRefused as refusal:
            if not thread or refusal.code not in _THREAD_GONE:
                raise
            return self.post(channel, None, key, post)

    def update(self, channel: str, ts: str, post: Post) -> None:
        self.directory.api.call("chat.update", ts=ts, **self._content(channel, post))

    def attach(self, channel: str, thread: str | None, message: str, key: str, post: Post) -> None:
        """Put a post's files after its `message`, in that message's thread."""
        thread = thread or message
        if not post.files or self.directory.is_shared(channel):
            return
        attached = self._attached(channel, thread, message) if self.repeat else set()
        if not (files := [file for file in post.files if file.name not in attached]):
            return
        try:
            uploads.upload(self.directory.api, channel, thread, files)
        except (SlackRefused, SlackUnavailable) as error:
            if names := ", ".join(sorted({file.name for file in files} - self._attached(channel, thread, message))):
                problem = f"⚠️ {names} could not be attached ({error}), so the message above is not the whole of it."
                notice = blocks.notice(f"{problem} `foureyes doctor` checks the scopes.")
                self.post(channel, thread, f"{key}/files", notice)
                for number, more in enumerate(post.in_place_of_files):
                    self.post(channel, thread, f"{key}/files/{number}", more)

    def deliver(self, channel: str, thread: str | None, key: str, post: Post) -> None:
        """Post with its files, waiting here while Slack is down: a repeated job would do the work behind it again."""
        attempts = count()

        def send() -> None:
            poster = replace(self, repeat=self.repeat or next(attempts) > 0)
            poster.attach(channel, thread, poster.post(channel, thread, key, post), key, post)

        self.patiently(send)

    def tell(self, asker: Asker, key: str, post: Post) -> None:
        """Answer one person, where nobody else sees it."""
        if asker.user != SLACKBOT:
            self.patiently(lambda: self._tell(asker, key, post))

    def _tell(self, asker: Asker, key: str, post: Post) -> None:
        content: dict[str, Any] = {"text": post.text, "blocks": list(post.blocks)}
        if asker.response_url:
            body = {**content, "response_type": "ephemeral", "replace_original": False, "unfurl_links": False}
            with suppress(httpx.HTTPError):
                httpx.post(asker.response_url, json=body, verify=tls()).raise_for_status()
                return
        with suppress(SlackRefused):
            where: dict[str, Any] = {"channel": asker.channel, "user": asker.user, "thread_ts": asker.thread}
            self.directory.api.call("chat.postEphemeral", parse="none", **where, **content)
            return
        self.deliver(self.directory.dm(asker.user), None, key, post)

    def find(self, channel: str, thread: str | None, key: str) -> str | None:
        """The newest, because after a takeover an older one is known to whoever posted it."""
        return max(self.find_all(channel, thread, key), default=None)

    def find_all(self, channel: str, thread: str | None, key: str) -> Iterator[str]:
        # Without a history scope, a second copy is better than none.
        with suppress(SlackRefused):
            for message in self._recent(channel, thread):
                ours = message.get("user") == self.directory.workspace.bot_user
                if ours and (message.get("metadata") or {}).get("event_payload", {}).get("key") == key:
                    yield str(message["ts"])

    def own_files(self, channel: str, thread: str, after: str = "0") -> Iterator[dict[str, Any]]:
        for message in self._recent(channel, thread):
            if message.get("user") == self.directory.workspace.bot_user and float(message["ts"]) > float(after):
                yield from message.get("files", ())

    def _attached(self, channel: str, thread: str, after: str) -> set[str]:
        """An upload takes no metadata, so it is known by its name and its place."""
        with suppress(SlackRefused):
            return {file.get("name", "") for file in self.own_files(channel, thread, after)}
        return set()

    def _recent(self, channel: str, thread: str | None) -> Iterator[dict[str, Any]]:
        method, root = ("conversations.replies", {"ts": thread}) if thread else ("conversations.history", {})
        wanted: dict[str, Any] = {
            "channel": channel,
            "oldest": f"{self.since - _CLOCK_SLACK:.6f}",
            "limit": 500,
            **root,
        }
        cursor = None
        while True:
            page = self.directory.api.call(method, include_all_metadata=True, cursor=cursor, **wanted)
            yield from page["messages"]
            if not (cursor := (page.get("response_metadata") or {}).get("next_cursor")):
                return

    def _content(self, channel: str, post: Post) -> dict[str, Any]:
        # A channel can be shared after a request was made in it, so every post is checked.
        if self.directory.is_shared(channel):
            post = blocks.notice(SHARED)
        return {"channel": channel, "text": post.text, "blocks": list(post.blocks), "parse": "none"}
