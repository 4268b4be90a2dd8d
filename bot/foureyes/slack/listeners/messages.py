"""Slash commands, mentions, direct messages, replies to a question, and the Home tab."""

import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from slack_bolt import Ack, App

from foureyes.approvals.people import Refused
from foureyes.approvals.request import Place
from foureyes.conversations.services import Services
from foureyes.runtime.work import Asker, Home, Message, Open, Words
from foureyes.slack.commands import Form
from foureyes.slack.listeners import clicks
from foureyes.slack.listeners.queueing import submit
from foureyes.slack.typed import as_typed
from foureyes.storage.tables import requests

_SPOKEN = (None, "thread_broadcast", "file_share")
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
        with suppress(Refused):
            if isinstance(command, Form):
                clicks.open_form(services, asker, body["trigger_id"], command.tool.name)
                return
    submit(services, f"{body['trigger_id']}:command", Open(asker=asker, words=Words(text=text)))


def _message(services: Services, event: Mapping[str, Any]) -> None:
    if event.get("subtype") not in _SPOKEN or event.get("bot_id") or "edited" in event or "user" not in event:
        return
    workspace, raw = services.directory.workspace, event.get("text") or ""
    asker = Asker(user=event["user"], channel=event["channel"], thread=event.get("thread_ts"))
    place = Place(team=workspace.team, channel=asker.channel, thread=asker.thread or event["ts"])
    text = as_typed(raw, workspace.bot_user)
    addressed = place.direct or event["type"] == "app_mention" or f"<@{workspace.bot_user}" in raw
    if not addressed and not (asker.thread and _has_question(services, place, asker.user)):
        return
    if place.direct and not asker.thread:
        place = _only_question(services, asker.user, text) or place
    # One message can arrive as two events, and each of them twice. Its channel and time are the same in all.
    name = f"{event['ts']}:{asker.channel}"
    submit(services, f"{name}:message", Message(place=place, asker=asker, words=Words(text=text), event=name))


def _has_question(services: Services, place: Place, user: str) -> bool:
    here = (requests.c.conversation == place.conversation, requests.c.requester == user)
    return bool(services.office.ledger.find(*here, *_OPEN_QUESTION))


def _only_question(services: Services, user: str, text: str) -> Place | None:
    questions = services.office.ledger.find(requests.c.requester == user, *_OPEN_QUESTION, limit=2)
    return questions[0].place if len(questions) == 1 and services.parser.parse(text) is None else None
