from contextlib import closing
from datetime import timedelta

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from foureyes.common.errors import StoreError
from foureyes.storage import tables
from foureyes.storage.migrate import migrate
from foureyes.storage.store import Store
from foureyes_tools.sql.target import parse_url


@pytest.fixture(params=["sqlite", "postgres"])
def store(request, new_database):
    with closing(Store(parse_url(new_database(request.param)), timedelta(seconds=30))) as store:
        migrate(store)
        yield store


def test_the_migrations_add_up_to_the_tables(store):
    def ours(name, kind, _):
        return kind != "table" or name.startswith("foureyes_")

    migrate(store)

    with store.read() as connection:
        context = MigrationContext.configure(
            connection, opts={"include_name": ours, "version_table": "foureyes_version"}
        )
        assert compare_metadata(context, tables.metadata) == []


def test_a_store_from_a_newer_release_is_refused(store):
    with store.write() as connection:
        connection.exec_driver_sql("UPDATE foureyes_version SET version_num = '9999'")

    with pytest.raises(StoreError, match="newer release"):
        migrate(store)
