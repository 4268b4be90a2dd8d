"""Slash commands, mentions, direct messages, replies to a question, and the Home tab."""

import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from slack_bolt import Ack, App

from foureyes.approvals.people import NotAllowed
from foureyes.approvals.request import Place
from foureyes.conversations.services import Services
from foureyes.runtime.work import Asker, Home, Message, Open, Tell, Words
from foureyes.slack.commands import Control, Form, Mistake
from foureyes.slack.listeners import clicks
from foureyes.slack.listeners.queueing import submit
from foureyes.slack.typed import as_typed
from foureyes.storage.tables import requests

_SPOKEN = (None, "thread_broadcast", "file_share")
_URGENT = (Control("freeze"), Control("unfreeze"))
_ALSO_ANSWERS = (Control("pending"), Control("history"), Control("undo"))
_LONGEST_CONTROL = 40
_EDITS_COUNT_SECONDS = 3600
_NO_FILES = "I do not read attached files. Paste the text into your message instead."
_OPEN_QUESTION = (requests.c.status == "pending", requests.c.purpose == "question")


def register(app: App, services: Services) -> None:
    @app.command(services.settings.slack.command)
    def on_command(ack: Ack, body: dict[str, Any]) -> None:
        _command(services, body)
        ack()

    @app.event("app_mention")
    @app.event("message")
    def on_message(event: dict[str, Any], body: dict[str, Any]) -> None:
        if body.get("is_ext_shared_channel") and not event["channel"].startswith("D"):
            services.directory.note_shared(event["channel"])
        _message(services, event)

    @app.event("app_home_opened")
    def on_home(event: dict[str, Any]) -> None:
        if event.get("tab") == "home":
            services.jobs.add(f"{event.get('event_ts') or time.time()}:{event['user']}:home", Home(user=event["user"]))


def _command(services: Services, body: Mapping[str, Any]) -> None:
    text = as_typed(body.get("text") or "", services.directory.workspace.bot_user)
    asker = Asker(user=body["user_id"], channel=body["channel_id"], response_url=body.get("response_url"))
    if text.lower().startswith("call") and len(text.split()) == 2:
        command = services.parser.parse(text)
        # Should this fail, the job gives the reason or a button.
        with suppress(NotAllowed):
            if isinstance(command, Form):
                clicks.open_form(services, asker, body["trigger_id"], command.tool.name)
                return
    job, work = f"{body['trigger_id']}:command", Open(asker=asker, words=Words(text=text))
    if len(text) < _LONGEST_CONTROL and services.parser.parse(text) in _URGENT:
        services.jobs.add(job, work)
    else:
        submit(services, job, work)


def _message(services: Services, event: Mapping[str, Any]) -> None:
    if not _is_spoken(event):
        return
    workspace, raw = services.directory.workspace, event.get("text") or ""
    in_thread = event.get("thread_ts") not in (None, event["ts"])
    asker = Asker(user=event["user"], channel=event["channel"], thread=event["thread_ts"] if in_thread else None)
    place = Place(team=workspace.team, channel=asker.channel, thread=asker.thread or event["ts"])
    mentioned = event["type"] == "app_mention" or f"<@{workspace.bot_user}" in raw
    answering = in_thread and not mentioned and _has_question(services, place, asker.user)
    if not (place.direct or mentioned or answering):
        return
    # One message can arrive as two events, and each of them twice. Its channel and time are the same in all.
    name, text = f"{event['ts']}:{asker.channel}", as_typed(raw, workspace.bot_user)
    if event.get("files"):
        services.jobs.add(f"{name}:files", Tell(asker=asker, text=_NO_FILES))
        if not text:
            return
    command = services.parser.parse(text) if len(text) < _LONGEST_CONTROL else None
    if place.direct and not in_thread:
        place = _only_question(services, asker.user, text) or place
    # "pending" or "weather" is a likely answer to a question.
    literal = answering and (isinstance(command, Mistake) or command in _ALSO_ANSWERS)
    message = Message(place=place, asker=asker, words=Words(text=text, literal=literal), event=name)
    if command in _URGENT:
        # It must not wait behind the very turn that it is meant to stop, nor count against a limit.
        services.jobs.add(f"{name}:message", message.model_copy(update={"aside": True}))
    else:
        submit(services, f"{name}:message", message)


def _is_spoken(event: Mapping[str, Any]) -> bool:
    """An edit may add a forgotten mention. If the message was taken before, its job's id says so."""
    stale = "edited" in event and time.time() - float(event["ts"]) > _EDITS_COUNT_SECONDS
    return event.get("subtype") in _SPOKEN and not event.get("bot_id") and "user" in event and not stale


def _has_question(services: Services, place: Place, user: str) -> bool:
    here = (requests.c.conversation == place.conversation, requests.c.requester == user)
    return bool(services.office.ledger.find(*here, *_OPEN_QUESTION))


def _only_question(services: Services, user: str, text: str) -> Place | None:
    questions = services.office.ledger.find(requests.c.requester == user, *_OPEN_QUESTION, limit=2)
    return questions[0].place if len(questions) == 1 and services.parser.parse(text) is None else None
