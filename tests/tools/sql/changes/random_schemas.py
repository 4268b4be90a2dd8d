"""Schemas with triggers, cascades and keyless tables, and requests on them, all made from a seed."""

import random

from tests.tools.sql.changes.triggers import setting, trigger

LOG = "change_log"
IDS = range(1, 6)
SIDE_TABLES = f"""
CREATE TABLE totals (id INT PRIMARY KEY, total INT NOT NULL);
CREATE TABLE grand (total INT NOT NULL);
CREATE TABLE copies (source INT, id INT, n INT, PRIMARY KEY (source, id));
CREATE TABLE {LOG} (id SERIAL_KEY, what VARCHAR(30));
INSERT INTO totals VALUES (0, 100), (1, 100), (2, 100);
INSERT INTO grand VALUES (0);
"""


class Example:
    def __init__(self, engine, seed):
        self.engine, self.random = engine, random.Random(seed)
        self.keyed, self.tables = [], []
        self.schema = SIDE_TABLES + "".join(map(self._table, range(self.random.randint(2, 4))))
        self.schema += "".join(part for number in range(len(self.tables)) for part in self._triggers(number))
        if self._chance(0.3):
            change = "UPDATE grand SET total = total + NEW.total - OLD.total;"
            self.schema += trigger(engine, "sum_up", "AFTER UPDATE ON totals", change)

    def request(self):
        return "; ".join(self._statement() for _ in range(self.random.choice([1, 1, 2, 3])))

    def _chance(self, share):
        return self.random.random() < share

    def _table(self, number):
        name, pick, keyed = f"t{number}", self.random.choice, number == 0 or self._chance(0.65)
        parts = [f"id INT {'PRIMARY KEY' if keyed else ''}", "parent INT", "n INT NOT NULL", "s VARCHAR(8)"]
        parts.append("place INT UNIQUE" if keyed and self._chance(0.4) else "place INT")
        self.keyed += [name] * keyed
        self.tables.append(name)
        parent = pick(self.keyed) if self._chance(0.85) else None
        if parent:
            on_update = pick(["CASCADE", "CASCADE", "SET NULL"]) if parent != name else "NO ACTION"
            on_delete = pick(["CASCADE", "CASCADE", "SET NULL", "NO ACTION"])
            parts.append(f"FOREIGN KEY (parent) REFERENCES {parent} (id) ON DELETE {on_delete} ON UPDATE {on_update}")
        parents = {key: pick(["NULL", *(range(1, key) if parent == name else IDS)]) for key in IDS}
        rows = [f"({key}, {parents[key]}, {pick(range(4))}, {self._text()}, {key})" for key in IDS]
        rows += [] if keyed else self.random.choices(rows, k=3)
        return f"CREATE TABLE {name} ({', '.join(parts)});\nINSERT INTO {name} VALUES {', '.join(rows)};\n"

    def _text(self):
        return self.random.choice(["NULL", "'a'", "'A'", "'a '", "'张'"])

    def _triggers(self, number):
        name = self.tables[number]
        add = "UPDATE totals SET total = total + NEW.n WHERE id = NEW.id % 3;"
        subtract = "UPDATE totals SET total = total - OLD.n WHERE id = OLD.id % 3;"
        drop = f"DELETE FROM copies WHERE source = {number} AND id = {{}}.id;"
        copy = f"{drop.format('NEW')} INSERT INTO copies VALUES ({number}, NEW.id, NEW.n);"
        kinds = {
            "total": {"INSERT": add, "DELETE": subtract, "UPDATE": subtract + add},
            "copy": {"INSERT": copy, "DELETE": drop.format("OLD"), "UPDATE": drop.format("OLD") + copy},
            "log": {
                event: f"INSERT INTO {LOG} (what) VALUES ('{event} {name}');"
                for event in ("INSERT", "UPDATE", "DELETE")
            },
        }
        for kind, bodies in kinds.items():
            # Real schemas often lack the trigger for one event or another.
            for event in self.random.sample(sorted(bodies), self.random.choice([0, 0, 0, 1, 2, 3])):
                yield trigger(self.engine, f"{name}_{kind}_{event.lower()}", f"AFTER {event} ON {name}", bodies[event])
        if self._chance(0.15):
            yield setting(self.engine, f"{name}_start", "INSERT", name, "s", "'new'")

    def _statement(self):
        pick, table = self.random.choice, self.random.choice(self.tables)
        where = pick(
            [f"id = {pick(IDS)}", f"id > {pick(IDS[:-1])}", f"n = {pick(range(4))}", "parent IS NOT NULL", "s = 'a'"]
        )
        chance = {"sqlite": "abs(random() % 9)", "postgres": "floor(random() * 9)"}.get(
            self.engine, "FLOOR(RAND() * 9)"
        )
        new, one, other = self.random.randint(6, 30), *self.random.sample(IDS, 2)
        clash = "ON DUPLICATE KEY UPDATE" if self.engine in ("mysql", "mariadb") else "ON CONFLICT (id) DO UPDATE SET"
        return pick(
            [
                f"DELETE FROM {table} WHERE {where}",
                f"DELETE FROM {table} WHERE id = {one}",
                f"UPDATE {table} SET n = n + 1 WHERE {where}",
                f"UPDATE {table} SET s = {self._text()}, parent = {pick(['NULL', *IDS])} WHERE {where}",
                f"UPDATE {table} SET n = 10 + {chance} WHERE {where}",
                f"UPDATE {table} SET id = id + 40{pick(['', ', n = 7'])} WHERE {where}",
                f"UPDATE {table} SET place = 99 WHERE id = {one}; UPDATE {table} SET place = {one} WHERE id = {other}; "
                f"UPDATE {table} SET place = {other} WHERE id = {one}",
                f"INSERT INTO {table} VALUES ({new}, {pick(['NULL', one])}, 2, {self._text()}, {new})",
                f"INSERT INTO {pick(self.keyed)} (id, n) VALUES ({one}, 1), ({new}, 1) {clash} n = 9",
            ]
        )
