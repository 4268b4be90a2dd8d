"""Counting each person's model calls, across replicas."""

import time

from sqlalchemy import text

from foureyes.storage.store import Store

_COUNT = text("""
    INSERT INTO foureyes_model_calls AS used (person, hour, calls) VALUES (:person, :hour, 1)
    ON CONFLICT (person) DO UPDATE
    SET calls = CASE WHEN used.hour = :hour THEN used.calls + 1 ELSE 1 END, hour = :hour
    RETURNING calls""")
_REFUND = text("UPDATE foureyes_model_calls SET calls = calls - 1 WHERE person = :person AND calls > 0")


def count_model_call(store: Store, person: str) -> int:
    """How many calls the person has made in this clock hour, this one included."""
    with store.write_one() as connection:
        calls: int = connection.execute(_COUNT, {"person": person, "hour": int(time.time() // 3600)}).scalar_one()
        return calls


def refund_model_call(store: Store, person: str) -> None:
    with store.write_one() as connection:
        connection.execute(_REFUND, {"person": person})
