"""Awkward definitions and statements.

A case is the engines, a name, the setup, and for each request what its preview is. `;;` separates statements. A request
that is valid is then run without foureyes, so each one starts from what those before it left.
"""

EXACT, INEXACT, REFUSED = "exact", "inexact", "refused"
ALL, MYSQLS, PG = "sqlite mariadb mysql postgres", "mariadb mysql", "postgres"


def plpgsql(when, table, body, name="f"):
    return (
        f"CREATE FUNCTION {name}() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN {body} END $$;; "
        f"CREATE TRIGGER {name} {when} ON {table} FOR EACH ROW EXECUTE FUNCTION {name}()"
    )


FAMILY = (
    "CREATE TABLE p (id INT PRIMARY KEY, n INT);; "
    "CREATE TABLE c (id INT PRIMARY KEY, p INT, FOREIGN KEY (p) REFERENCES p (id) {});; "
    "INSERT INTO p VALUES (1, 0), (2, 0), (3, 0);; INSERT INTO c VALUES (1, 1), (2, 2);; "
)
CASES = [
    (
        MYSQLS,
        "garbled definitions",
        """CREATE TABLE t (
            id INT PRIMARY KEY, face ENUM('👍', '👎', '?') COLLATE utf8mb4_bin NOT NULL DEFAULT '👎', n INT,
            icon VARCHAR(8) DEFAULT '📁' CHECK (icon <> 'no'), gateway VARBINARY(4) DEFAULT x'c0a80001',
            said TEXT DEFAULT ('é🔥?'), loud VARCHAR(20) AS (CONCAT(icon, '🔥')) STORED,
            latin VARCHAR(4) CHARSET latin1 DEFAULT 'é', CHECK (HEX(icon) <> HEX('💥'))) CHARSET utf8mb4""",
        {
            "INSERT INTO t (id) VALUES (1)": EXACT,
            "INSERT INTO t VALUES (2, '👍', 5, '?', x'ff', 's', DEFAULT, 'x')": EXACT,
            "UPDATE t SET n = face + 0, icon = DEFAULT": EXACT,
            "UPDATE t SET face = '👍' WHERE id = 1;; UPDATE t SET n = 9 WHERE face = '👍'": EXACT,
            "UPDATE t SET icon = '💥'": REFUSED,
            "UPDATE t SET icon = 'no'": REFUSED,
            "DELETE FROM t WHERE id = 1": EXACT,
        },
    ),
    (
        MYSQLS,
        "defaults",
        """SET sql_mode = '';; CREATE TABLE t (
            id INT PRIMARY KEY, n INT, at DATETIME NOT NULL DEFAULT '0000-00-00 00:00:00', f FLOAT DEFAULT 1234567.875,
            made DATETIME(6) DEFAULT CURRENT_TIMESTAMP(6), due DATETIME(6) DEFAULT (made + INTERVAL 1 DAY));;
        INSERT INTO t (id, n) VALUES (1, 0)""",
        {
            "UPDATE t SET n = 1": EXACT,
            "INSERT INTO t (id, at) VALUES (2, '2020-01-02')": EXACT,
            "INSERT INTO t (id, at) VALUES (1, '2020-01-02') ON DUPLICATE KEY UPDATE n = n + 1": EXACT,
        },
    ),
    (
        MYSQLS,
        "prefix keys and invisible columns",
        """CREATE TABLE t (id INT PRIMARY KEY, a VARCHAR(9), n INT, hidden INT INVISIBLE, UNIQUE (a(3)));;
        CREATE TABLE u (id INT PRIMARY KEY, a VARCHAR(9), n INT);; INSERT INTO t VALUES (1, 'abcd', 0), (2, 'x', 0)""",
        {
            "INSERT INTO t VALUES (3, 'ABCz', 0) ON DUPLICATE KEY UPDATE n = 7": EXACT,
            "REPLACE INTO t VALUES (2, 'abc', 1)": EXACT,
            "INSERT INTO t VALUES (8, 'new', 0), (2, 'new', 0) ON DUPLICATE KEY UPDATE n = n + 1": INEXACT,
            "UPDATE t SET n = 5;; INSERT INTO u SELECT * FROM t": INEXACT,
        },
    ),
    (
        "mysql",
        "expression keys",
        """CREATE TABLE t (id INT PRIMARY KEY, a VARCHAR(9), n INT, UNIQUE ((CONCAT(TRIM(a), '🔥'))));;
        INSERT INTO t VALUES (1, 'a', 0)""",
        {"INSERT INTO t VALUES (2, ' a', 0) ON DUPLICATE KEY UPDATE n = 7": EXACT},
    ),
    (
        "mariadb",
        "a row that breaks a check",
        """CREATE TABLE t (id INT PRIMARY KEY, n INT CHECK (n > 0));; SET check_constraint_checks = 0;;
        INSERT INTO t VALUES (1, -1)""",
        {"UPDATE t SET n = 3": INEXACT},
    ),
    (
        "sqlite",
        "a row that breaks a check",
        """CREATE TABLE t (id INT PRIMARY KEY, n INT CHECK (n > 0));; PRAGMA ignore_check_constraints = 1;;
        INSERT INTO t VALUES (1, -1)""",
        {"UPDATE t SET n = 3": INEXACT},
    ),
    (
        PG,
        "a row that breaks a check",
        """CREATE DOMAIN age AS int;; CREATE TABLE t (id INT PRIMARY KEY, n INT, years age);;
        INSERT INTO t VALUES (1, -1, 1), (2, 1, -1), (3, 1, 1);; ALTER TABLE t ADD CHECK (n >= 0) NOT VALID;;
        ALTER DOMAIN age ADD CHECK (VALUE >= 0) NOT VALID""",
        {
            "UPDATE t SET n = 0 WHERE id = 1": INEXACT,
            "UPDATE t SET years = 0 WHERE id = 2": INEXACT,
            "UPDATE t SET n = -1 WHERE id = 3": REFUSED,
        },
    ),
    (
        PG,
        "whole rows",
        """CREATE TABLE t (id INT PRIMARY KEY, n INT, copy TEXT);; INSERT INTO t VALUES (1, 5, NULL), (2, 6, NULL);;
        CREATE FUNCTION twice(t) RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT $1.n * 2'""",
        {
            "INSERT INTO t VALUES (1, 5, NULL), (2, 7, NULL) ON CONFLICT (id) DO UPDATE SET copy = excluded::text "
            "WHERE t.* IS DISTINCT FROM excluded.*": EXACT,
            "UPDATE t SET n = 0 WHERE t::text = '(1,5,)'": EXACT,
            "UPDATE t p SET copy = to_jsonb(p), n = twice(p)": EXACT,
            "UPDATE t SET copy = row_to_json(t.*)::text || ROW(t.*, 1)::text || (t).n": EXACT,
            "UPDATE t SET copy = (SELECT to_jsonb(x) FROM (SELECT t.*) x)": EXACT,
            "UPDATE t SET n = 1, copy = NULL;; DELETE FROM t WHERE t::text = '(2,1,)'": EXACT,
            "UPDATE t SET copy = t.to_jsonb": INEXACT,
        },
    ),
    (
        PG,
        "constraints that upserts meet",
        """CREATE TABLE t (id INT PRIMARY KEY, slot int4range, name TEXT, n INT, EXCLUDE USING gist (slot WITH &&));;
        CREATE UNIQUE INDEX ON t (lower(name));; INSERT INTO t VALUES (1, '[1,5)', 'Ann', 0)""",
        {
            "INSERT INTO t VALUES (2, '[3,8)'), (3, '[9,10)') ON CONFLICT DO NOTHING": EXACT,
            "INSERT INTO t (id, name) VALUES (4, 'ANN'), (5, 'Bo') ON CONFLICT DO NOTHING": EXACT,
            "UPDATE t SET slot = '[4,6)' WHERE id = 3": REFUSED,
            "INSERT INTO t (id, name) VALUES (1, 'z'), (3, 'z') ON CONFLICT (id) DO UPDATE SET n = 1": INEXACT,
        },
    ),
    (
        "postgres-15",
        "an index with a collation of its own",
        """CREATE COLLATION loose (provider = icu, locale = 'und-u-ks-level2', deterministic = false);;
        CREATE TABLE t (id INT PRIMARY KEY, name TEXT);; CREATE UNIQUE INDEX ON t (name COLLATE loose);;
        INSERT INTO t VALUES (1, 'Ann')""",
        {"INSERT INTO t VALUES (2, 'ANN'), (3, 'Bo') ON CONFLICT DO NOTHING": EXACT},
    ),
    (
        "postgres-15",
        "nulls that clash",
        """CREATE TABLE t (id INT PRIMARY KEY, a INT, b INT, n INT, UNIQUE NULLS NOT DISTINCT (a, b));;
        INSERT INTO t VALUES (1, NULL, 1, 0)""",
        {"INSERT INTO t VALUES (2, NULL, 1, 5), (3, NULL, 2, 5) ON CONFLICT (a, b) DO UPDATE SET n = 9": EXACT},
    ),
    (
        PG,
        "deferred unique keys",
        """CREATE TABLE t (id INT PRIMARY KEY, place INT UNIQUE INITIALLY DEFERRED, n INT UNIQUE DEFERRABLE);;
        INSERT INTO t VALUES (1, 1, 1), (2, 2, 2)""",
        {
            "UPDATE t SET place = 2 WHERE id = 1;; UPDATE t SET place = 1 WHERE id = 2": EXACT,
            "UPDATE t SET n = 3 - n": EXACT,
        },
    ),
    (
        PG,
        "disabled triggers",
        FAMILY.format("ON DELETE CASCADE")
        + plpgsql("BEFORE UPDATE", "p", "RETURN NULL;")
        + ";; ALTER TABLE p DISABLE TRIGGER ALL;; ALTER TABLE c DISABLE TRIGGER ALL",
        {"UPDATE p SET n = 1": EXACT, "DELETE FROM p WHERE id = 1": EXACT, "INSERT INTO c VALUES (9, 9)": EXACT},
    ),
    (
        "postgres-18",
        "keys that are not enforced, periods and virtual columns",
        FAMILY.format("ON DELETE CASCADE NOT ENFORCED")
        + """ALTER TABLE p ADD twice INT GENERATED ALWAYS AS (n * 2) VIRTUAL, ADD CHECK (n < 5) NOT ENFORCED;;
        CREATE TABLE rooms (id int4range, open int4range, PRIMARY KEY (id, open WITHOUT OVERLAPS));;
        CREATE TABLE stays (id INT PRIMARY KEY, room int4range, nights int4range,
            FOREIGN KEY (room, PERIOD nights) REFERENCES rooms (id, PERIOD open));;
        INSERT INTO rooms VALUES ('[1,2)', '[1,10)')""",
        {
            "DELETE FROM p WHERE id = 1": EXACT,
            "INSERT INTO c VALUES (9, 9)": EXACT,
            "UPDATE p SET n = 7;; UPDATE p SET n = twice WHERE twice = 14": EXACT,
            "INSERT INTO stays VALUES (1, '[1,2)', '[2,4)'), (2, '[1,2)', '[1,10)')": EXACT,
            "UPDATE rooms SET open = '[1,20)'": EXACT,
            "INSERT INTO rooms VALUES ('[1,2)', '[5,6)'), ('[1,2)', '[30,31)') ON CONFLICT DO NOTHING": EXACT,
        },
    ),
    (
        PG,
        "partitions with keys of their own",
        """CREATE TABLE t (id INT PRIMARY KEY, a INT) PARTITION BY RANGE (id);; CREATE TABLE t1 PARTITION OF t DEFAULT;;
        CREATE UNIQUE INDEX ON t1 (a);; CREATE TABLE c (id INT PRIMARY KEY, t INT REFERENCES t1 ON DELETE CASCADE);;
        INSERT INTO t VALUES (1, 1);; INSERT INTO c VALUES (1, 1)""",
        {"INSERT INTO t VALUES (2, 1) ON CONFLICT DO NOTHING": INEXACT, "DELETE FROM t": INEXACT},
    ),
    (
        PG,
        "triggers that make a statement valid",
        FAMILY.format("")
        + "ALTER TABLE c ADD slug TEXT UNIQUE;; "
        + "ALTER TABLE c ADD CONSTRAINT lower CHECK (slug = lower(slug));; "
        + plpgsql("BEFORE DELETE", "p", "DELETE FROM c WHERE p = OLD.id; RETURN OLD;")
        + ";; "
        + plpgsql("BEFORE INSERT", "c", "SELECT 1, lower(NEW.slug) INTO NEW.id, NEW.slug; RETURN NEW;", "g"),
        {
            "DELETE FROM p WHERE id = 1": INEXACT,
            "INSERT INTO c VALUES (7, 2, 'Up')": INEXACT,
            "INSERT INTO c VALUES (8, 2, 'new') ON CONFLICT DO NOTHING": INEXACT,
        },
    ),
    (
        PG,
        "triggers that skip rows",
        FAMILY.format("")
        + plpgsql("BEFORE DELETE", "c", "RETURN NEW;")
        + ";; "
        + plpgsql("BEFORE UPDATE", "c", "IF OLD.id = 1 THEN RETURN OLD; END IF; RETURN NEW;", "g")
        + ";; "
        + plpgsql("BEFORE UPDATE OR DELETE", "p", "IF TG_OP = 'DELETE' THEN RETURN OLD; END IF; RETURN NEW;", "h"),
        {"DELETE FROM c": INEXACT, "UPDATE c SET p = 2": INEXACT, "DELETE FROM p WHERE id = 3": EXACT},
    ),
    (
        PG,
        "compiled triggers and random ids",
        """CREATE EXTENSION moddatetime;; CREATE TABLE t (
            id uuid PRIMARY KEY, title TEXT, words tsvector, at timestamptz, code TEXT);;
        CREATE TRIGGER a BEFORE UPDATE ON t FOR EACH ROW EXECUTE FUNCTION moddatetime(at);;
        CREATE TRIGGER b BEFORE INSERT OR UPDATE ON t FOR EACH ROW
            EXECUTE FUNCTION tsvector_update_trigger(words, 'pg_catalog.english', title)""",
        {
            "INSERT INTO t (id, title) VALUES (gen_random_uuid(), 'a'), (gen_random_uuid(), 'b')": EXACT,
            "UPDATE t SET title = title || 'x', code = 'k' || gen_random_uuid()": EXACT,
            "UPDATE t SET title = 'y' WHERE gen_random_uuid()::text < 'g'": INEXACT,
            "UPDATE t SET title = 'river';; DELETE FROM t WHERE words @@ 'river'": INEXACT,
        },
    ),
    (
        "sqlite",
        "collations and conflict clauses",
        """CREATE TABLE p (name TEXT PRIMARY KEY COLLATE NOCASE, code INT UNIQUE ON CONFLICT REPLACE);;
        CREATE TABLE c (id INT PRIMARY KEY, p TEXT REFERENCES p ON DELETE CASCADE);;
        CREATE TABLE t (id INT PRIMARY KEY, code INT UNIQUE ON CONFLICT REPLACE, n INT CHECK (t.n > 0));;
        CREATE TABLE u (id INT PRIMARY KEY, code INT UNIQUE ON CONFLICT REPLACE);;
        INSERT INTO p VALUES ('Ann', 1);; INSERT INTO c VALUES (1, 'ANN');; INSERT INTO u VALUES (1, 1), (2, 2)""",
        {
            "INSERT INTO p VALUES ('ann', 2), ('Bo', 3) ON CONFLICT DO NOTHING": EXACT,
            "DELETE FROM p WHERE code = 1": INEXACT,
            "INSERT INTO t VALUES (1, 1, 1)": INEXACT,
            "UPDATE u SET code = 2 WHERE id = 1": EXACT,
        },
    ),
    (
        ALL,
        "scripts and ids",
        """CREATE TABLE p (id SERIAL_KEY, n INT);; CREATE TABLE c (id INT PRIMARY KEY, p INT REFERENCES p (id));;
        INSERT INTO p (n) VALUES (1), (2), (3);; DELETE FROM p WHERE id = 3""",
        {
            "INSERT INTO p (n) VALUES (7);; UPDATE p SET n = 8 WHERE id = 4": INEXACT,
            "INSERT INTO p (n) VALUES (9);; UPDATE p SET n = 5 WHERE id = 1;; INSERT INTO p (n) VALUES (10)": EXACT,
            "INSERT INTO p VALUES (50, 0);; DELETE FROM p WHERE id = 50;; INSERT INTO p (id) VALUES (50)": EXACT,
            "UPDATE p SET n = 0 WHERE id < 3;; INSERT INTO c SELECT a.id, b.id FROM p a, p b "
            "WHERE a.n = 0 AND b.n = 0 AND b.id = 1": EXACT,
        },
    ),
    (
        MYSQLS,
        "limits and joins",
        FAMILY.format("ON DELETE CASCADE") + "INSERT INTO c VALUES (3, 1), (4, 3)",
        {
            "UPDATE p JOIN c ON c.p = p.id SET n = c.p": EXACT,
            "UPDATE p JOIN c ON c.p = p.id SET n = c.id": INEXACT,
            "UPDATE c SET p = 2 WHERE id = 4;; DELETE FROM c ORDER BY p DESC LIMIT 2": EXACT,
            "DELETE FROM c ORDER BY p LIMIT 1": INEXACT,
        },
    ),
    (
        PG,
        "locks in subqueries, and the order of rows",
        FAMILY.format("") + "CREATE TABLE t (id INT PRIMARY KEY, n INT UNIQUE);; INSERT INTO t VALUES (1, 1), (2, 2)",
        {
            "UPDATE p SET n = 1 WHERE id IN (SELECT id FROM p ORDER BY id LIMIT 2 FOR UPDATE SKIP LOCKED)": EXACT,
            "UPDATE p SET n = c.id FROM c": INEXACT,
            "UPDATE t SET n = 5": REFUSED,
        },
    ),
    (
        PG,
        "clocks out of sight, fields and names",
        FAMILY.format("")
        + """CREATE TYPE place AS (n int, zip text);; ALTER TABLE p ADD at timestamptz, ADD home place, ADD tags int[];;
        CREATE FUNCTION due() RETURNS timestamptz STABLE LANGUAGE sql AS $$ SELECT now() + interval '1 day' $$;;
        CREATE VIEW stamped AS SELECT id, now() AS at FROM c;;
        CREATE VIEW recent AS SELECT id FROM c WHERE now() > 'epoch'""",
        {
            "UPDATE p SET at = due()": EXACT,
            "UPDATE p SET at = s.at FROM stamped s WHERE s.id = p.id": INEXACT,
            "UPDATE p SET n = r.id FROM recent r WHERE r.id = p.id": EXACT,
            "UPDATE p SET home.n = 4, tags[2] = 1": EXACT,
            "UPDATE c SET p = 3;; WITH c AS (SELECT * FROM c) UPDATE p SET n = (SELECT max(p) FROM c)": INEXACT,
        },
    ),
    (
        "mariadb",
        "NULL for the time",
        "CREATE TABLE t (id INT PRIMARY KEY, at TIMESTAMP(6) NOT NULL DEFAULT '2001-01-01')",
        {"INSERT INTO t VALUES (1, NULL)": EXACT, "UPDATE t SET at = NULL": EXACT},
    ),
    *(
        (
            engines,
            "triggers that a later statement meets",
            FAMILY.format("") + trigger,
            {
                "INSERT INTO c VALUES (3, 3);; INSERT INTO c VALUES (4, 3)": EXACT,
                "INSERT INTO c VALUES (5, 1);; UPDATE p SET n = n * 10": INEXACT,
                "INSERT INTO p VALUES (9, 0);; INSERT INTO c VALUES (6, 9)": INEXACT,
            },
        )
        for count in ["UPDATE p SET n = n + 1 WHERE id = NEW.p;"]
        for engines, trigger in [
            (PG, plpgsql("AFTER INSERT", "c", f"{count} RETURN NULL;")),
            (f"sqlite {MYSQLS}", f"CREATE TRIGGER f AFTER INSERT ON c FOR EACH ROW BEGIN {count} END"),
        ]
    ),
]
