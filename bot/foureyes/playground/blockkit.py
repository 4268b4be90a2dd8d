"""Taking in blocks and views as Slack does: checked for shape and size, and with ids filled in."""

import json
from typing import Any

from pydantic import ValidationError

from foureyes.playground.block_shapes import Home, MessageSurface, Modal, Shape
from foureyes.playground.errors import Breach
from foureyes.playground.reading import Json, elements_of, read

# Slack documents no limit for a whole message. These are the smallest sizes that it has been seen to refuse.
REFUSED_SERIALIZED = 13_200
REFUSED_TEXT = 11_341
MAX_VIEW_BYTES = 250_000


def checked_blocks(blocks: Any) -> list[Json]:
    """A message's blocks as Slack stores them, or a `Breach`."""
    _check(MessageSurface, {"blocks": blocks}, "invalid_blocks")
    serialized = _serialized(blocks)
    size = len(serialized)
    if size >= REFUSED_SERIALIZED or (size >= REFUSED_TEXT and len(read(blocks)) >= REFUSED_TEXT):
        raise Breach("msg_blocks_too_long", f"the blocks take {size:,} characters")
    return _with_ids(json.loads(serialized))


def checked_view(view: Any, kind: str) -> Json:
    """A `modal` or `home` view as Slack stores it, or a `Breach`."""
    _check(Modal if kind == "modal" else Home, view, "invalid_arguments")
    serialized = _serialized(view)
    if len(serialized.encode()) > MAX_VIEW_BYTES:
        raise Breach("view_too_large")
    return {**view, "blocks": _with_ids(json.loads(serialized)["blocks"])}


def _check(shape: type[Shape], value: Any, code: str) -> None:
    try:
        shape.model_validate(value)
    except ValidationError as invalid:
        problems = (f"/{'/'.join(map(str, error['loc']))}: {error['msg']}" for error in invalid.errors())
        raise Breach(code, "; ".join(problems)) from None


def _serialized(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def _with_ids(blocks: list[Json]) -> list[Json]:
    """Slack names what the app left unnamed. Pass a copy, so that the record of calls stays as it was sent."""
    for position, block in enumerate(blocks):
        block["block_id"] = block.get("block_id") or f"auto{position}"
        for place, element in enumerate(elements_of(block)):
            element["action_id"] = element.get("action_id") or f"auto{position}.{place}"
    return blocks
