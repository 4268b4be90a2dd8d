"""The JSON that Slack sends to an app."""

import time
from collections.abc import Iterator
from urllib.parse import quote

import emoji

from foureyes.playground.markup import as_composed, emoji_name, name_emoji
from foureyes.playground.reading import Json, echoed
from foureyes.playground.snapshots import File, Message, View
from foureyes.playground.workspace import APP_ID, BOT_ID, SLACKBOT, Channel, Member, Workspace, new_id

DOMAIN = "playground"


def message_json(space: Workspace, message: Message, *, metadata: bool = True) -> Json:
    author = space.members[message.user]
    body: Json = {"type": "message", "user": author.id, "ts": message.ts, "text": message.fallback, "team": author.team}
    if message.from_bot:
        body |= {"bot_id": BOT_ID, "app_id": APP_ID}
    elif author.bot:
        body["bot_id"] = f"B{author.id}"
    elif message.through_app:
        body |= {"bot_id": "B0OTHERAPP", "app_id": "A0OTHERAPP", "text": name_emoji(message.fallback)}
    else:
        section = {"type": "rich_text_section", "elements": list(_typed_elements(message))}
        body |= {"text": name_emoji(message.fallback), "blocks": [{"type": "rich_text", "elements": [section]}]}
    if message.thread_ts:
        body["thread_ts"] = message.thread_ts
        if root := space.latest(message.thread_ts):
            body["parent_user_id"] = root.user
    if message.blocks:
        body["blocks"] = echoed(message.blocks)
    if message.metadata:
        body["metadata"] = message.metadata if metadata else {"event_type": message.metadata["event_type"]}
    if message.files:
        body["files"] = [file_json(space, file) for file in message.files]
        body |= {"upload": True}
    if message.version:
        body["edited"] = {"user": author.id, "ts": space.next_ts()}
    return body


def file_json(space: Workspace, file: File) -> Json:
    folder, name = f"{space.url}/files-pri/{space.team_id}-{file.id}", quote(file.name, safe="")
    return {
        "id": file.id,
        "name": file.name,
        "title": file.title,
        "size": len(file.data),
        "filetype": file.snippet or file.name.rpartition(".")[2].lower(),
        "mode": "snippet" if file.snippet else "hosted",
        "is_external": False,
        "file_access": "visible",
        "url_private": f"{folder}/{name}",
        "url_private_download": f"{folder}/download/{name}",
    }


def _typed_elements(message: Message) -> Iterator[Json]:
    """What Slack's own client sends beside the text. Only here can an emoji be told from its name."""
    for span in message.fallback_spans:
        if span.kind == "user":
            yield {"type": "user", "user_id": span.target}
            continue
        start, text = 0, span.text if {"code", "pre"} & {*span.styles} else as_composed(span.text)
        for found in emoji.emoji_list(text):
            if before := text[start : found["match_start"]]:
                yield {"type": "text", "text": before}
            name, _, tone = emoji_name(found["emoji"]).strip(":").partition("::skin-tone-")
            points = "-".join(f"{ord(each):x}" for each in found["emoji"])
            yield {"type": "emoji", "name": name, "unicode": points, **({"skin_tone": int(tone)} if tone else {})}
            start = found["match_end"]
        if rest := text[start:]:
            yield {"type": "text", "text": rest}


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
    # Slack promises no app_mention in a direct message, of one person or of several.
    mentioned = channel.kind not in ("im", "mpim") and f"<@{space.bot_user_id}>" in message.fallback
    events = [{**body, **place, "type": "app_mention"}] if mentioned else []
    if previous:
        change = {"subtype": "message_changed", "message": body, "previous_message": message_json(space, previous)}
        body = {"type": "message", "hidden": True, "ts": place["event_ts"], **change}
    elif message.files:
        body["subtype"] = "file_share"
    if channel.scope("history") in space.scopes:
        events.append({**body, **place, "channel_type": channel.kind})
    return [event(space, each, channel.shared) for each in events]


def deletion_events(space: Workspace, message: Message) -> list[Json]:
    """A root with replies leaves a tombstone, which Slack reports as an edit."""
    channel, now = space.channels[message.channel], space.next_ts()
    if not channel.bot_is_member or channel.scope("history") not in space.scopes:
        return []
    change: Json = {"subtype": "message_deleted", "deleted_ts": message.ts}
    if not message.thread_ts and space.messages(channel.id, message.ts):
        stone = {"type": "message", "subtype": "tombstone", "text": "This message was deleted.", "user": SLACKBOT}
        change = {"subtype": "message_changed", "message": {**stone, "hidden": True, "ts": message.ts}}
    place = {"channel": channel.id, "channel_type": channel.kind, "ts": now, "event_ts": now}
    body = {"type": "message", "hidden": True, "previous_message": message_json(space, message), **change, **place}
    return [event(space, body, channel.shared)]


def return_events(space: Workspace, before: Channel, now: Channel) -> Iterator[Json]:
    """What tells the bot that it can write in a channel again."""
    place = {"channel": now.id, "event_ts": space.next_ts()}
    if now.bot_is_member and not before.bot_is_member:
        kind = {"channel_type": "G" if now.private else "C", "team": space.team_id}
        yield event(space, {"type": "member_joined_channel", "user": space.bot_user_id, **kind, **place})
    if now.bot_is_member and before.archived and not now.archived:
        yield event(space, {"type": "group_unarchive" if now.private else "channel_unarchive", **place})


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
        "text": name_emoji(text),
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
