"""Changes in batches on PostgreSQL. Every setting is local to its transaction."""

from collections.abc import Sequence

from foureyes_tools.sql.dialects.base import ReadSession
from foureyes_tools.sql.dialects.batches import BATCH, IMAGES, LOCK_SECONDS, Batching, Insertion, Purpose
from foureyes_tools.sql.dialects.postgres import privacy
from foureyes_tools.sql.tables import Column, Table

_LAG = """
SELECT CASE WHEN NOT pg_is_in_recovery() OR NOT EXISTS (SELECT FROM pg_stat_wal_receiver) THEN NULL
    WHEN pg_last_wal_receive_lsn() <= pg_last_wal_replay_lsn() THEN 0
    ELSE extract(epoch FROM now() - pg_last_xact_replay_timestamp()) END"""
_PUBLISHES_NEW_TABLES = "SELECT pubname::text FROM pg_publication p WHERE puballtables"
_OR_THIS_SCHEMA = """ OR EXISTS (SELECT FROM pg_publication_namespace
    WHERE pnpubid = p.oid AND pnnspid = to_regnamespace(quote_ident(current_schema())))"""


class PostgresBatching(Batching):
    clock = "NOW|CURRENT_(DATE|TIME|TIMESTAMP)|LOCALTIME(STAMP)?|(CLOCK|STATEMENT|TRANSACTION)_TIMESTAMP"

    def begin(self, purpose: Purpose) -> None:
        session = self.session
        session.begin()
        wait = min(LOCK_SECONDS, session.target.limits.lock_timeout)
        # New tables have no statistics, and a plan that scans a whole table for each batch takes quadratic time.
        shunned = ["seqscan", *(["hashjoin", "mergejoin"] if purpose == "undo" else [])]
        settings = [f"SET LOCAL lock_timeout = {wait * 1e3:.0f}", *(f"SET LOCAL enable_{x} = off" for x in shunned)]
        # An undo must learn which row a constraint refuses.
        session.connection.execute("; ".join([*settings, *["SET CONSTRAINTS ALL IMMEDIATE"] * (purpose == "undo")]))

    def time_now(self, call: str) -> str:
        [(value, kind)] = self.session.rows(f"SELECT ({call})::text, pg_typeof({call})::text")
        return f"CAST({self.session.text(value)} AS {kind})"

    def why_no_images(self, name: str) -> str | None:
        rows = self.session.rows
        if not rows("SELECT has_schema_privilege(current_schema(), 'CREATE')")[0][0]:
            return "This account cannot create the tables that would hold its undo images."
        by_schema = self.session.connection.info.server_version >= 150000
        if found := rows(_PUBLISHES_NEW_TABLES + _OR_THIS_SCHEMA * by_schema):
            return f"Its undo images would join the publication {found[0][0]}, and stop its subscribers."
        return None

    def create_images(self, name: str, query: str, key: Sequence[Column], encrypted: Sequence[str]) -> None:
        session = self.session
        session.begin()
        session.create_private(name, f"CREATE TABLE {name} AS {query}")
        indexed = session.listed([BATCH, *(column.name for column in key)])
        session.run(f"CREATE INDEX IF NOT EXISTS {name}_key ON {name} ({indexed})")
        session.run("COMMIT")

    def image_tables(self) -> list[str]:
        return [name for name in privacy.own_tables(self.session.rows) if name.startswith(IMAGES)]

    def same(self, column: Column, one: str, other: str) -> str:
        read = self.session.read
        return f'{read(column, one)} COLLATE "C" IS NOT DISTINCT FROM {read(column, other)} COLLATE "C"'

    def delete_using(self, table: Table, images: str, where: str) -> str:
        return f"DELETE FROM {table.sql} AS t USING {images} AS i WHERE {where}"

    def insert_and_copy(self, insertion: Insertion) -> tuple[int, int]:
        sql = f"WITH foureyes_new AS ({insertion.sql} RETURNING *) {insertion.into} FROM foureyes_new AS t"
        copied = self.session.run(sql).affected
        return copied, copied

    @staticmethod
    def lag(replica: ReadSession) -> float | None:
        seconds = replica.rows(_LAG)[0][0]
        return None if seconds is None else float(seconds)
