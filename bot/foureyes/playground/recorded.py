"""Making a payload that was recorded elsewhere true of this workspace."""

from foureyes.playground.reading import Json
from foureyes.playground.workspace import Channel, Member, Workspace


def adopt(space: Workspace, payload: Json) -> Json:
    """Add the person, channel and message that it names, and give it a live trigger and `response_url`."""
    event, container = payload.get("event", {}), payload.get("container", {})
    user = payload.get("user_id") or payload.get("user", {}).get("id") or event.get("user")
    channel = payload.get("channel_id") or container.get("channel_id") or event.get("channel")
    with space.changing():
        if isinstance(user, str) and user not in space.members:
            space.add_member(Member(user, user, space.team_id))
        if isinstance(channel, str):
            space.channels.setdefault(channel, Channel(channel, channel))
        if user and event.get("type") in ("message", "app_mention") and not space.latest(event["ts"]):
            space.post(channel, user, ts=event["ts"], thread_ts=_thread(event, "ts"), fallback=event.get("text", ""))
        clicked = container.get("message_ts")
        if clicked and not space.latest(clicked):
            only_for = user if container.get("is_ephemeral") else None
            thread = _thread(container, "message_ts")
            space.post(channel, space.bot_user_id, ts=clicked, thread_ts=thread, only_for=only_for)
    live = dict(payload)
    if "trigger_id" in payload:
        live["trigger_id"] = space.new_trigger(user)
    if "response_url" in payload:
        live["response_url"] = space.new_response_url(user, channel, space.latest(clicked or ""))
    return live


def _thread(message: Json, own_ts: str) -> str | None:
    thread: str | None = message.get("thread_ts")
    return None if thread == message[own_ts] else thread
