"""A schema whose triggers keep a balance and a log."""

import uuid
from collections import Counter

LEDGER = """
CREATE TABLE accounts (id INT PRIMARY KEY, owner VARCHAR(20), balance INT NOT NULL DEFAULT 0);
CREATE TABLE payments (
    id SERIAL_KEY, account_id INT NOT NULL, amount INT NOT NULL,
    FOREIGN KEY (account_id) REFERENCES accounts (id) ON DELETE CASCADE
);
CREATE TABLE audit (id SERIAL_KEY, amount INT);
CREATE TABLE tags (label VARCHAR(10), weight INT);
INSERT INTO accounts VALUES (1, 'Ann', 100), (2, 'Wei', 50), (3, 'Pat', 7);
INSERT INTO payments (account_id, amount) VALUES (1, 100), (2, 50), (3, 7);
INSERT INTO tags VALUES ('a', 1), ('a', 1), ('b', 2);
"""


def add_trigger(database, when, *statements):
    """`when` is like `AFTER INSERT ON payments`."""
    name, body = f"t{uuid.uuid4().hex[:8]}", "".join(f"{each}; " for each in statements)
    if database.engine == "postgres":
        database.run(
            f"CREATE FUNCTION {name}() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER "
            f"AS $$ BEGIN {body} RETURN coalesce(NEW, OLD); END $$",
            f"CREATE TRIGGER {name} {when} FOR EACH ROW EXECUTE FUNCTION {name}()",
        )
    else:
        database.run(f"CREATE TRIGGER {name} {when} FOR EACH ROW BEGIN {body} END")


def add_routine(database, name, *statements):
    body = "".join(f"{each}; " for each in statements)
    if database.engine == "postgres":
        database.run(f"CREATE PROCEDURE {name}() LANGUAGE plpgsql AS $$ BEGIN {body} END $$")
    else:
        database.run(f"CREATE PROCEDURE {name}() BEGIN {body} END")


def fill(database, table, values, count):
    """`values` may use `n`, which runs from 1000."""
    digits = " UNION ALL ".join(f"SELECT {each} AS d" for each in range(10))
    places = range(len(str(count - 1)))
    number = " + ".join(f"p{place}.d * {10**place}" for place in places)
    sources = ", ".join(f"({digits}) AS p{place}" for place in places)
    numbers = f"SELECT 1000 + {number} AS n FROM {sources}"
    database.run(f"INSERT INTO {table} SELECT {values} FROM ({numbers}) AS numbers WHERE n < {1000 + count}")


def random_number(database):
    return {"sqlite": "abs(random() % 1000000)", "postgres": "(random() * 1e6)::int"}.get(
        database.engine, "FLOOR(RAND() * 1e6)"
    )


def tally(shown):
    """Of a preview or an outcome."""
    found = Counter()
    for change in shown.changes:
        found[change.table, change.kind] += len(change.rows)
    return found


def with_ledger(database):
    database.create(LEDGER)
    add_trigger(
        database,
        "AFTER INSERT ON payments",
        "UPDATE accounts SET balance = balance + NEW.amount WHERE id = NEW.account_id",
        "INSERT INTO audit (amount) VALUES (NEW.amount)",
    )
    return database
