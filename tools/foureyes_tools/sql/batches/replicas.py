"""Whether a database's replicas keep up."""

from foureyes_tools.errors import ToolError
from foureyes_tools.sql.batches.dialects import BATCHING
from foureyes_tools.sql.sessions import read_session
from foureyes_tools.sql.target import Target


def lag_of(replica: Target) -> float | None:
    """In seconds. None if it is not replicating, or has yet to apply anything. Raises `ToolError`."""
    with read_session(replica) as session:
        return BATCHING[replica.dialect].lag(session)


def why_wait(target: Target) -> str | None:
    """A sentence for the card. A replica that cannot say how far behind it is may be any distance behind."""
    for replica in target.replicas:
        waiting = f"Waiting for the replica at {replica.location}"
        try:
            lag = lag_of(replica)
        except ToolError:
            return f"{waiting}, which cannot be asked for its lag. Check `replica_urls` and that account's grants."
        if lag is None:
            return f"{waiting}, which is not replicating or has yet to apply anything."
        if lag > target.limits.max_lag:
            return f"{waiting}, which lags by {lag:,.0f} s. The limit is {target.limits.max_lag:g} s."
    return None
