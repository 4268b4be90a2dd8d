"""Slash commands, mentions, direct messages and replies to a question."""

import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from slack_bolt import Ack, App

from foureyes.approvals.people import NotAllowed
from foureyes.conversations.prompts import Prompt, Prompts
from foureyes.slack import emoji_names
from foureyes.slack.commands import Command, Control, Form, Mistake, Parser
from foureyes.slack.directory import Directory
from foureyes.slack.downloads import SharedFile
from foureyes.slack.listeners.inbox import Inbox
from foureyes.slack.threads import Asker, SlackThread
from foureyes.slack.typed import as_typed
from foureyes.slack.work import OpenThread, Tell, ThreadMessage, UserInput

_SPOKEN = (None, "thread_broadcast", "file_share")
_ALSO_ANSWERS = (Control("pending"), Control("history"), Control("undo"))
_LONGEST_CONTROL = 40
_EDITS_COUNT_SECONDS = 3600


@dataclass(frozen=True)
class Messages:
    prompts: Prompts
    directory: Directory
    parser: Parser
    inbox: Inbox
    open_form: Callable[[Asker, str, str], None]

    def register(self, app: App, command: str) -> None:
        @app.command(command)
        def on_command(ack: Ack, body: dict[str, Any]) -> None:
            self._command(body)
            ack()

        @app.event("app_mention")
        @app.event("message")
        def on_message(event: dict[str, Any], body: dict[str, Any]) -> None:
            if body.get("is_ext_shared_channel") and not event["channel"].startswith("D"):
                self.directory.note_shared(event["channel"])
            if _is_spoken(event) and event["user"] != self.directory.workspace.bot_user:
                self._message(event)

    def _command(self, body: Mapping[str, Any]) -> None:
        asker = Asker(user=body["user_id"], channel=body["channel_id"], response_url=body.get("response_url"))
        text = self._typed(body, asker, body["trigger_id"])
        if text.lower().startswith("call") and len(text.split()) == 2:
            command = self.parser.parse(text)
            # Should this fail, the job gives the reason or a button.
            with suppress(NotAllowed):
                if isinstance(command, Form):
                    self.open_form(asker, body["trigger_id"], command.tool.name)
                    return
        work = OpenThread(asker=asker, words=UserInput(text=text), urgent=_is_urgent(self._short_command(text)))
        self.inbox.submit(f"{body['trigger_id']}:command", work)

    def _message(self, event: Mapping[str, Any]) -> None:
        workspace, raw = self.directory.workspace, event.get("text") or ""
        in_thread = event.get("thread_ts") not in (None, event["ts"])
        asker = Asker(user=event["user"], channel=event["channel"], thread=event["thread_ts"] if in_thread else None)
        place = SlackThread(team=workspace.team, channel=asker.channel, thread=asker.thread or event["ts"])
        mentioned = event["type"] == "app_mention" or f"<@{workspace.bot_user}" in raw
        answering = in_thread and not mentioned and self._has_question(place, asker.user)
        if not (place.direct or mentioned or answering):
            return
        # A person's message that was sent through an app has a `bot_id` too.
        if event.get("bot_id") and self.directory.is_bot(asker.user):
            return
        # One message can arrive as two events, and each of them twice. Its channel and time are the same in all.
        name = f"{event['ts']}:{asker.channel}"
        text = self._typed(event, asker, name)
        files = tuple(map(SharedFile.of, event.get("files") or ()))
        command = self._short_command(text)
        if place.direct and not in_thread:
            place = self._only_question(asker, text) or place
        # "pending" or "weather" is a likely answer to a question.
        literal = answering and (isinstance(command, Mistake) or command in _ALSO_ANSWERS)
        words = UserInput(text=text, literal=literal, files=files)
        message = ThreadMessage(place=place, asker=asker, words=words, event=name, urgent=_is_urgent(command))
        self.inbox.submit(f"{name}:message", message)

    def _typed(self, payload: Mapping[str, Any], asker: Asker, job: str) -> str:
        named = as_typed(payload.get("text") or "", self.directory.workspace.bot_user)
        text, doubtful = emoji_names.restore(named, payload.get("blocks") or ())
        if doubtful:
            name, picture = next(iter(doubtful.items()))
            doubt = f"I took `{name}` as text, but Slack sends {picture} the same way. If you meant {picture}, "
            self.inbox.jobs.add(f"{job}:emoji", Tell(asker=asker, text=f"{doubt}press Edit or ask with a mention."))
        return text

    def _short_command(self, text: str) -> Command | None:
        return self.parser.parse(text) if len(text) < _LONGEST_CONTROL else None

    def _questions_for(self, user: str) -> list[Prompt]:
        return [prompt for prompt in self.prompts.open_by(user) if prompt.purpose == "question"]

    def _has_question(self, place: SlackThread, user: str) -> bool:
        return any(question.origin == place.origin for question in self._questions_for(user))

    def _only_question(self, asker: Asker, text: str) -> SlackThread | None:
        """Never one in a channel, where the answer would be printed."""
        questions = [each for each in self._questions_for(asker.user) if each.origin.channel == asker.channel]
        return SlackThread.of(questions[0].origin) if len(questions) == 1 and self.parser.parse(text) is None else None


def _is_urgent(command: Command | None) -> bool:
    """It must not wait behind the very work that it is meant to stop, nor count against a limit."""
    return isinstance(command, Control) and command.word in ("freeze", "unfreeze", "cancel")


def _is_spoken(event: Mapping[str, Any]) -> bool:
    """An edit may add a forgotten mention. If the message was taken before, its job's id says so."""
    stale = "edited" in event and time.time() - float(event["ts"]) > _EDITS_COUNT_SECONDS
    return event.get("subtype") in _SPOKEN and "user" in event and not stale
