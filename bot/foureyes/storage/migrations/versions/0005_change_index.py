"""Index the changes by table and key. The bot adds the earlier ones when it starts."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    key: dict[str, Any] = {"subject": sa.BigInteger(), "at": sa.Double(), "request": sa.BigInteger()}
    key |= {"step": sa.Integer(), "part": sa.Integer(), "spelling": sa.BigInteger()}
    op.create_table(
        "foureyes_change_index",
        *(sa.Column(name, kind, primary_key=True, autoincrement=False) for name, kind in key.items()),
        *(sa.Column(name, sa.Text, nullable=False) for name in ("schema_name", "table_name", "detail")),
        sqlite_with_rowid=False,
    )
    op.execute(
        "INSERT INTO foureyes_flags (name, value) "
        "SELECT 'unindexed_below', CAST(id + 1 AS TEXT) FROM foureyes_requests ORDER BY id DESC LIMIT 1"
    )
