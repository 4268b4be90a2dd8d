"""What the web page asks for: its files, the workspace as one person sees it, and that person's actions."""

import json
import re
from base64 import b64decode
from dataclasses import asdict
from importlib.resources import files
from typing import Any
from urllib.parse import quote

from foureyes.playground.delivery import Delivery
from foureyes.playground.errors import Breach, NotAcked
from foureyes.playground.person import Files, Person
from foureyes.playground.reading import Json, spans_of
from foureyes.playground.snapshots import Message, View
from foureyes.playground.workspace import BOT_NAME, SLACKBOT, Workspace

Reply = tuple[int, dict[str, str], bytes]

POLL_SECONDS = 25
_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'; base-uri 'none'; form-action 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
_TEXT_TYPES = ("mrkdwn", "plain_text", "rich_text_section", "rich_text_preformatted", "rich_text_quote")


class Page:
    def __init__(self, space: Workspace, delivery: Delivery) -> None:
        self._space = space
        self._delivery = delivery

    def answer(self, verb: str, path: str, args: Json) -> Reply:
        try:
            match verb, path[1:].split("/"):
                case "GET", [""] | ["archives", *_]:
                    return _asset("index.html")
                case "GET", ["static", name]:
                    return _asset(name)
                case "GET", ["files", file_id] if file_id in self._space.files:
                    return self._download(file_id)
                case "GET", ["page", "state"]:
                    return _json(200, self._state(args))
                case "POST", ["page", action]:
                    return _json(200, self._act(action, args))
        except (LookupError, ValueError, NotAcked, Breach) as problem:
            return _json(400, {"error": str(problem)})
        return _json(404, {"error": "There is no such page."})

    def _download(self, file_id: str) -> Reply:
        file = self._space.files[file_id]
        disposition = f"attachment; filename*=UTF-8''{quote(file.name, safe='')}"
        headers = {"Content-Type": "application/octet-stream", "Content-Disposition": disposition}
        return 200, _HEADERS | headers, file.data

    def _state(self, args: Json) -> Json:
        """Answers as soon as the workspace is no longer at the version given."""
        space = self._space
        space.wait(lambda: str(space.version) != args.get("version"), POLL_SECONDS)
        with space.lock:
            people = [member for member in space.members.values() if not member.bot and member.id != SLACKBOT]
            me = next((member for member in people if member.id == args.get("person")), None) or people[0]
            channels = {channel.id: channel for channel in space.channels.values() if channel.has(me.id)}
            visible = [each for each in space.messages() if each.channel in channels and each.only_for in (None, me.id)]
            state = {
                "version": space.version,
                "me": me.id,
                "bot": space.bot_user_id,
                "dm": space.dm_channel(me.id),
                "command": space.command,
                "notice": space.notice,
                "suggestions": space.suggestions,
                "working": sorted(space.working),
                "people": [member.id for member in people],
                "channels": [channel.id for channel in channels.values() if channel.kind != "im"],
                "names": self._names(),
                "modal": _view(space.modals.get(me.id)),
                "home": _view(space.homes.get(me.id)),
            }
        return state | {"messages": [_message(message, me.id, space) for message in visible]}

    def _names(self) -> dict[str, str]:
        space = self._space
        return (
            {member.id: member.name for member in space.members.values()}
            | {channel.id: channel.name for channel in space.channels.values()}
            | {group_id: group.handle for group_id, group in space.groups.items()}
        )

    def _act(self, action: str, args: Json) -> Json:
        person = Person(self._space, self._delivery, self._space.members[args["person"]])
        match action:
            case "send":
                attached = {each["name"]: b64decode(each["data"]) for each in args.get("files", ())}
                return self._send(person, args["channel"], args["text"].strip(), args.get("thread"), attached)
            case "click":
                person.click(self._clicked(person, args["source"]), args["label"], args["index"])
            case "submit":
                return {"errors": person.submit(args["values"])}
            case "close":
                person.close_modal()
            case "home":
                person.visit_home()
            case _:
                raise LookupError(f"There is no action {action!r}.")
        return {}

    def _clicked(self, person: Person, source: Json) -> Message | View:
        if "ts" in source:
            return self._space.versions(source["ts"])[int(source["version"])]
        for view in (person.modal, person.home):
            if view and view.hash == source["hash"]:
                return view
        raise LookupError("That view has changed, so nothing was clicked. Try again.")

    def _send(self, person: Person, channel: str, text: str, thread: str | None, attached: Files) -> Json:
        space = self._space
        if not text.startswith("/"):
            picked = re.sub(rf"(?<![\w@])@{BOT_NAME}\b", f"<@{space.bot_user_id}>", text, flags=re.ASCII)
            return {"ts": person.say(channel, picked, thread, files=attached).ts}
        command, *rest = text.split(maxsplit=1)
        if command != space.command:
            raise ValueError(f"{command} is not a valid command. Try {space.command} help.")
        if thread:
            raise ValueError(f"{command} is not supported in threads. Mention @{BOT_NAME} instead.")
        if attached:
            raise ValueError(f"A slash command cannot carry a file. Mention @{BOT_NAME} instead.")
        before = space.next_ts()
        person.command(channel, "".join(rest))
        return {"after": before}


def _message(message: Message, me: str, space: Workspace) -> Json:
    return {
        "channel": message.channel,
        "ts": message.ts,
        "thread": message.thread_ts,
        "version": message.version,
        "user": message.user,
        "ephemeral": bool(message.only_for),
        "pingsMe": any(ping == me or me in _group(space, ping) for ping in message.pings),
        "spans": [] if message.blocks else [asdict(span) for span in message.fallback_spans],
        "blocks": _with_spans(message.blocks),
        "files": [{"id": file.id, "name": file.name, "size": len(file.data)} for file in message.files],
    }


def _group(space: Workspace, group_id: str) -> list[str]:
    return space.groups[group_id].members if group_id in space.groups else []


def _view(view: View | None) -> Json | None:
    return {**_with_spans(view.body), "id": view.id, "hash": view.hash, "values": view.values} if view else None


def _with_spans(value: Any) -> Any:
    """The page draws the spans that `Message.text` and `pings` are made from, and parses no markup itself."""
    if isinstance(value, list):
        return [_with_spans(item) for item in value]
    if not isinstance(value, dict):
        return value
    if value.get("type") in _TEXT_TYPES:
        return {"text": value.get("text"), "spans": [asdict(span) for span in spans_of(value)]}
    return {key: _with_spans(item) for key, item in value.items()}


def _asset(name: str) -> Reply:
    for asset in files(__package__).joinpath("static").iterdir():
        if asset.name == name:
            content_type = f"{_TYPES[name.rpartition('.')[2]]}; charset=utf-8"
            return 200, _HEADERS | {"Content-Type": content_type}, asset.read_bytes()
    return _json(404, {"error": "There is no such file."})


def _json(status: int, body: Json) -> Reply:
    return status, _HEADERS | {"Content-Type": "application/json"}, json.dumps(body).encode()
