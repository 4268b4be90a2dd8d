import pytest

from foureyes_tools.sql.statements import LONGEST, Refused, parse
from tests.tools.sql.databases import OFFLINE


@pytest.mark.parametrize(
    ("dialect", "sql", "category", "tables", "kinds"),
    [
        ("mysql", "SELECT 1 FROM dual", "read", "", "read"),
        ("mysql", "SELECT 2fa, t.3d FROM shop.orders t", "read", "orders", "read"),
        ("mysql", r"SELECT 'it\'s; DROP TABLE x' FROM orders # ; DELETE", "read", "orders", "read"),
        ("mysql", "SELECT /*+ NO_ICP(o) */ id FROM orders o", "read", "orders", "read"),
        ("mysql", "SELECT * FROM mysql.innodb_table_stats", "read", "mysql.innodb_table_stats", "read"),
        ("mysql", "SHOW COLUMNS FROM orders FROM shop", "read", "orders", "read"),
        ("mysql", "SHOW TABLE STATUS LIKE 'orders'", "read", "", "read"),
        ("mysql", "UPDATE LOW_PRIORITY IGNORE orders SET note = ''", "write", "orders", "update"),
        ("mysql", "UPDATE staff SET password = 'x'", "write", "staff", "update"),
        ("mysql", "DELETE o FROM orders o JOIN customers c ON 1", "write", "orders customers", "delete"),
        ("mysql", "DELETE FROM o USING orders o", "write", "orders", "delete"),
        ("mysql", "REPLACE counters VALUES ('a', 1)", "write", "counters", "insert delete"),
        ("mysql", "INSERT INTO t SET a = 1 ON DUPLICATE KEY UPDATE a = 2", "write", "t", "insert update"),
        ("mysql", "DROP TABLE a, `b c`", "schema", "a b c", "schema delete"),
        ("mysql", "RENAME TABLE a TO b, c TO d", "schema", "a b c d", "schema"),
        ("mysql", "DROP INDEX i ON orders", "schema", "orders", "schema delete"),
        ("mysql", "ALTER TABLE orders DROP note", "schema", "orders", "schema delete"),
        ("mysql", "ALTER TABLE orders TRUNCATE PARTITION p0", "schema", "orders", "schema delete"),
        ("mysql", "ALTER TABLE orders DROP INDEX i, ALTER note DROP DEFAULT", "schema", "orders", "schema"),
        ("mysql", "CREATE TABLE copy LIKE orders", "schema", "copy orders", "schema"),
        (
            "mysql",
            "CREATE TRIGGER t AFTER INSERT ON a FOR EACH ROW BEGIN DELETE FROM b; END;",
            "schema",
            "a b",
            "schema",
        ),
        ("mysql", "GRANT SELECT ON shop.orders TO 'a'@'%'", "admin", "orders", "admin"),
        ("postgres", 'SELECT * FROM public.ORDERS, sales."Leads"', "read", "orders Leads", "read"),
        ("postgres", r"SELECT 'a\', $x$; DELETE$x$ FROM orders", "read", "orders", "read"),
        ("postgres", "WITH orders AS (SELECT * FROM orders) SELECT * FROM orders", "read", "orders", "read"),
        ("postgres", "SELECT * FROM (WITH a AS (SELECT 1) SELECT * FROM a) x, a", "read", "a", "read"),
        ("postgres", "WITH RECURSIVE r AS (SELECT 1 UNION SELECT 1 FROM r) SELECT * FROM r", "read", "", "read"),
        ("postgres", "TABLE orders", "read", "orders", "read"),
        ("postgres", "WITH a AS (SELECT 1) DELETE FROM a", "write", "a", "delete"),
        ("postgres", "INSERT INTO t VALUES (nextval('s')) ON CONFLICT DO NOTHING", "write", "t", "insert"),
        ("postgres", "MERGE INTO a USING b ON true WHEN MATCHED THEN DELETE", "write", "a b", "delete"),
        ("postgres", "CREATE INDEX ON a (x)", "schema", "a", "schema"),
        ("postgres", "VACUUM (FULL, ANALYZE) a, b", "admin", "a b", "admin"),
        ("postgres", "COMMENT ON COLUMN a.b IS 'c'", "schema", "", "schema"),
        ("postgres", "ALTER TABLE a ALTER x TYPE int USING a.x::int", "schema", "a", "schema"),
        ("postgres", "TRUNCATE ONLY a, b CASCADE", "schema", "a b", "schema delete"),
        ("postgres", "ALTER TABLE a ADD FOREIGN KEY (x) REFERENCES b ON DELETE CASCADE", "schema", "a b", "schema"),
        ("postgres", "CREATE TABLE a AS SELECT * FROM b JOIN c USING (x)", "schema", "a b c", "schema"),
        ("postgres", "SELECT setval('s', 5)", "admin", "", "admin"),
        ("sqlite", "SELECT * FROM main.[order items]", "read", "order items", "read"),
        ("sqlite", "UPDATE OR REPLACE t SET a = 1", "write", "t", "update delete"),
    ],
)
def test_a_statement_gets_its_class_tables_and_kinds(dialect, sql, category, tables, kinds):
    [statement] = parse(OFFLINE[dialect], sql)
    assert (statement.category, " ".join(statement.tables), " ".join(statement.kinds)) == (category, tables, kinds)


@pytest.mark.parametrize(
    ("dialect", "sql", "reason"),
    [
        ("mysql", " ; -- nothing", "no statement"),
        ("mysql", "SELEC 1", "starts with SELEC"),
        ("mysql", "SELECT 'open", "never closed"),
        ("mysql", "SELECT ‘a’", "curly quote"),
        ("mysql", "SELECT 1 {# , 2 #}", "no meaning"),
        ("mysql", "SELECT email,1e1from customers", "Put a space"),
        ("mysql", "SELECT 1 --sleep(1)", "holds a connection"),
        ("mysql", "SELECT `SLEEP` /**/ (1)", "holds a connection"),
        ("mysql", "SELECT 1 /*M! , 2 */", "server runs"),
        ("mysql", "SELECT /*+ MAX_EXECUTION_TIME(0) */ 1", "time limits"),
        ("mysql", "SELECT @a := 1", "sets a variable"),
        ("mysql", "SELECT * FROM (SELECT * FROM orders LOCK IN SHARE MODE) o", "locks rows"),
        ("mysql", "SELECT * FROM `FourEyes_receipts`", "kept for receipts"),
        ("mysql", "RENAME TABLE a TO foureyes_receipts", "kept for receipts"),
        ("mysql", "SELECT * FROM mysql.user", "credentials"),
        ("mysql", "SHOW CREATE TABLE mysql.global_priv", "credentials"),
        ("mysql", "UPDATE performance_schema.setup_consumers SET enabled = 'NO'", "only reads"),
        ("mysql", "SELECT * FROM orders WHERE id IN (SELECT id FROM hr.staff)", "hr is another database"),
        ("mysql", "SELECT hr.salary(1)", "hr is another database"),
        ("mysql", "SHOW TABLES FROM hr", "hr is another database"),
        ("mysql", "SHOW INDEX FROM staff IN hr", "hr is another database"),
        ("mysql", "CREATE TABLE hr LIKE hr.staff", "hr is another database"),
        ("mysql", "RENAME TABLE a TO b, hr.staff TO hr", "hr is another database"),
        ("mysql", "ALTER TABLE hr RENAME hr.moved", "hr is another database"),
        ("mysql", "CREATE TABLE hr (a INT) IGNORE SELECT * FROM a b, hr.staff", "hr is another database"),
        ("mysql", "GRANT ALL ON hr.* TO a", "hr is another database"),
        ("mysql", "SHOW TABLES WHERE (SELECT 1 FROM hr.staff)", "subquery"),
        ("mysql", "SHOW BINLOG EVENTS", "does not run"),
        ("mysql", "DROP DATABASE shop", "does not run"),
        ("mysql", "CREATE USER a IDENTIFIED BY 'hunter2'", "carries a password"),
        ("mysql", "SET PASSWORD FOR a = 'hunter2'", "carries a password"),
        ("mysql", "START REPLICA USER = 'a' PASSWORD = 'hunter2'", "carries a password"),
        ("mysql", "SET GLOBAL a = 1, SESSION b = SLEEP(9)", "holds a connection"),
        ("mysql", "UPDATE t SET a = 1; ROLLBACK", "has a ROLLBACK"),
        ("postgres", "ALTER ROLE a PASSWORD $$hunter2$$", "carries a password"),
        ("postgres", "SELECT * FROM pg_catalog.pg_authid", "credentials"),
        ("postgres", "TABLE pg_shadow", "credentials"),
        ("postgres", "SELECT * FROM hr.public.staff", "hr is another database"),
        ("postgres", "ALTER DATABASE hr SET work_mem = '1MB'", "hr is another database"),
        ("postgres", "SELECT 1 -- a\r; COPY t TO STDOUT", "writes files"),
        ("postgres", "SELECT (1).pg_sleep", "holds a connection"),
        ("postgres", "SELECT query_to_xml('SELECT 1', true, true, '')", "cannot be checked"),
        ("postgres", r'SELECT * FROM U&"pg_\0073hadow"', "Unicode escapes"),
        ("postgres", "SELECT E'a'\n'b'", "second pair"),
        ("postgres", "SELECT 1 /* /* */ */", "holds another"),
        ("postgres", 'EXPLAIN ("analyze") DELETE FROM t', "really run"),
        ("postgres", "EXPLAIN ANALYZE WITH d AS (DELETE FROM t RETURNING 1) SELECT 1", "really run"),
        ("postgres", "EXPLAIN ANALYZE SELECT * INTO copy FROM t", "really run"),
        ("postgres", "EXPLAIN ANALYZE CREATE TABLE copy AS SELECT 1", "does not run"),
        ("postgres", "CREATE FUNCTION f() RETURNS void AS $$DELETE FROM foureyes_receipts$$", "kept for receipts"),
        ("sqlite", "SELECT * FROM 'foureyes_receipts'", "kept for receipts"),
        ("sqlite", "SELECT * FROM other.t", "other is another database"),
        ("sqlite", "VACUUM INTO 'copy.db'", "another file"),
        ("sqlite", "PRAGMA writable_schema = 1", "does not run"),
    ],
)
def test_a_refusal_gives_its_reason(dialect, sql, reason):
    with pytest.raises(Refused, match=reason) as refusal:
        parse(OFFLINE[dialect], sql)
    assert "Nothing ran" in str(refusal.value)
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize("wrap", ["{}", "BEGIN; {}; COMMIT;", "START TRANSACTION;\n{};\nCOMMIT"])
def test_several_changes_keep_their_own_text(wrap):
    texts = ["update a set  x = ';' /* why */ where y regexp 'z'", "DELETE FROM b"]
    assert [each.text for each in parse(OFFLINE["mysql"], wrap.format("; -- next\n".join(texts)))] == texts


def test_too_long_is_refused_and_too_deep_is_judged_by_its_tokens():
    with pytest.raises(Refused, match="the limit is"):
        parse(OFFLINE["mysql"], "SELECT 1" + " " * LONGEST)
    [deep] = parse(OFFLINE["mysql"], "SELECT " + "(" * 2000 + "SELECT a FROM t" + ")" * 2000)
    assert (deep.category, deep.tables) == ("read", ("t",))


@pytest.mark.parametrize(
    ("dialect", "sql", "advice"),
    [
        ("postgres", "selct * from orders", "Did you mean SELECT?"),
        ("mysql", "udpate orders set note = ''", "Did you mean UPDATE?"),
        ("sqlite", "delte from orders", "Did you mean DELETE?"),
        ("postgres", "CREATE DATABASE other", "does not run"),
        ("postgres", "LISTEN news", "does not run"),
        ("postgres", "show tables", "describe_tables"),
        ("postgres", "desc orders", "describe_tables"),
        ("postgres", r"\d orders", "describe_tables"),
        ("postgres", "show full processlist;", "running_queries"),
    ],
)
def test_a_slip_or_another_servers_habit_is_told_what_to_type(dialect, sql, advice):
    with pytest.raises(Refused) as refusal:
        parse(OFFLINE[dialect], sql)
    assert advice in str(refusal.value)
