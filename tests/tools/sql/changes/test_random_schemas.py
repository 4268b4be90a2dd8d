"""On random schemas, the capture is the real difference, and an undo restores the database or changes nothing.

`EXAMPLES=300 pytest …` tries more seeds.
"""

import os
from collections import Counter

import pytest

from foureyes_tools import Drifted, ToolError
from foureyes_tools.sql.changes.capture import Capture
from tests.tools.sql.changes.dumps import assert_restored, dump
from tests.tools.sql.changes.random_schemas import LOG, Example

EXAMPLES = int(os.environ.get("EXAMPLES", "5"))
REQUESTS = 3


@pytest.fixture
def captures(monkeypatch):
    """Each difference that a capture has given."""
    found, difference = [], Capture.difference
    monkeypatch.setattr(Capture, "difference", lambda *a, **k: found.append(difference(*a, **k)) or found[-1])
    return found


def real_difference(before, after):
    def side(rows):
        return Counter(tuple(None if v is None else str(v) for _, v in row) for row in rows.elements())

    found = {table: (side(before[table] - after[table]), side(after[table] - before[table])) for table in before}
    return {table: sides for table, sides in found.items() if any(sides)}


def captured_difference(captured, engine):
    def side(images):
        # On SQLite a value's first letter says which type it has.
        return Counter(tuple(v and v[engine == "sqlite" :] for v in image.values()) for image in images if image)

    found = {t.name: (side(r.before for r in rows), side(r.after for r in rows)) for t, rows in captured.rows.items()}
    return {table: (old - new, new - old) for table, (old, new) in found.items() if old != new}


def attempt(database, sql, captures):
    """Gives what became of the request."""
    before = dump(database)
    try:
        applied = database.change(sql)
    except (ToolError, Drifted) as error:
        assert dump(database) == before
        return f"not run: {error}"
    after = dump(database)
    assert captured_difference(captures[-1], database.engine) == real_difference(before, after), "the capture is wrong"
    if real_difference(before, after).keys() <= {LOG}:
        return "not run: nothing to undo"
    try:
        database.undo(applied)
    except (ToolError, Drifted) as error:
        assert dump(database) == after
        return f"refused: {error}"
    undone = dump(database)
    assert_restored(before, undone, [LOG])
    assert not after[LOG] - undone[LOG]
    return "undone"


def run(database, seeds, captures):
    results = Counter()
    for seed in seeds:
        example = Example(database.engine, seed)
        database.create(example.schema)
        for sql in (example.request() for _ in range(REQUESTS)):
            try:
                result = attempt(database, sql, captures)
            except AssertionError as error:
                error.add_note(f"seed {seed}: {sql}\n{example.schema}")
                raise
            print(f"seed {seed}: {result} | {sql}")
            results[result.partition(":")[0]] += 1
        database.clear()
    return results


@pytest.mark.timeout(40 * EXAMPLES)
def test_the_capture_is_true_and_the_undo_exact(empty, captures):
    results = run(empty, range(EXAMPLES), captures)

    print(results)
    assert results["undone"] >= EXAMPLES * REQUESTS / 3 and results["refused"] <= results["undone"] / 5


def test_a_capture_that_misses_a_table_is_noticed(empty, captures, monkeypatch):
    record = Capture._record
    monkeypatch.setattr(Capture, "_record", lambda self, table, *a: table.name == "totals" or record(self, table, *a))

    with pytest.raises(AssertionError, match="the capture is wrong"):
        run(empty, range(20), captures)
