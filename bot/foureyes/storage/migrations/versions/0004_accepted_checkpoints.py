"""Name each conversation's accepted checkpoint in its row. Until now, that was the one with the highest id."""

import time

import sqlalchemy as sa
from alembic import op

from foureyes.common.errors import StoreError

revision = "0004"
down_revision = "0003"

_RUNNING_REPLICAS = """
    SELECT count(*) FROM foureyes_replicas
    WHERE seen_at > extract(epoch FROM clock_timestamp()) - 5
        OR id IN (SELECT application_name FROM pg_stat_activity)"""
# SQLite needs the WHERE to tell ON CONFLICT from a join.
_NAME_THE_LATEST = """
    INSERT INTO foureyes_conversations (id, active_at, checkpoint, kept_in)
    SELECT thread_id, :now, max(checkpoint_id), 'store' FROM checkpoints WHERE checkpoint_ns = '' GROUP BY thread_id
    ON CONFLICT (id) DO UPDATE SET checkpoint = excluded.checkpoint, kept_in = excluded.kept_in"""


def upgrade() -> None:
    # An older replica would prune the checkpoints that these rows name.
    connection = op.get_bind()
    if connection.dialect.name == "postgresql" and connection.exec_driver_sql(_RUNNING_REPLICAS).scalar():
        raise StoreError(
            "An older foureyes is still running on this store, which was left as it is. "
            "This upgrade changes how conversations are kept: stop every replica, and then start the new release."
        )
    for name in ("checkpoint", "kept_in", "interrupt"):
        op.add_column("foureyes_conversations", sa.Column(name, sa.Text))
    if sa.inspect(connection).has_table("checkpoints"):
        connection.execute(sa.text(_NAME_THE_LATEST), {"now": time.time()})
