"""What holds in a session on MySQL or MariaDB, whose settings all travel in one SET."""

from contextlib import suppress
from urllib.parse import quote

import pymysql
import pytest

from foureyes_tools import ToolError
from foureyes_tools.sql.changes.session import connect
from foureyes_tools.sql.reading import read
from foureyes_tools.sql.sessions import read_session
from foureyes_tools.sql.statements import parse
from foureyes_tools.sql.target import Limits
from tests.tools.sql.changes.support import MYSQLS

CHANGE = "UPDATE people SET visits = 1"


@pytest.fixture(params=MYSQLS)
def engine(request):
    return request.param


def test_modes_that_change_how_text_is_read_are_dropped_and_others_stay(shop):
    own = ",ORACLE,EMPTY_STRING_IS_NULL" if shop.engine == "mariadb" else ""
    modes = f"ANSI,NO_BACKSLASH_ESCAPES,NO_ZERO_DATE{own}"
    odd = shop.having(f"{shop.url}?init_command=" + quote(f"SET sql_mode = '{modes}'"))

    [[text, in_read]] = read(odd.target, r"""SELECT "it\'s", @@sql_mode""").table.rows
    with connect(odd.target, 30) as session:
        [(in_change,)] = session.rows("SELECT @@sql_mode")

    assert text == "it's"
    for found in (in_read, in_change):
        assert set(found.split(",")) & {*modes.split(","), "ANSI_QUOTES"} - {"EMPTY_STRING_IS_NULL"} == {"NO_ZERO_DATE"}


@pytest.mark.parametrize("sql", [CHANGE, "DROP TABLE people"])
def test_the_first_statement_of_a_read_cannot_write(shop, sql):
    with pytest.raises(ToolError), read_session(shop.target, writer=True) as session:
        session.rows(sql)

    assert shop.value("SELECT SUM(visits) FROM people") == 0


def test_a_read_that_is_no_select_is_stopped_by_its_time_limit(shop):
    target = shop.having(limits=Limits(read_timeout=0.2, grace=30)).target

    with read_session(target) as session:
        with suppress(pymysql.OperationalError):  # An interrupted SLEEP may just return.
            session.rows("SET @slept = SLEEP(900)")

        assert session.rows("SELECT 1")


@pytest.mark.parametrize("checked", [CHANGE, "UPDATE people SET absent = 1"])
def test_a_preview_cannot_write_before_or_after_it_has_a_statement_checked(shop, checked):
    with connect(shop.target, 30, purpose="preview") as session:
        session.forbid_writes()
        with pytest.raises(pymysql.Error):
            session.run(CHANGE)
        try:
            session.check(parse(shop.target, checked)[0], plain=True)
        except pymysql.Error:
            assert checked != CHANGE
        else:
            assert checked == CHANGE
        with pytest.raises(pymysql.Error):
            session.run(CHANGE)

    assert shop.value("SELECT SUM(visits) FROM people") == 0


@pytest.mark.parametrize("purpose", ["transaction", None])
def test_every_transaction_locks_what_it_reads(shop, purpose):
    with connect(shop.target, 30, purpose=purpose) as session:
        for _ in range(2):
            session.begin()
            session.rows("SELECT name FROM people WHERE id = 1")

            assert shop.run("SELECT id FROM people ORDER BY id FOR UPDATE SKIP LOCKED") == [(2,), (3,)]
            session.rollback()
