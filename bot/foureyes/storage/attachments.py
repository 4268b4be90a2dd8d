"""Attached files. Each is stored once under its digest, and a conversation lists those that it has."""

import hashlib
from collections.abc import Collection, Sequence

from pydantic import BaseModel
from sqlalchemy import bindparam, exists, literal, select

from foureyes.storage.store import Store
from foureyes.storage.tables import attachments, conversations, files, requests

_OF_ORIGIN = select(attachments).where(attachments.c.origin == bindparam("origin")).order_by(attachments.c.added_at)


class Attachment(BaseModel, frozen=True):
    name: str
    digest: str
    description: str = ""
    """A table's columns and size, for the model. Empty for a script."""


def digest_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def add(store: Store, origin: str, at: float, new: Sequence[tuple[Attachment, bytes | None]]) -> None:
    """A script comes without content, which its request holds. Adding the same again changes nothing."""
    # Serial, so that `forget` cannot drop a file between the two inserts.
    with store.write(serial=True) as connection:
        for attachment, content in new:
            if content is not None:
                stored = store.upsert(files).values(digest=attachment.digest, content=content)
                connection.execute(stored.on_conflict_do_nothing())
            row = store.upsert(attachments).values(origin=origin, added_at=at, **attachment.model_dump())
            connection.execute(row.on_conflict_do_nothing())


def of(store: Store, origin: str) -> list[Attachment]:
    """Oldest first."""
    with store.read() as connection:
        return [Attachment.model_validate(row) for row in connection.execute(_OF_ORIGIN, {"origin": origin}).mappings()]


def content_of(store: Store, digest: str) -> bytes | None:
    with store.read() as connection:
        content: bytes | None = connection.execute(select(files.c.content).where(files.c.digest == digest)).scalar()
        return content


def copy(store: Store, source: str, origin: str) -> None:
    others = [each for each in attachments.c if each is not attachments.c.origin]
    rows = select(literal(origin), *others).where(attachments.c.origin == source)
    with store.write(serial=True) as connection:
        copied = store.upsert(attachments).from_select([attachments.c.origin, *others], rows)
        connection.execute(copied.on_conflict_do_nothing())


def forget(store: Store, before: float, open_statuses: Collection[str]) -> None:
    """Those of conversations that have been quiet since then, and have no request that may still read them."""
    origin = attachments.c.origin
    active = exists().where(conversations.c.id == origin, conversations.c.active_at >= before)
    waiting = exists().where(requests.c.origin == origin, requests.c.status.in_(open_statuses))
    with store.write(serial=True) as connection:
        connection.execute(attachments.delete().where(attachments.c.added_at < before, ~active, ~waiting))
        connection.execute(files.delete().where(files.c.digest.not_in(select(attachments.c.digest))))
