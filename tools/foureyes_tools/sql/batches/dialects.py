"""The dialect's share of a change in batches, by its target."""

from foureyes_tools.sql.changes.session import ChangeSession
from foureyes_tools.sql.dialects.batches import Batching
from foureyes_tools.sql.dialects.mysql.batches import MySQLBatching
from foureyes_tools.sql.dialects.postgres.batches import PostgresBatching
from foureyes_tools.sql.dialects.sqlite.batches import SQLiteBatching

BATCHING: dict[str, type[Batching]] = {"mysql": MySQLBatching, "postgres": PostgresBatching, "sqlite": SQLiteBatching}


def batching_of(session: ChangeSession) -> Batching:
    return BATCHING[session.target.dialect](session)
