import functools

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sqlalchemy.exc import DBAPIError

from foureyes_tools import ToolError
from foureyes_tools.preview import MASKED
from foureyes_tools.sql.errors import explain
from foureyes_tools.sql.masking import check_script
from foureyes_tools.sql.reading import read
from foureyes_tools.sql.statements import Refused, parse
from tests.support.servers import run_sql
from tests.tools.sql.databases import ENGINES, SERVERS, new_account, new_reader, new_shop, on_each, target_of

MYSQL = "mysql mariadb"
EXTRAS = [
    "CREATE VIEW contacts AS SELECT c.id, c.email AS mail, upper(c.email) AS loud, o.total "
    "FROM customers c JOIN orders o ON o.customer_id = c.id JOIN order_items i ON i.order_id = o.id WHERE i.qty = 2",
    "CREATE VIEW nested AS SELECT mail AS m, id FROM contacts",
    "CREATE VIEW filtered AS SELECT id FROM customers WHERE email LIKE 'a%'",
    "CREATE TABLE staff (id INT, email VARCHAR(80), head VARCHAR(3) GENERATED ALWAYS AS (substr(email, 1, 3)) STORED)",
    "INSERT INTO staff (id, email) VALUES (1, 'ann@example.com')",
    "CREATE TABLE mailings (address VARCHAR(80), FOREIGN KEY (address) REFERENCES customers (email))",
    "INSERT INTO mailings VALUES ('ann@example.com')",
]
MYSQL_EXTRAS = [
    "CREATE FUNCTION mail_of(n INT) RETURNS TEXT READS SQL DATA RETURN (SELECT email FROM customers WHERE id = n)",
    "CREATE FUNCTION indirect() RETURNS TEXT READS SQL DATA RETURN mail_of(1)",
    "ALTER TABLE customers ADD unseen INT INVISIBLE FIRST",
]
POSTGRES_EXTRAS = [
    "CREATE FUNCTION mail_of(n int) RETURNS text LANGUAGE sql AS 'SELECT email FROM customers WHERE id = n'",
    "CREATE FUNCTION indirect() RETURNS text LANGUAGE sql AS 'SELECT mail_of(1)'",
    "CREATE FUNCTION first_mail() RETURNS text LANGUAGE sql AS $$SELECT min(email) FROM customers$$",
    "CREATE TABLE interns () INHERITS (staff)",
    "INSERT INTO interns (id, email) VALUES (2, 'wei@example.com')",
    "ANALYZE",
]


@pytest.fixture(scope="module")
def shop(new_database):
    @functools.cache
    def on(engine):
        extras = {"sqlite": [], "postgres": POSTGRES_EXTRAS}.get(engine, MYSQL_EXTRAS)
        return target_of(new_shop(new_database, engine, *EXTRAS, *extras), masked=["Customers.Email", "staff.email"])

    return on


@pytest.mark.parametrize(
    ("engine", "sql", "pattern"),
    on_each(
        [
            ("all", "SELECT * FROM customers", "..#.."),
            ("all", "SELECT o.id, c.* FROM orders o JOIN customers c ON c.id = o.customer_id", "...#.."),
            ("all", "SELECT EMAIL AS name, name AS email FROM customers", "#."),
            ("all", "SELECT * FROM (SELECT id, email AS e FROM (SELECT * FROM customers) a) b", ".#"),
            ("all", "WITH c (a, b) AS (SELECT email, id FROM customers) SELECT b, a FROM c ORDER BY 1", ".#"),
            ("all", "SELECT note, id FROM orders UNION ALL SELECT email, id FROM customers", "#."),
            ("all", "SELECT id, (SELECT email FROM customers c WHERE c.id = o.customer_id) AS e FROM orders o", ".#"),
            ("all", "SELECT * FROM order_items JOIN (SELECT email, id AS line FROM customers) c USING (line)", "....#"),
            ("all", "SELECT * FROM contacts", ".##."),
            ("all", "SELECT * FROM nested WHERE m = 'x' OR id = 1", "#."),
            ("all", "SELECT * FROM staff", ".##"),
            ("all", "SELECT * FROM mailings", "#"),
            ("all", "SELECT name FROM customers WHERE email = 'wei@example.com'", "."),
            ("all", "SELECT id FROM customers WHERE email IN ('a', 'b') OR NOT email IS NULL AND 'x' <> email", "."),
            ("all", "SELECT count(email), count(DISTINCT email), count(*) FROM customers", "..."),
            ("all", "SELECT c.id FROM customers c JOIN staff s ON s.email = c.email", "."),
            ("all", "SELECT c.id FROM customers c JOIN staff USING (email)", "."),
            ("all", "SELECT c.id FROM customers c WHERE c.email IN (SELECT s.email FROM staff s)", "."),
            ("all", "SELECT id FROM orders WHERE EXISTS (SELECT * FROM customers)", "."),
            ("all", "SELECT status, count(1) FROM customers GROUP BY 1 UNION SELECT note, 1 FROM orders", ".."),
            ("all", "SELECT name, c.email email FROM customers c", ".#"),
            ("all", "SELECT name FROM customers name", "."),
            ("servers", "SELECT with_tax(id), email FROM customers", ".#"),
            ("postgres mysql", "SELECT l.e FROM customers c, LATERAL (SELECT c.email AS e) l", "#"),
            ("postgres mysql", "TABLE customers", "..#.."),
            ("postgres", "SELECT c FROM customers AS t (a, b, c)", "#"),
            ("postgres", "SELECT * FROM generate_series(1, 2), public.customers", "...#.."),
            ("postgres", "SELECT * FROM interns", ".##"),
            ("postgres", "SELECT attname, histogram_bounds, most_common_vals FROM pg_stats", ".##"),
            ("postgres", "SELECT pid, query FROM pg_stat_activity", ".#"),
            (MYSQL, "SELECT id, info FROM information_schema.processlist", ".#"),
            (MYSQL, "SELECT unseen, email FROM customers", ".#"),
            ("mysql", "SHOW FULL PROCESSLIST", ".......#"),
        ]
    ),
)
def test_masked_columns_are_masked_and_no_others(engine, sql, pattern, shop):
    result = read(shop(engine), sql)
    assert {"".join("#" if cell is MASKED else "." for cell in row) for row in result.table.rows} == {pattern}
    assert "ann@" not in repr(result).lower()


@pytest.mark.parametrize(
    ("engine", "sql"),
    on_each(
        [
            ("all", "SELECT upper(email) FROM customers"),
            ("all", "SELECT max(email) FROM customers"),
            ("all", "SELECT CASE WHEN id = 1 THEN email END FROM customers"),
            ("all", "SELECT id FROM customers WHERE email LIKE 'a%'"),
            ("all", "SELECT id FROM customers WHERE email > 'm'"),
            ("all", "SELECT id FROM customers WHERE 'm' < email IN (1)"),
            ("all", "SELECT id FROM customers WHERE (email, id) = ('a', 1)"),
            ("all", "SELECT id FROM customers ORDER BY email"),
            ("all", "SELECT email AS e FROM customers ORDER BY e"),
            ("all", "SELECT * FROM customers ORDER BY (3)"),
            ("all", "SELECT email, count(*) FROM customers GROUP BY 1"),
            ("all", "SELECT id, email AS e FROM customers GROUP BY id HAVING e > 'm'"),
            ("all", "SELECT rank() OVER (ORDER BY email) FROM customers"),
            ("all", "SELECT DISTINCT email FROM customers"),
            ("all", "SELECT email FROM customers UNION SELECT 'm'"),
            ("all", "SELECT note FROM orders INTERSECT SELECT email FROM customers"),
            ("all", "SELECT note FROM orders UNION ALL SELECT email FROM customers ORDER BY note"),
            ("all", "SELECT upper FROM (SELECT upper(note) FROM orders UNION ALL SELECT email FROM customers) u"),
            ("all", "SELECT o.note FROM orders o JOIN customers c ON c.email = o.note"),
            ("all", "SELECT note FROM orders WHERE note IN (SELECT email FROM customers)"),
            ("all", "SELECT * FROM customers JOIN (SELECT note AS email FROM orders) g USING (email)"),
            ("all", "SELECT id FROM customers NATURAL JOIN (SELECT note AS email FROM orders) g"),
            ("all", "SELECT (SELECT substr(email, 1, 1) FROM orders LIMIT 1) FROM customers"),
            ("all", "SELECT length((SELECT email FROM customers LIMIT 1))"),
            ("all", "WITH RECURSIVE r AS (SELECT email AS e FROM customers UNION ALL SELECT e FROM r) SELECT 1 FROM r"),
            ("all", "SELECT length(m) FROM nested"),
            ("all", "SELECT * FROM filtered"),
            ("servers", "SELECT mail_of(1)"),
            ("servers", "SELECT indirect()"),
            ("postgres", "SELECT first_mail()"),
            ("postgres", "SELECT c FROM customers c"),
            ("postgres", "SELECT to_json(c.*) FROM customers c"),
            ("postgres", "SELECT c.to_json FROM customers c"),
            ("postgres", "SELECT a.to_json FROM pg_stat_activity a"),
            ("postgres", "SELECT (c).email FROM customers c"),
            ("postgres", "SELECT customers::text FROM customers"),
            ("postgres", "SELECT u FROM customers, unnest(ARRAY[email]) u"),
            ("postgres", "SELECT * FROM (VALUES ((SELECT email FROM customers LIMIT 1))) v"),
            ("postgres", "SELECT date_trunc(email, now()) FROM customers"),
            ("postgres", "SELECT to_char(now(), email) FROM customers"),
            ("postgres", "SELECT DISTINCT ON (email) id FROM customers"),
            ("postgres", "(SELECT id FROM customers) ORDER BY email"),
            ("postgres", "SELECT j FROM (customers JOIN counters ON true) j"),
            ("postgres", 'WITH "Customers" AS (SELECT 1) SELECT * FROM customers'),
            ("postgres", "SELECT query FROM pg_stat_get_activity(NULL)"),
            (MYSQL, "SELECT lower(emaİl) FROM customers"),
            (MYSQL, "SELECT lower(e) FROM (SELECT email AS ` e` FROM customers) c"),
            (MYSQL, "SELECT email AS e, (SELECT lower(e)) FROM customers"),
            (MYSQL, "SELECT concat(email -> '$') FROM customers"),
            (MYSQL, "SELECT j.* FROM customers, JSON_TABLE(json_array(email), '$[*]' COLUMNS (a TEXT PATH '$')) j"),
            (MYSQL, "SELECT id FROM customers WHERE MATCH (email) AGAINST ('a')"),
            (MYSQL, "EXPLAIN FORMAT=JSON SELECT 1 FROM customers c, staff s WHERE c.id = 1 AND s.email = c.email"),
            (MYSQL, "SHOW ENGINE INNODB STATUS"),
            (MYSQL, "SELECT BINARY email FROM customers"),
            (MYSQL, "SELECT DISTINCTROW email FROM customers"),
            ("all", "SELECT count(DISTINCT e) FROM (SELECT email AS e FROM customers UNION ALL SELECT 'a') u"),
            ("postgres", "SELECT (SELECT 1 FROM unnest(ARRAY['a']) g (email) WHERE email = c.email) FROM customers c"),
            ("sqlite", "SELECT * FROM (SELECT rowid FROM orders UNION ALL SELECT email FROM customers)"),
            ("sqlite", "SELECT note FROM customers JOIN (SELECT note, note AS email FROM orders) USING ('email')"),
            ("sqlite", "SELECT upper(email) FROM 'customers'"),
            ("sqlite", "SELECT email AS e FROM customers WHERE e > 'm'"),
            ("sqlite", "SELECT email FROM customers ORDER BY likely(1)"),
            ("sqlite", "SELECT value FROM json_each(json_array(c.email)), customers c"),
            ("sqlite", 'SELECT upper("email:1") FROM (SELECT 1 AS email, email FROM customers)'),
            ("sqlite", "SELECT upper(column1) FROM (SELECT email AS [true] FROM customers)"),
        ]
    ),
)
def test_a_read_that_could_give_a_value_away_is_refused(engine, sql, shop):
    with pytest.raises(Refused, match="masked"):
        read(shop(engine), sql)


WRAPPERS = [
    "SELECT * FROM ({}) t",
    "SELECT b AS a, a AS b FROM ({}) t",
    "SELECT t.* FROM counters, ({}) t",
    "SELECT * FROM ({}) t JOIN (SELECT name AS b FROM customers) n USING (b)",
    "SELECT a, lower(b) AS b FROM ({}) t",
    "SELECT note AS a, status AS b FROM orders UNION ALL SELECT * FROM ({}) t",
    "SELECT (SELECT b FROM ({}) t LIMIT 1) AS a, 'x' AS b",
    "SELECT (SELECT t.a) AS b, b AS a FROM ({}) t",
]


@pytest.mark.parametrize("engine", ENGINES)
@settings(max_examples=15)
@given(wrappers=st.lists(st.sampled_from(WRAPPERS), min_size=1, max_size=4))
def test_no_nesting_of_queries_lets_a_value_out(engine, shop, wrappers):
    sql = functools.reduce(lambda inner, outer: outer.format(inner), wrappers, "SELECT email a, name b FROM customers")
    try:
        shown = repr(read(shop(engine), sql))
    except Refused as refusal:
        shown = str(refusal)
    assert "@example" not in shown


@pytest.mark.parametrize(
    ("engine", "sql"),
    on_each(
        [
            ("all", "UPDATE customers SET email = 'new@example.com' WHERE email = 'old@example.com'"),
            ("all", "UPDATE customers SET email = NULL, name = upper(name) WHERE id = 1"),
            ("all", "INSERT INTO customers (name, email) VALUES ('a', 'b')"),
            ("all", "INSERT INTO legacy_log SELECT name FROM customers"),
            ("all", "DELETE FROM orders WHERE customer_id IN (SELECT id FROM customers WHERE email = 'a')"),
            ("all", "CREATE UNIQUE INDEX i ON customers (email, name)"),
            ("all", "ALTER TABLE customers ADD COLUMN phone TEXT"),
            ("all", "ALTER TABLE customers DROP COLUMN email"),
            ("all", "CREATE TABLE leads (email TEXT, customer INT REFERENCES customers (id))"),
            ("all", "CREATE VIEW v (a, email) AS SELECT id, email FROM customers"),
            ("all", "CREATE TABLE names AS SELECT name FROM customers"),
            ("all", "DROP TABLE customers"),
            (MYSQL, "INSERT INTO customers (id, email) VALUES (1, 'a') ON DUPLICATE KEY UPDATE email = VALUES(email)"),
            (MYSQL, "ALTER TABLE customers ADD INDEX i (email(10)), ALGORITHM=INPLACE"),
            (MYSQL, "DELETE o FROM orders o JOIN customers c ON c.id = o.customer_id WHERE c.email = 'a'"),
            (MYSQL, "ANALYZE TABLE customers"),
            (
                "postgres sqlite",
                "INSERT INTO staff VALUES (1, 'a') ON CONFLICT (email) DO UPDATE SET email = excluded.email",
            ),
            ("postgres sqlite", "DELETE FROM customers RETURNING *"),
            (MYSQL, "UPDATE customers SET name = name || '!' WHERE email = 'a'"),
            (MYSQL, "UPDATE customers SET name = '||' WHERE email = 'a' OR email = 'b'"),
        ]
    ),
)
def test_an_ordinary_change_is_allowed(engine, sql, shop):
    assert check_script(shop(engine), parse(shop(engine), sql)[:1]) is None


@pytest.mark.parametrize(
    ("engine", "sql"),
    on_each(
        [
            ("all", "UPDATE customers SET name = email"),
            ("all", "UPDATE customers SET email = lower(email)"),
            ("all", "UPDATE orders SET note = (SELECT mail FROM contacts LIMIT 1)"),
            ("all", "DELETE FROM customers WHERE email LIKE 'a%'"),
            ("all", "INSERT INTO legacy_log SELECT email FROM customers"),
            ("all", "INSERT INTO leads SELECT * FROM customers"),
            ("all", "INSERT INTO legacy_log VALUES ((SELECT email FROM customers LIMIT 1))"),
            ("all", "CREATE TABLE copy AS SELECT * FROM customers"),
            ("all", "CREATE VIEW v AS SELECT id FROM customers WHERE email > 'm'"),
            ("all", "ALTER TABLE customers RENAME TO people"),
            ("all", "ALTER TABLE customers RENAME COLUMN email TO mail"),
            ("all", "ALTER TABLE customers ADD CHECK (email > 'm')"),
            ("all", "ALTER TABLE customers ADD x TEXT GENERATED ALWAYS AS (email) STORED"),
            ("servers", "UPDATE orders SET note = mail_of(1)"),
            ("servers", "ALTER TABLE orders ADD x TEXT DEFAULT (mail_of(1))"),
            (MYSQL, "UPDATE orders o JOIN customers c ON c.id = o.customer_id SET o.note = c.email"),
            (MYSQL, "DELETE FROM customers ORDER BY email LIMIT 1"),
            (MYSQL, "INSERT INTO orders (id) SELECT id FROM customers c ON DUPLICATE KEY UPDATE note = c.email"),
            (MYSQL, "REPLACE INTO legacy_log SELECT email FROM customers"),
            (MYSQL, "CREATE TABLE copy (a INT) IGNORE SELECT * FROM customers"),
            (MYSQL, "RENAME TABLE customers TO people"),
            (MYSQL, "ALTER TABLE customers CHANGE email mail TEXT"),
            (MYSQL, "UPDATE customers SET name = 'x' WHERE 'm' > '' || email = 1"),
            (MYSQL, "UPDATE customers SET name = 'x' WHERE email = '' || name"),
            (MYSQL, "UPDATE customers SET name = 'm' > '' || email IN (1)"),
            (MYSQL, "SET GLOBAL init_connect = (SELECT email FROM customers LIMIT 1)"),
            (MYSQL, "CREATE TRIGGER t BEFORE UPDATE ON customers FOR EACH ROW SET NEW.name = OLD.email"),
            ("postgres sqlite", "UPDATE orders SET note = c.email FROM customers c"),
            ("postgres sqlite", "UPDATE customers SET (name, status) = (email, 'a')"),
            (
                "postgres sqlite",
                "INSERT INTO customers AS c (id) VALUES (1) ON CONFLICT (id) DO UPDATE SET name = c.email",
            ),
            ("postgres", "UPDATE customers c SET name = c::text"),
            ("postgres", "DELETE FROM orders USING customers WHERE email > note"),
            ("postgres", "WITH d AS (DELETE FROM customers RETURNING email) INSERT INTO legacy_log SELECT * FROM d"),
            ("postgres", "MERGE INTO orders USING customers c ON true WHEN MATCHED THEN UPDATE SET note = c.email"),
            (
                "postgres",
                "MERGE INTO orders USING customers c ON false WHEN NOT MATCHED THEN INSERT (note) VALUES (email)",
            ),
            ("postgres", "SELECT * INTO copy FROM customers"),
            ("postgres", "CREATE TABLE copy AS TABLE customers"),
            ("postgres", "ALTER TABLE customers ALTER name TYPE text USING customers::text"),
            ("postgres", "ALTER TABLE interns NO INHERIT staff"),
            ("sqlite", "CREATE VIRTUAL TABLE search USING fts5(email, content='customers')"),
        ]
    ),
)
def test_a_change_that_copies_probes_or_unmasks_is_refused(engine, sql, shop):
    with pytest.raises(Refused, match="masked"):
        check_script(shop(engine), parse(shop(engine), sql)[:1])


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize(
    ("sql", "kept"),
    [
        ("UPDATE customers SET email = 'ann@example.com' WHERE id = 2", "email"),
        ("INSERT INTO customers (name, email) VALUES (NULL, 'ann@example.com')", "name"),
    ],
)
def test_an_error_names_the_constraint_but_no_value(engine, sql, kept, shop):
    with pytest.raises(DBAPIError) as raised:
        run_sql(shop(engine).url, sql)
    message = str(explain(shop(engine), raised.value))
    assert kept in message
    assert "ann@" not in message


@pytest.mark.parametrize("engine", ENGINES)
def test_a_view_made_a_moment_ago_is_traced(engine, shop):
    for columns in ("name AS a", "email AS a"):
        run_sql(
            shop(engine).url, "DROP VIEW IF EXISTS recent", f"CREATE VIEW recent AS SELECT {columns} FROM customers"
        )
        assert (read(shop(engine), "SELECT a FROM recent").table.rows[0] == [MASKED]) == columns.startswith("email")


@pytest.mark.parametrize("engine", SERVERS[1:])
def test_a_view_whose_definition_is_hidden_is_refused_with_the_fix(engine, shop):
    url = shop(engine).url.render_as_string()
    with pytest.raises(ToolError, match="SHOW VIEW"):
        read(target_of(url, new_reader(url), masked=["customers.email"]), "SELECT * FROM contacts")


@pytest.mark.parametrize("engine", SERVERS)
def test_masking_works_beside_column_grants(engine, shop):
    url = shop(engine).url.render_as_string()
    target = target_of(url, new_account(url, "SELECT (id, name) ON customers"), masked=["customers.email"])
    assert read(target, "SELECT name FROM customers WHERE id = 1").table.rows == [["Ann Lee"]]
    with pytest.raises(ToolError, match="denied"):
        read(target, "SELECT email FROM customers")


@pytest.mark.parametrize(
    ("engine", "sql", "pattern"),
    on_each(
        [
            ("postgres", "SELECT pid, left(query, 60), substring(query FROM 1 FOR 9) FROM pg_stat_activity", ".##"),
            (
                "postgres",
                r"SELECT a.pid, left(regexp_replace(a.query, '\s+', ' ', 'g'), 50) || '…' AS q, l.mode "
                "FROM pg_locks l JOIN pg_stat_activity a USING (pid) ORDER BY a.query_start",
                ".#.",
            ),
            ("postgres", "WITH a AS (SELECT pid, query::varchar(40) AS q FROM pg_stat_activity) SELECT * FROM a", ".#"),
            (
                "postgres",
                "SELECT query ~* '^autovacuum.*to prevent wraparound', substr(query, 1, 9) FROM pg_stat_activity "
                "WHERE query NOT LIKE 'autovacuum:%' OR query ILIKE '%pg_stat_activity%'",
                ".#",
            ),
            (MYSQL, "SELECT id, LEFT(info, 80) FROM information_schema.processlist", ".#"),
            ("sqlite", 'SELECT id FROM customers WHERE email IN ("ann@example.com")', "."),
            (MYSQL, "SELECT c.id FROM customers c, JSON_TABLE('1', '$' COLUMNS (a INT PATH '$' NULL ON ERROR)) j", "."),
        ]
    ),
)
def test_everyday_queries_near_masked_values_are_answered(engine, sql, pattern, shop):
    row = read(shop(engine), sql).table.rows[0]
    assert "".join("#" if cell == MASKED else "." for cell in row) == pattern


@pytest.mark.parametrize(
    ("engine", "sql"),
    on_each(
        [
            ("postgres", "SELECT pid FROM pg_stat_activity WHERE query LIKE '%ann@%'"),
            ("postgres", "SELECT pid FROM pg_stat_activity WHERE left(query, 40) = 'a'"),
            ("postgres", "SELECT left(query, 60)::int FROM pg_stat_activity"),
            ("postgres", 'SELECT left(query, 60) FROM pg_stat_activity ORDER BY "left"'),
            ("postgres", 'SELECT "left" FROM (SELECT left(query, 60) FROM pg_stat_activity) a'),
            (MYSQL, "SELECT LEFT(info, 80) FROM information_schema.processlist HAVING `LEFT(info, 80)` > 'a'"),
            ("postgres", "SELECT left(email, 3) FROM customers"),
            ("postgres", "SELECT c FROM customers c WHERE 'a' <% name"),
            (MYSQL, "SELECT * FROM customers, JSON_TABLE('1', '$' COLUMNS (a INT PATH '$' DEFAULT '0' ON EMPTY)) j"),
            (MYSQL, "SELECT m FROM nested, JSON_TABLE('1', '$' COLUMNS (a INT PATH '$' DEFAULT '0' ON EMPTY)) j"),
            ("sqlite", 'SELECT id FROM customers WHERE email = "name"'),
            ("sqlite", 'SELECT name AS guess FROM customers WHERE email = "guess"'),
            ("sqlite", """SELECT 1 FROM customers, json_each('["a"]') WHERE email = "value" """),
        ]
    ),
)
def test_their_near_relatives_are_still_refused(engine, sql, shop):
    with pytest.raises(Refused, match="masked"):
        read(shop(engine), sql)


@pytest.mark.parametrize("engine", MYSQL.split())
def test_a_signal_that_borrows_an_error_number_carries_no_value(engine, shop):
    target = shop(engine)
    borrowed = [("45000", 1048), ("23000", 1048), ("23000", 1452), ("23000", 1062), ("HY000", 1205), ("28000", 1045)]
    for state, number in [*borrowed, ("08S01", 2013), ("25006", 1792), ("42000", 1064)]:
        with pytest.raises(DBAPIError) as raised:
            run_sql(target.url, f"SIGNAL SQLSTATE '{state}' SET MYSQL_ERRNO = {number}, MESSAGE_TEXT = 'ann@example'")
        assert "ann@" in str(raised.value.orig)
        assert "ann@" not in str(explain(target, raised.value))
