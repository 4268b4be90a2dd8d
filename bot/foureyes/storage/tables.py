"""Our tables. They share one database with DBOS and the checkpoints, so that one transaction can span them."""

from sqlalchemy import (
    BigInteger,
    Column,
    Double,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    func,
    select,
    union_all,
)

metadata = MetaData()
_Serial = BigInteger().with_variant(Integer, "sqlite")

requests = Table(
    "foureyes_requests",
    metadata,
    Column("id", _Serial, primary_key=True),
    # The columns down to `body` repeat parts of it, for look-ups.
    Column("origin", Text, nullable=False),
    Column("call_id", Text, nullable=False),
    Column("purpose", Text, nullable=False),
    Column("status", Text, nullable=False),
    Column("requester", Text, nullable=False),
    Column("fingerprint", Text, nullable=False),
    Column("automatic_rows", Integer, nullable=False),
    Column("version", Integer, nullable=False),
    Column("created_at", Double, nullable=False),
    Column("ended_at", Double),
    Column("body", Text, nullable=False),
    Column("preview", Text),
    Index("foureyes_requests_call", "origin", "call_id", unique=True),
    Index("foureyes_requests_status", "status", "id"),
    Index("foureyes_requests_requester", "requester", "created_at"),
    Index("foureyes_requests_fingerprint", "fingerprint", "status", "id"),
    Index("foureyes_requests_ended", "ended_at"),
    sqlite_autoincrement=True,
)

outcomes = Table(
    "foureyes_outcomes",
    metadata,
    # The rows that a step changed or returned. Retention drops them with the preview.
    Column("request", BigInteger, primary_key=True),
    Column("step", Integer, primary_key=True),
    Column("body", Text, nullable=False),
)

unreviewed = Table(
    "foureyes_unreviewed",
    metadata,
    # A request on which the glass was broken, until an approver has reviewed that.
    Column("request", BigInteger, primary_key=True, autoincrement=False),
)

change_index = Table(
    "foureyes_change_index",
    metadata,
    # A step wrote a table or a row. `subject` is a digest of which, and `spelling` of the key's case.
    Column("subject", BigInteger, primary_key=True, autoincrement=False),
    Column("at", Double, primary_key=True),
    Column("request", BigInteger, primary_key=True),
    Column("step", Integer, primary_key=True),
    Column("part", Integer, primary_key=True),
    Column("spelling", BigInteger, primary_key=True),
    Column("schema_name", Text, nullable=False),
    Column("table_name", Text, nullable=False),
    Column("detail", Text, nullable=False),
    sqlite_with_rowid=False,
)

prompts = Table(
    "foureyes_prompts",
    metadata,
    Column("id", BigInteger, primary_key=True, autoincrement=False),
    Column("origin", Text, nullable=False),
    Column("call_id", Text, nullable=False),
    Column("requester", Text, nullable=False),
    Column("state", Text, nullable=False),
    Column("body", Text, nullable=False),
    Index("foureyes_prompts_call", "origin", "call_id", unique=True),
    Index("foureyes_prompts_requester", "requester", "state"),
)

LARGEST_ID = 2**63 - 1
_last_ids = union_all(*(select(func.max(each.c.id).label("id")) for each in (requests.alias(), prompts.alias())))
NEXT_NUMBER = select(func.coalesce(func.max(_last_ids.subquery().c.id), 0) + 1).scalar_subquery()
"""Requests and prompts share their numbers, so a number on a card or after `cancel` means one thing.

Both are added only in serial transactions, and neither is ever deleted."""

cards = Table(
    "foureyes_cards",
    metadata,
    # A Slack message that shows a request or a prompt.
    Column("number", BigInteger, primary_key=True),
    Column("channel", Text, primary_key=True),
    Column("ts", Text, primary_key=True),
    Column("body", Text, nullable=False),
    Index("foureyes_cards_message", "channel", "ts"),
)

stale_cards = Table(
    "foureyes_stale_cards",
    metadata,
    # A card that is to be drawn again once the bot can write in its channel.
    Column("number", BigInteger, primary_key=True),
    Column("channel", Text, primary_key=True),
)

home_viewers = Table(
    "foureyes_home_viewers",
    metadata,
    Column("person", Text, primary_key=True),
    Column("opened_at", Double, nullable=False),
    Column("body", Text, nullable=False),
)

tokens = Table(
    "foureyes_tokens",
    metadata,
    Column("hash", Text, primary_key=True),
    Column("owner", Text, nullable=False),
    Column("name", Text, nullable=False),
    Column("made_by", Text, nullable=False),
    Column("created_at", Double, nullable=False),
    Column("expires_at", Double, nullable=False),
)

lookups = Table(
    "foureyes_lookups",
    metadata,
    # The digest of weather that a conversation or a token has looked up, and may therefore save.
    Column("origin", Text, primary_key=True),
    Column("digest", Text, primary_key=True),
    Column("at", Double, nullable=False),
)

audit = Table(
    "foureyes_audit",
    metadata,
    Column("seq", _Serial, primary_key=True, autoincrement=False),
    # Kept as the very text that was hashed.
    Column("entry", Text, nullable=False),
    Column("hash", Text, nullable=False),
)

flags = Table(
    "foureyes_flags",
    metadata,
    Column("name", Text, primary_key=True),
    Column("value", Text, nullable=False),
)

conversations = Table(
    "foureyes_conversations",
    metadata,
    Column("id", Text, primary_key=True),
    Column("active_at", Double, nullable=False),
    # The id of its accepted checkpoint, where that is kept, and the interrupt at which it waits.
    Column("checkpoint", Text),
    Column("kept_in", Text),
    Column("interrupt", Text),
)

model_calls = Table(
    "foureyes_model_calls",
    metadata,
    Column("person", Text, primary_key=True),
    Column("hour", Integer, nullable=False),
    Column("calls", Integer, nullable=False),
)

replicas = Table(
    "foureyes_replicas",
    metadata,
    Column("id", Text, primary_key=True),
    Column("seen_at", Double, nullable=False),
)

attachments = Table(
    "foureyes_attachments",
    metadata,
    # A file that someone attached in a conversation. Of two with one name, the later counts.
    Column("origin", Text, primary_key=True),
    Column("added_at", Double, primary_key=True),
    Column("name", Text, primary_key=True),
    Column("digest", Text, nullable=False),
    Column("description", Text, nullable=False),
)

files = Table(
    "foureyes_files",
    metadata,
    Column("digest", Text, primary_key=True),
    Column("content", LargeBinary, nullable=False),
)
