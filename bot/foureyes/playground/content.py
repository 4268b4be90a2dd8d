"""A message's content, from the arguments of a post, an update, an ack or a `response_url`."""

import json
from typing import Any

from foureyes.playground.blockkit import checked_blocks
from foureyes.playground.errors import Breach
from foureyes.playground.reading import Json
from foureyes.playground.workspace import Ticket, Workspace

MAX_TEXT = 40_000


def flag(args: Json, name: str, default: bool = False) -> bool:
    return default if args.get(name) is None else args[name] in (True, "true", "True", "1")


def structure(args: Json, name: str) -> Any:
    """An argument that is JSON itself, which a form carries as text."""
    value = args.get(name)
    try:
        return json.loads(value) if isinstance(value, str) else value
    except ValueError:
        raise Breach("invalid_arguments", f"`{name}` is not JSON") from None


def content_of(args: Json) -> Json:
    """The fields of a `Message` that these arguments set."""
    blocks = structure(args, "blocks")
    text = args.get("text") or ""
    if not isinstance(text, str) or args.get("attachments") or args.get("markdown_text"):
        raise Breach("invalid_arguments", "the stand-in takes only `text`, as a string, and `blocks`")
    if not text and not blocks:
        raise Breach("no_text")
    parsing = {
        "links": args.get("parse") != "none",
        "names": flag(args, "link_names") or args.get("parse") == "full",
        "markup": flag(args, "mrkdwn", True),
    }
    content = {"fallback": text[:MAX_TEXT], "blocks": checked_blocks(blocks) if blocks else [], "parsing": parsing}
    if metadata := structure(args, "metadata"):
        content["metadata"] = _checked_metadata(metadata)
    return content


def may_unfurl(args: Json) -> bool:
    return flag(args, "unfurl_links", True) or flag(args, "unfurl_media", True)


def _checked_metadata(metadata: Any) -> Json:
    match metadata:
        case {"event_type": str(kind), "event_payload": dict()} if "." not in kind:
            return dict(metadata)
    raise Breach("invalid_metadata_format", "it needs an `event_type` without a period and an `event_payload`")


def respond(space: Workspace, ticket: Ticket, args: Json) -> None:
    """Act on a command's ack, or on a post to a `response_url`."""
    source = ticket.source
    if source and flag(args, "delete_original"):
        space.revise(source.ts, deleted=True)
    # Slack does not document the default, so take the one that would hurt.
    elif source and flag(args, "replace_original", True):
        space.revise(source.ts, **content_of(args))
    else:
        public = args.get("response_type") == "in_channel"
        audience: Json = {"may_unfurl": may_unfurl(args)} if public else {"only_for": ticket.user}
        space.post(ticket.channel, space.bot_user_id, thread_ts=args.get("thread_ts"), **audience, **content_of(args))
