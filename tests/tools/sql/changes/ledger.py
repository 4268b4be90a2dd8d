"""A schema whose triggers keep a balance and a log."""

import uuid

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


def with_ledger(database):
    database.create(LEDGER)
    add_trigger(
        database,
        "AFTER INSERT ON payments",
        "UPDATE accounts SET balance = balance + NEW.amount WHERE id = NEW.account_id",
        "INSERT INTO audit (amount) VALUES (NEW.amount)",
    )
    return database
