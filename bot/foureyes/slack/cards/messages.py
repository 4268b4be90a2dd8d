"""Which Slack messages show each request or prompt."""

import json
from collections.abc import Collection, Sequence

from pydantic import BaseModel
from sqlalchemy import bindparam, select, text

from foureyes.storage.pipelining import NO_REPLY
from foureyes.storage.store import Store, riding_out_outages
from foureyes.storage.tables import cards, stale_cards

_OF_NUMBERS = select(cards).where(cards.c.number.in_(bindparam("numbers", expanding=True))).order_by(cards.c.ts)
_SAVE = text("""
    INSERT INTO foureyes_cards (number, channel, ts, body) VALUES (:number, :channel, :ts, :body)
    ON CONFLICT (number, channel, ts) DO UPDATE SET body = excluded.body""").execution_options(**NO_REPLY)
_COLUMNS = {"number", "channel", "ts"}


class CardMessage(BaseModel):
    """Stored as JSON, so a new field needs a default."""

    number: int
    channel: str
    ts: str
    announced: list[str] = []
    """What has been attached or said under it, and must not be again."""


class CardMessages:
    def __init__(self, store: Store) -> None:
        self._store = store

    def of(self, numbers: Collection[int]) -> list[CardMessage]:
        with self._store.read() as connection:
            rows = connection.execute(_OF_NUMBERS, {"numbers": list(numbers)}).all()
        return [CardMessage.model_validate({**json.loads(row.body), **row._asdict()}) for row in rows]

    def number_shown_by(self, channel: str, ts: str) -> int | None:
        with self._store.read() as connection:
            query = select(cards.c.number).where(cards.c.channel == channel, cards.c.ts == ts)
            return connection.execute(query).scalar()

    def left_behind(self) -> dict[str, list[int]]:
        """By channel, the cards that could not be brought up to date there."""
        found: dict[str, list[int]] = {}
        with self._store.read() as connection:
            for row in connection.execute(select(stale_cards).order_by(stale_cards.c.number)):
                found.setdefault(row.channel, []).append(row.number)
        return found

    @riding_out_outages
    def note_left_behind(self, number: int, channel: str) -> None:
        with self._store.write(fenced=False) as connection:
            insert = self._store.upsert(stale_cards).values(number=number, channel=channel)
            connection.execute(insert.on_conflict_do_nothing())

    def forget_left_behind(self, number: int) -> None:
        with self._store.write() as connection:
            connection.execute(stale_cards.delete().filter_by(number=number))

    @riding_out_outages
    def replace(self, before: Sequence[CardMessage], after: Sequence[CardMessage]) -> None:
        if list(before) == list(after):
            return
        kept = {(each.channel, each.ts) for each in after}
        # Not fenced: a card posted by a replica that has lost its job must be kept up to date too.
        with self._store.write(fenced=False) as connection:
            for gone in (each for each in before if (each.channel, each.ts) not in kept):
                connection.execute(cards.delete().filter_by(**gone.model_dump(include=_COLUMNS)))
            for changed in (each for each in after if each not in before):
                body = changed.model_dump_json(exclude=_COLUMNS)
                connection.execute(_SAVE, {**changed.model_dump(include=_COLUMNS), "body": body})
