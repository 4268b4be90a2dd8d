"""The JSON that Slack sends to an app."""

import time

from foureyes.playground.reading import Json, echoed
from foureyes.playground.snapshots import Message, View
from foureyes.playground.workspace import APP_ID, BOT_ID, Channel, Member, Workspace, new_id

DOMAIN = "playground"


def message_json(space: Workspace, message: Message, *, metadata: bool = True) -> Json:
    author = space.members[message.user]
    body: Json = {"type": "message", "user": author.id, "ts": message.ts, "text": message.fallback, "team": author.team}
    if message.from_bot:
        body |= {"bot_id": BOT_ID, "app_id": APP_ID}
    elif author.bot:
        body["bot_id"] = f"B{author.id}"
    if message.thread_ts:
        body["thread_ts"] = message.thread_ts
        if root := space.latest(message.thread_ts):
            body["parent_user_id"] = root.user
    if message.blocks:
        body["blocks"] = echoed(message.blocks)
    if message.metadata:
        body["metadata"] = message.metadata if metadata else {"event_type": message.metadata["event_type"]}
    if message.files:
        body["files"] = [{"id": file.id, "name": file.name, "title": file.title} for file in message.files]
    if message.version:
        body["edited"] = {"user": author.id, "ts": space.next_ts()}
    return body


def view_json(space: Workspace, view: View, values: Json | None = None) -> Json:
    return {
        "private_metadata": "",
        "callback_id": "",
        "external_id": "",
        **view.body,
        "blocks": echoed(view.blocks),
        "id": view.id,
        "root_view_id": view.id,
        "previous_view_id": None,
        "hash": view.hash,
        "state": {"values": values or {}},
        "team_id": space.team_id,
        "app_installed_team_id": space.team_id,
        "app_id": APP_ID,
        "bot_id": BOT_ID,
    }


def event(space: Workspace, body: Json, shared: bool = False) -> Json:
    installation = {"enterprise_id": None, "team_id": space.team_id, "is_enterprise_install": False}
    return {
        "type": "event_callback",
        "token": "unused",
        "team_id": space.team_id,
        "api_app_id": APP_ID,
        "event": body,
        "event_id": new_id("Ev"),
        "event_time": int(time.time()),
        "authorizations": [{**installation, "user_id": space.bot_user_id, "is_bot": True}],
        "is_ext_shared_channel": shared,
    }


def message_events(space: Workspace, message: Message, previous: Message | None = None) -> list[Json]:
    """The events for a new message, or for an edit of `previous`."""
    channel = space.channels[message.channel]
    if not channel.bot_is_member:
        return []
    body = message_json(space, message)
    if channel.shared:
        body |= {"user_team": body["team"], "source_team": body["team"]}
    place = {"channel": channel.id, "event_ts": space.next_ts() if previous else message.ts}
    mentioned = channel.kind != "im" and f"<@{space.bot_user_id}>" in message.fallback
    events = [{**body, **place, "type": "app_mention"}] if mentioned else []
    if previous:
        change = {"subtype": "message_changed", "message": body, "previous_message": message_json(space, previous)}
        body = {"type": "message", "hidden": True, "ts": place["event_ts"], **change}
    events.append({**body, **place, "channel_type": channel.kind})
    return [event(space, each, channel.shared) for each in events]


def command(space: Workspace, member: Member, channel: Channel, text: str) -> Json:
    return {
        "token": "unused",
        "team_id": space.team_id,
        "team_domain": DOMAIN,
        "channel_id": channel.id,
        "channel_name": channel.name,
        "user_id": member.id,
        "user_name": member.name,
        "command": space.command,
        "text": text,
        "api_app_id": APP_ID,
        "is_enterprise_install": "false",
        "response_url": space.new_response_url(member.id, channel.id),
        "trigger_id": space.new_trigger(member.id),
    }


def interaction(space: Workspace, member: Member, kind: str, **rest: object) -> Json:
    return {
        "type": kind,
        "token": "unused",
        "api_app_id": APP_ID,
        "user": {"id": member.id, "username": member.name, "name": member.name, "team_id": member.team},
        "team": {"id": space.team_id, "domain": DOMAIN},
        "enterprise": None,
        "is_enterprise_install": False,
        "trigger_id": space.new_trigger(member.id),
        **rest,
    }


def click(space: Workspace, member: Member, source: Message | View, block: Json, button: Json) -> Json:
    action = {key: value for key, value in echoed(button).items() if key != "confirm"}
    action |= {"block_id": block["block_id"], "action_ts": space.next_ts()}
    where = _in_message(space, member, source) if isinstance(source, Message) else _in_view(space, source)
    return interaction(space, member, "block_actions", actions=[action], **where)


def _in_view(space: Workspace, view: View) -> Json:
    return {"container": {"type": "view", "view_id": view.id}, "view": view_json(space, view)}


def _in_message(space: Workspace, member: Member, message: Message) -> Json:
    container = {"type": "message", "message_ts": message.ts, "channel_id": message.channel}
    thread = {"thread_ts": message.thread_ts} if message.thread_ts else {}
    return {
        "container": {**container, **thread, "is_ephemeral": bool(message.only_for)},
        "channel": {"id": message.channel, "name": space.channels[message.channel].name},
        "state": {"values": {}},
        "response_url": space.new_response_url(member.id, message.channel, message),
        **({} if message.only_for else {"message": message_json(space, message)}),
    }
