"""Our tables. They share one database with DBOS and the checkpoints, so that one transaction can span them."""

from sqlalchemy import BigInteger, Column, Double, Index, Integer, MetaData, Table, Text

metadata = MetaData()
_Serial = BigInteger().with_variant(Integer, "sqlite")

requests = Table(
    "foureyes_requests",
    metadata,
    Column("id", _Serial, primary_key=True),
    # The columns down to `body` repeat parts of it, for look-ups.
    Column("conversation", Text, nullable=False),
    Column("slot", Text, nullable=False),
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
    Index("foureyes_requests_slot", "conversation", "slot", unique=True),
    Index("foureyes_requests_status", "status", "id"),
    Index("foureyes_requests_requester", "requester", "created_at"),
    Index("foureyes_requests_fingerprint", "fingerprint", "status", "id"),
    sqlite_autoincrement=True,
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
