"""Requests, the audit log, flags, conversations, model calls and replicas."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    serial = sa.BigInteger().with_variant(sa.Integer, "sqlite")
    op.create_table(
        "foureyes_requests",
        sa.Column("id", serial, primary_key=True),
        *_required(sa.Text(), "conversation", "slot", "purpose", "status", "requester", "fingerprint"),
        *_required(sa.Integer(), "automatic_rows", "version"),
        *_required(sa.Double(), "created_at"),
        sa.Column("ended_at", sa.Double),
        *_required(sa.Text(), "body"),
        sa.Column("preview", sa.Text),
        sqlite_autoincrement=True,
    )
    op.create_index("foureyes_requests_slot", "foureyes_requests", ["conversation", "slot"], unique=True)
    op.create_index("foureyes_requests_status", "foureyes_requests", ["status", "id"])
    op.create_index("foureyes_requests_requester", "foureyes_requests", ["requester", "created_at"])
    op.create_index("foureyes_requests_fingerprint", "foureyes_requests", ["fingerprint", "status", "id"])
    op.create_table(
        "foureyes_audit",
        sa.Column("seq", serial, primary_key=True, autoincrement=False),
        *_required(sa.Text(), "entry", "hash"),
    )
    op.create_table("foureyes_flags", _key("name"), *_required(sa.Text(), "value"))
    op.create_table("foureyes_conversations", _key("id"), *_required(sa.Double(), "active_at"))
    op.create_table("foureyes_model_calls", _key("person"), *_required(sa.Integer(), "hour", "calls"))
    op.create_table("foureyes_replicas", _key("id"), *_required(sa.Double(), "seen_at"))


def _key(name: str) -> sa.Column[str]:
    return sa.Column(name, sa.Text, primary_key=True)


def _required(kind: sa.types.TypeEngine, *names: str) -> list[sa.Column]:  # type: ignore[type-arg]
    return [sa.Column(name, kind, nullable=False) for name in names]
