"""The one file that uses a private name of LangGraph, or SQL on its tables."""

from langgraph.checkpoint.base import Checkpoint
from langgraph.constants import START

_BRANCH = "branch:to:"


def next_node(checkpoint: Checkpoint) -> str | None:
    """Our graph runs one node at a time."""
    channels = checkpoint["channel_values"]
    if START in channels:
        return START
    return next((name.removeprefix(_BRANCH) for name in channels if name.startswith(_BRANCH)), None)


# These delete all of a conversation but one checkpoint. The savers' own `prune` keeps the highest id, which need not
# be the accepted one. It is also missing on SQLite, and takes 15 round trips on PostgreSQL.
SQLITE_PRUNING = [
    f"DELETE FROM {table} WHERE thread_id = :id AND checkpoint_id IS NOT :kept" for table in ("writes", "checkpoints")
]
POSTGRES_PRUNING = [
    "DELETE FROM checkpoints WHERE thread_id = %(id)s AND checkpoint_id IS DISTINCT FROM %(kept)s",
    "DELETE FROM checkpoint_writes WHERE thread_id = %(id)s AND checkpoint_id IS DISTINCT FROM %(kept)s",
    """DELETE FROM checkpoint_blobs WHERE thread_id = %(id)s AND version IS DISTINCT FROM (
        SELECT checkpoint -> 'channel_versions' ->> channel FROM checkpoints
        WHERE thread_id = %(id)s AND checkpoint_ns = '' AND checkpoint_id = %(kept)s)""",
]
