"""Keeping the stand-in's messages in a file, so that cards and threads outlast a restart."""

from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel, ConfigDict, ValidationError

from foureyes.common.redaction import TOKEN
from foureyes.playground.snapshots import Message
from foureyes.playground.workspace import Workspace


class _Line(BaseModel):
    """One version of one message."""

    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    url: str
    """Where the page was. Links in the message follow it to its next port."""
    message: Message


def resume(space: Workspace, file: Path) -> None:
    file.touch()
    for line in file.read_bytes().splitlines():
        # A crash can leave half a line.
        with suppress(ValidationError):
            moved = line.replace(f"{_Line.model_validate_json(line).url}/".encode(), f"{space.url}/".encode())
            message = _Line.model_validate_json(moved).message
            # The settings may no longer name its channel or its author.
            known = message.channel in space.channels and message.user in space.members
            if known and (not message.version or space.latest(message.ts)):
                space.add(message)

    def append(message: Message) -> None:
        # A token that was shown or pasted here works on real databases.
        line = TOKEN.sub("fe_***", _Line(url=space.url, message=message).model_dump_json())
        with file.open("a", encoding="utf-8") as lines:
            lines.write(f"\n{line}")

    space.on_message = append
