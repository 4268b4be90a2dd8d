import functools
import json
import ssl

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from sqlalchemy import make_url

from foureyes_tools import ToolError, Unavailable
from foureyes_tools.sql.literals import bind
from foureyes_tools.sql.reading import MODEL_CHARACTERS, read
from foureyes_tools.sql.refusal import Refused
from foureyes_tools.sql.sessions import read_session
from tests.support.servers import run_sql
from tests.tools.sql.databases import ENGINES, SERVERS, contents, new_account, new_reader, new_shop, on_each, target_of


def numbers(factors):
    """A query of 4 ** factors rows."""
    return "SELECT t0.id, t0.status FROM " + ", ".join(f"orders t{at}" for at in range(factors))


@pytest.fixture(scope="module")
def shop(new_database):
    return functools.cache(lambda engine: new_shop(new_database, engine))


@pytest.mark.parametrize("engine", ENGINES)
def test_people_get_a_table_and_the_model_gets_text(engine, shop):
    sql = "SELECT id, note, '' AS e, 'a:b %s %%' AS t FROM orders WHERE id > 2 ORDER BY id"
    result = read(target_of(shop(engine)), sql)
    assert result.statement == sql
    assert result.table.columns == ["id", "note", "e", "t"]
    assert result.table.rows == [["3", "删除订单", "", "a:b %s %%"], ["4", None, "", "a:b %s %%"]]
    assert result.table.cut is None
    assert [json.loads(line) for line in result.text.splitlines()[2:]] == result.table.rows


@pytest.mark.parametrize("engine", ENGINES)
def test_an_empty_result_keeps_its_columns(engine, shop):
    result = read(target_of(shop(engine)), "SELECT id, note AS 备注 FROM orders WHERE id < 0")
    assert (result.table.columns, result.table.rows) == (["id", "备注"], [])


@pytest.mark.parametrize(
    ("engine", "sql", "row"),
    on_each(
        [
            ("postgres", "SELECT 'infinity'::date, 1.50, ARRAY[1], '{}'::jsonb, true", "infinity 1.50 {1} {} true"),
            ("mysql mariadb", "SELECT CAST('-01:00:00' AS TIME), 1.50, UNHEX('ff00')", "-01:00:00 1.50 0xff00"),
            ("sqlite", "SELECT x'ff00', 1.5, CAST(x'ff' AS TEXT)", "0xff00 1.5 \ufffd"),
        ]
    ),
)
def test_values_are_shown_as_the_server_prints_them(engine, sql, row, shop):
    assert read(target_of(shop(engine)), sql).table.rows == [row.split()]


@pytest.mark.parametrize(
    ("engine", "sql"),
    on_each(
        [
            ("all", "SELECT coalesce(nullif(trim(note), ''), '-'), replace(lower(status), 'a', 'b') FROM orders"),
            ("all", "SELECT lag(total) OVER w, ntile(2) OVER w FROM orders WINDOW w AS (ORDER BY id)"),
            ("all", "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 3) SELECT * FROM n"),
            ("all", "EXPLAIN UPDATE orders SET note = upper(note) WHERE id IN (1, 2)"),
            ("servers", "SELECT * FROM information_schema.columns WHERE table_name = 'orders'"),
            ("mysql mariadb", "SELECT now(), curdate(), unix_timestamp(), from_unixtime(1), weekday(now()), user()"),
            ("mysql mariadb", "SELECT timestampdiff(DAY, now(), now()), datediff(now(), now()), timediff(1, 2)"),
            ("mysql mariadb", "SELECT inet_ntoa(1), conv(1, 10, 2), field(1, 1), sha2('a', 256), uuid(), rand()"),
            ("mysql mariadb", "SELECT substring_index('a', 'a', 1), find_in_set(1, '1'), st_astext(point(1, 1))"),
            ("mysql mariadb", "SELECT * FROM JSON_TABLE('[1]', '$[*]' COLUMNS (a INT PATH '$')) j"),
            ("mysql mariadb", "SELECT SQL_NO_CACHE id FROM orders FORCE INDEX (PRIMARY) WHERE id = ANY (SELECT 1)"),
            ("mysql mariadb", "SHOW GLOBAL STATUS LIKE 'Threads%'"),
            ("mysql mariadb", "SHOW VARIABLES WHERE Variable_name IN ('port')"),
            ("mysql mariadb", "SELECT * FROM sys.schema_table_statistics LIMIT 1"),
            ("postgres", "SELECT random(), clock_timestamp(), pg_database_size('postgres'), pg_is_in_recovery()"),
            ("postgres", "SELECT pg_get_indexdef(indexrelid), age(relfrozenxid) FROM pg_index, pg_class LIMIT 1"),
            ("postgres", "SELECT profile ->> 'tier', profile ? 'a', profile @> '{}', profile #> '{a}' FROM customers"),
            ("postgres", "SELECT * FROM generate_series(1, 2) g, LATERAL unnest(ARRAY[g]) WITH ORDINALITY u"),
            ("postgres", "SELECT * FROM orders TABLESAMPLE SYSTEM (50), pg_locks, pg_current_wal_lsn()"),
            ("sqlite", "SELECT key, strftime('%Y', 'now') FROM customers, json_each(profile)"),
            ("sqlite", "SELECT name FROM pragma_table_info('orders')"),
        ]
    ),
)
def test_ordinary_reads_run(engine, sql, shop):
    assert read(target_of(shop(engine)), sql).table.columns


@pytest.mark.parametrize(
    ("engine", "sql"),
    on_each([("mysql mariadb", "SELECT lib_send(1)"), ("postgres", "SELECT pg_catalog.pg_notify('a', 'b')")]),
)
def test_a_function_not_known_to_be_harmless_is_refused(engine, sql, shop):
    with pytest.raises(Refused, match="harmless"):
        read(target_of(shop(engine)), sql)


@pytest.mark.parametrize("engine", SERVERS)
def test_the_plan_of_a_change_runs_no_stored_function(engine, shop):
    with pytest.raises(Refused, match="run next_ticket"):
        read(target_of(shop(engine)), "EXPLAIN DELETE FROM orders WHERE id = next_ticket()")


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("sql", ["DELETE FROM order_items", "DROP TABLE legacy_log", "COMMIT; DELETE FROM counters"])
def test_the_session_stops_a_write_that_got_past_the_classifier(engine, sql, shop):
    before = contents(shop(engine))
    with pytest.raises(ToolError), read_session(target_of(shop(engine))) as session, session.stream(sql):
        pass
    assert contents(shop(engine)) == before


def test_an_sqlite_session_opens_no_other_file_and_creates_none(shop, tmp_path):
    with pytest.raises(ToolError), read_session(target_of(shop("sqlite"))) as session:
        session.rows(f"ATTACH '{tmp_path}/other.db' AS other")
    with pytest.raises(Unavailable):
        read(target_of(f"sqlite:///{tmp_path}/typo.db"), "SELECT 1")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("engine", SERVERS)
def test_reads_use_the_read_account(engine, shop):
    reader = new_reader(shop(engine))
    target = target_of(shop(engine), reader)
    assert read(target, "SELECT current_user").table.rows[0][0].startswith(make_url(reader).username)
    assert read(target, "EXPLAIN DELETE FROM orders WHERE id = 1").table.rows


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("tail", ["", " LIMIT 100000000"])
def test_a_cut_result_says_which_limit_cut_it(engine, tail, shop):
    by_rows = read(target_of(shop(engine), max_rows=5), numbers(12) + tail)
    assert len(by_rows.table.rows) == 5
    assert "5 rows" in by_rows.table.cut
    assert by_rows.table.cut in by_rows.text
    assert "200 bytes" in read(target_of(shop(engine), max_bytes=200), numbers(12) + tail).table.cut
    assert read(target_of(shop(engine), max_rows=4), numbers(1) + tail).table.cut is None


@pytest.mark.parametrize("engine", ENGINES)
def test_a_long_read_is_stopped(engine, shop):
    endless = numbers(20).replace("t0.id, t0.status", "sum(" + " + ".join(f"t{at}.total" for at in range(20)) + ")")
    with pytest.raises(ToolError, match="time limit"):
        read(target_of(shop(engine), read_timeout=0.3), endless)


@pytest.mark.parametrize("sql", [numbers(6), "SELECT " + ", ".join(["hex(zeroblob(500))"] * 90)])
def test_the_text_for_the_model_is_bounded_and_says_so(sql, shop):
    result = read(target_of(shop("sqlite")), sql)
    assert len(result.text) < MODEL_CHARACTERS + 100
    assert "cut" in result.text.lower()
    assert result.table.cut is None


@pytest.mark.parametrize(
    ("share_rows", "start"), [(True, 'The result:\nColumns: ["n"]\n["3"]'), (False, '1 row.\nColumns: ["n"]\nThe rows')]
)
def test_a_count_is_the_only_number_that_the_model_is_given(shop, share_rows, start):
    target = target_of(shop("sqlite"), share_rows=share_rows)
    assert read(target, "SELECT count(*) AS n FROM customers").text.startswith(start)


@pytest.mark.parametrize("engine", ENGINES)
def test_without_share_rows_the_model_gets_names_and_counts(engine, shop):
    result = read(target_of(shop(engine), share_rows=False), "SELECT name FROM customers")
    assert ["Ann Lee"] in result.table.rows
    assert result.text.splitlines()[:2] == ["3 rows.", 'Columns: ["name"]']
    assert "Ann" not in result.text


@pytest.mark.parametrize(
    ("engine", "sql"),
    on_each(
        [
            ("postgres", "SELECT name::int FROM customers"),
            ("postgres", "SELECT replace(name, ' ', '')::regclass FROM customers"),
            ("mysql mariadb", "SELECT extractvalue('<a/>', (SELECT concat('~', min(name)) FROM customers))"),
            ("sqlite", "SELECT json_extract('{}', name) FROM customers"),
        ]
    ),
)
def test_without_share_rows_an_error_quotes_no_row(engine, sql, shop):
    with pytest.raises(ToolError, match=r"(?i)ann ?lee"):
        read(target_of(shop(engine)), sql)
    with pytest.raises(ToolError, match="left out") as error:
        read(target_of(shop(engine), share_rows=False), sql)
    assert "lee" not in str(error.value).lower()


@pytest.mark.parametrize("engine", ENGINES)
def test_the_model_can_still_mend_a_wrong_name(engine, shop):
    with pytest.raises(ToolError, match="totl"):
        read(target_of(shop(engine), share_rows=False), "SELECT totl FROM orders")


@pytest.mark.parametrize("engine", SERVERS)
def test_a_failed_login_holds_no_password(engine, shop):
    url = make_url(shop(engine)).set(username="nobody_here", password="hunter2").render_as_string(hide_password=False)
    with pytest.raises(Unavailable, match="login") as error:
        read(target_of(url), "SELECT 1")
    assert "hunter2" not in str(error.value)


def test_a_password_hash_is_left_out_of_grants(shop):
    url = new_account(shop("mariadb"), "SELECT ON orders")
    assert "IDENTIFIED BY PASSWORD '*" in run_sql(url, "SHOW GRANTS")[0][0]
    assert read(target_of(url), "SHOW GRANTS").table.rows[0][0].endswith("IDENTIFIED BY … (password left out)")


@pytest.mark.parametrize("engine", ENGINES)
@settings(max_examples=6)
@given(texts=st.lists(st.text("\\'\"`%:;-/*#$ \n\rxé张😀"), min_size=1, max_size=8))
@example(texts=["\\", "\\' OR 1 -- ", ":a", ""])
def test_a_bound_text_arrives_unchanged_in_every_escaping_mode(engine, shop, texts):
    values = {f"v{at}": text for at, text in enumerate(texts)}
    sql = bind(target_of(shop(engine)), "SELECT " + ", ".join(f":{name}" for name in values), values)
    other_mode = {"postgres": "SET standard_conforming_strings = off", "sqlite": "SELECT 1"}.get(
        engine, "SET sql_mode = 'NO_BACKSLASH_ESCAPES,ANSI_QUOTES'"
    )
    assert read(target_of(shop(engine)), sql).table.rows == [texts]
    assert run_sql(shop(engine), other_mode, sql) == [tuple(texts)]


def test_neither_account_loads_certificates_for_each_connection(shop, monkeypatch):
    url = shop("mariadb").partition("?")[0]
    target = target_of(url, read_url=url)
    monkeypatch.setattr(ssl.SSLContext, "load_default_certs", lambda *_: pytest.fail("Certificates were loaded."))

    for engine in (target.reader, target.writer):
        engine.connect().close()
