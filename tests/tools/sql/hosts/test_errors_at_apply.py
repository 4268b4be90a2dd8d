"""An error that only the apply meets is no drift, and never makes the card ask for ever."""

import re

import pytest

from foureyes_tools import Drifted, ToolError
from foureyes_tools.sql.dialects.connection import WriteConnection
from foureyes_tools.sql.target import Limits

CHANGE = "UPDATE people SET visits = visits + 1"
pytestmark = pytest.mark.parametrize("engine", ["postgres", "mariadb"])


def test_a_server_that_refuses_our_locking_syntax_is_asked_about_once_at_most(shop, monkeypatch):
    run = WriteConnection.run
    locking = re.compile("FOR (?=UPDATE|SHARE|NO KEY|KEY)")
    monkeypatch.setattr(WriteConnection, "run", lambda session, sql: run(session, locking.sub("FORE ", sql)))
    preview = shop.preview(CHANGE)
    assert preview.exact

    with pytest.raises(Drifted, match="syntax") as asked:
        shop.apply(preview)
    assert "changed after" not in str(asked.value)
    assert not asked.value.preview.exact

    with pytest.raises(ToolError, match="syntax"):
        shop.apply(asked.value.preview)
    assert shop.value("SELECT SUM(visits) FROM people") == 0


def test_a_lock_is_no_drift(shop):
    database = shop.having(limits=Limits(lock_timeout=0.1))
    preview = database.preview(CHANGE)

    with shop.admin.connect() as other:
        other.exec_driver_sql("BEGIN")
        other.exec_driver_sql("SELECT * FROM people FOR UPDATE")
        with pytest.raises(ToolError, match="lock"):
            database.apply(preview)
        other.exec_driver_sql("ROLLBACK")


@pytest.mark.parametrize("grant", ["UPDATE", "SELECT"])
def test_a_grant_that_was_taken_away_ends_in_the_servers_error(shop, grant):
    shop.change("UPDATE people SET name = 'Al'")
    shop.run("CREATE TABLE counters (id INT PRIMARY KEY, n INT)", "INSERT INTO counters VALUES (1, 0)")
    if shop.is_mysql:
        writer = shop.account("SELECT, UPDATE", on="counters")
        name = f"{writer.target.url.username}@localhost"
        shop.run(f"GRANT ALL ON foureyes_receipts TO {name}", f"GRANT CREATE TEMPORARY TABLES ON * TO {name}")
    else:
        writer = shop.account("ALL")
        name = writer.target.url.username
        shop.run(f"GRANT TEMPORARY ON DATABASE {shop.target.url.database} TO {name}")
    preview = writer.preview("UPDATE counters SET n = n + 1 WHERE id = 1")
    assert preview.exact
    shop.run(f"REVOKE {grant} ON counters FROM {name}")

    with pytest.raises(ToolError, match="denied"):
        try:
            writer.apply(preview)
        except Drifted:  # Such an account gets an inexact card.
            writer.change(preview.statement)
