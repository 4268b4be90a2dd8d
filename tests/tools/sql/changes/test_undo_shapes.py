"""Undo on tables without keys, with keys that change or block each other, and with columns that the server fills."""

import pytest

from foureyes_tools import ToolError
from foureyes_tools.sql.dialects.connection import WriteConnection
from tests.tools.sql.changes.dumps import dump
from tests.tools.sql.changes.test_undo_triggers import refused, undone


def test_duplicates_in_a_table_without_a_key_are_counted(empty):
    empty.create("""
        CREATE TABLE tags (n INT, word VARCHAR(9), weight FLOAT);
        INSERT INTO tags VALUES (1, 'a', 0.1), (1, 'a', 0.1), (1, 'A', 0.1), (2, 'a', 0.1), (2, NULL, NULL)""")

    undone(empty, "INSERT INTO tags VALUES (1, 'a', 0.1), (2, NULL, NULL)")
    undone(empty, "UPDATE tags SET n = 1 WHERE n = 2")
    undone(empty, "DELETE FROM tags WHERE n = 1")

    applied = empty.change("INSERT INTO tags VALUES (7, 'x', 1), (7, 'x', 1)")
    empty.run("INSERT INTO tags VALUES (7, 'x', 1)")
    empty.undo(applied)
    assert empty.value("SELECT COUNT(*) FROM tags WHERE n = 7") == 1

    applied = empty.change("UPDATE tags SET n = 8 WHERE n = 7")
    empty.run("UPDATE tags SET word = 'X' WHERE n = 8")
    refused(empty, applied, "has no key")


def test_keys_that_change_take_their_children_back_with_them(shop):
    def swap(table, column, one, other, spare):
        moves = [(spare, one), (one, other), (other, spare)]
        return "; ".join(f"UPDATE {table} SET {column} = {new} WHERE {column} = {old}" for new, old in moves)

    shop.run("DELETE FROM notes")
    undone(shop, "UPDATE customers SET id = id + 10, visits = 3")
    undone(shop, "UPDATE orders SET id = 4 WHERE id = 2; UPDATE orders SET id = 2 WHERE id = 1")
    undone(shop, swap("orders", "id", 1, 2, 9))
    undone(shop, swap("customers", "email", "'ann@example.com'", "'wei@example.com'", "'x'"))


def test_unique_values_without_null_are_swapped_back(empty):
    empty.create("""
        CREATE TABLE seats (id INT PRIMARY KEY, place INT NOT NULL UNIQUE, code VARCHAR(4) NOT NULL UNIQUE);
        INSERT INTO seats VALUES (1, 1, 'a'), (2, 2, 'b')""")

    undone(
        empty,
        "UPDATE seats SET place = 9, code = 'z' WHERE id = 1; UPDATE seats SET place = 1, code = 'a' WHERE id = 2; "
        "UPDATE seats SET place = 2, code = 'b' WHERE id = 1",
    )


def test_the_undo_of_a_plain_update_reads_only_the_columns_that_it_changed(shop, monkeypatch):
    applied, sent, run = shop.change("UPDATE customers SET visits = 3"), [], WriteConnection.run
    monkeypatch.setattr(WriteConnection, "run", lambda session, sql: sent.append(sql) or run(session, sql))

    shop.undo(applied)

    assert any("visits" in sql for sql in sent) and not any("balance" in sql for sql in sent)
    assert shop.value("SELECT MAX(visits) FROM customers") == 0


def test_a_column_that_was_added_since_gets_its_default(shop):
    applied = shop.change("DELETE FROM notes")
    shop.run("ALTER TABLE notes ADD seen INT DEFAULT 4")

    shop.undo(applied)

    assert shop.run("SELECT body, seen FROM notes") == [("50% off", 4)]


@pytest.mark.parametrize("engine", ["sqlite"])
def test_a_column_that_was_dropped_since_is_refused(shop):
    applied = shop.change("DELETE FROM notes")
    shop.run("ALTER TABLE notes DROP body")

    with pytest.raises(ToolError, match="definition of notes"):
        shop.preview_undo(applied)


@pytest.mark.parametrize("engine", ["postgres"])
def test_partitions_heirs_identities_and_deferred_keys(empty):
    empty.create("""
        CREATE TABLE readings (day INT, n INT) PARTITION BY RANGE (day);
        CREATE TABLE early PARTITION OF readings FOR VALUES FROM (0) TO (10);
        CREATE TABLE late PARTITION OF readings FOR VALUES FROM (10) TO (99);
        INSERT INTO readings VALUES (1, 1), (1, 1), (11, 1);
        CREATE TABLE pets (id INT PRIMARY KEY, name TEXT); CREATE TABLE cats (lives INT) INHERITS (pets);
        INSERT INTO pets VALUES (1, 'Rex'); INSERT INTO cats VALUES (1, 'Tom', 9);
        CREATE TABLE hens (
            id INT GENERATED ALWAYS AS IDENTITY PRIMARY KEY, egg INT NOT NULL, name TEXT UNIQUE,
            shout TEXT GENERATED ALWAYS AS (upper(name)) STORED);
        CREATE TABLE eggs (id INT PRIMARY KEY, hen INT NOT NULL REFERENCES hens DEFERRABLE INITIALLY DEFERRED);
        INSERT INTO hens (egg, name) VALUES (1, 'Henny'); INSERT INTO eggs VALUES (1, 1);
        ALTER TABLE hens ADD FOREIGN KEY (egg) REFERENCES eggs DEFERRABLE INITIALLY DEFERRED""")

    for sql in [
        "UPDATE readings SET day = day + 10",
        "INSERT INTO readings VALUES (1, 1)",
        "DELETE FROM early",
        "UPDATE pets SET name = name || '!'",
        "DELETE FROM pets",
        "DELETE FROM eggs; DELETE FROM hens",
        "UPDATE hens SET id = DEFAULT; UPDATE eggs SET hen = (SELECT id FROM hens)",
    ]:
        undone(empty, sql)


@pytest.mark.parametrize("engine", ["sqlite"])
def test_a_null_in_a_primary_key_and_a_full_text_index(empty):
    empty.create("""
        CREATE TABLE words (word TEXT PRIMARY KEY, n INT); INSERT INTO words VALUES (NULL, 1), (NULL, 2), ('a', 3);
        CREATE TABLE docs (id INTEGER PRIMARY KEY, body TEXT); CREATE VIRTUAL TABLE search USING fts5 (body);
        CREATE TRIGGER came AFTER INSERT ON docs BEGIN INSERT INTO search (rowid, body) VALUES (NEW.id, NEW.body); END;
        CREATE TRIGGER went AFTER DELETE ON docs BEGIN DELETE FROM search WHERE rowid = OLD.id; END;
        INSERT INTO docs VALUES (1, 'blue river')""")
    before = dump(empty)["words"]

    empty.undo(empty.change("UPDATE words SET n = n + 1"))
    empty.undo(empty.change("DELETE FROM docs"))

    assert dump(empty)["words"] == before
    assert empty.run("SELECT rowid FROM search WHERE search MATCH 'river'") == [(1,)]
