"""foureyes's own database. It is only read, and takes no lock, so a running bot does not notice."""

import os
from collections.abc import Iterator
from contextlib import closing
from importlib.resources import files
from pathlib import Path

from alembic.script import ScriptDirectory
from sqlalchemy import Connection, inspect
from sqlalchemy.exc import DBAPIError

from foureyes.settings import Settings
from foureyes.setup.findings import Finding, failure, ok, warning
from foureyes.storage import hosting
from foureyes.storage.store import Store

_WEATHER_TABLE_TOOLS = {"insert_weather_to_db", "query_weather_from_db", "delete_weather_from_db"}
_POSTGRES_RIGHTS = """
SELECT quote_ident(current_user), quote_ident(current_database()), current_setting('transaction_read_only') = 'on',
    has_database_privilege(current_database(), 'CREATE') OR to_regnamespace('dbos') IS NOT NULL,
    coalesce(has_schema_privilege(current_schema(), 'CREATE'), false),
    (SELECT min(tableowner::text) FROM pg_tables WHERE NOT pg_has_role(tableowner, 'USAGE')
        AND (schemaname = 'dbos' OR (schemaname = current_schema() AND starts_with(tablename, 'foureyes_'))))
"""


def check(settings: Settings) -> Iterator[Finding]:
    with closing(Store(settings.state.url, settings.state.takeover_after)) as store:
        if not (store.is_sqlite or settings.weather.database or set(settings.tools.disabled) >= _WEATHER_TABLE_TOOLS):
            yield warning(
                "The weather table is in an SQLite file, so each replica would have a table of its own.",
                "Set weather.database to one of your databases, or list the table's three tools in tools.disabled.",
            )
        try:
            hosting.require_own_sessions(store.url)
            yield from [_sqlite(store)] if store.is_sqlite else [_postgres(store), *_other_accounts(store)]
        except DBAPIError as error:
            raise store.unusable(error) from None


def _sqlite(store: Store) -> Finding:
    file = Path(str(store.url.database))
    if not file.parent.is_dir():
        return failure(f"The folder {file.parent} does not exist.", "Create it, or change state.url.")
    for path in (file.parent, file):
        if path.exists() and not os.access(path, os.W_OK):
            return failure(f"{path} cannot be written.", "Give this account write access to it, or change state.url.")
    if not file.exists():
        return ok(f"{file} can be created. `foureyes run` will do that.")
    with store.read() as connection:
        return _format(connection, str(file))


def _postgres(store: Store) -> Finding:
    place = str(store.url.set(query={}))
    with store.read() as connection:
        rights = connection.exec_driver_sql(_POSTGRES_RIGHTS).one()
        account, database, read_only, may_add_schema, may_add_tables, other_owner = rights
        if read_only:
            return failure(f"{place} is read-only.", "Point state.url at the primary, with an account that may write.")
        if other_owner:
            fix = f"Use the account {other_owner} in state.url."
            return failure(f"The tables in {place} belong to {other_owner}, so {account} cannot migrate them.", fix)
        if not (may_add_schema and may_add_tables):
            fix = f"ALTER DATABASE {database} OWNER TO {account}; GRANT ALL ON SCHEMA public TO {account};"
            return failure(f"{account} may not create its tables in {place}.", fix)
        return _format(connection, place)


def _other_accounts(store: Store) -> Iterator[Finding]:
    with store.read() as connection:
        revokes = hosting.exposed(connection)
    if revokes:
        problem = "Other accounts have grants on the store's tables, which hold previews and conversations."
        yield warning(problem, ";\n".join(revokes) + ";")


def _format(connection: Connection, place: str) -> Finding:
    if not inspect(connection).has_table("foureyes_version"):
        return ok(f"{place} can be written. `foureyes run` will create its tables.")
    stored = connection.exec_driver_sql("SELECT version_num FROM foureyes_version").scalar()
    migrations = ScriptDirectory(str(files("foureyes.storage") / "migrations"))
    if stored not in {each.revision for each in migrations.walk_revisions()}:
        fix = "Install that release again, or restore a backup from before the upgrade."
        return failure(f"{place} was written by a newer release of foureyes.", fix)
    return ok(f"{place} can be written, and this release reads its format.")
