"""Whole-database dumps, read without any of the code under test."""

from collections import Counter, defaultdict

_COLUMNS = {
    "postgres": """
        SELECT c.oid::regclass::text, quote_ident(a.attname), format_type(a.atttypid, NULL)
        FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace JOIN pg_attribute a ON a.attrelid = c.oid
        WHERE c.relkind = 'r' AND n.nspname !~ '^(pg_|information_schema)' AND a.attnum > 0 AND NOT a.attisdropped
        ORDER BY 1, a.attnum""",
    "mysql": """
        SELECT table_name, CONCAT('`', column_name, '`'), data_type FROM information_schema.columns
        WHERE table_schema = DATABASE() AND table_name IN (
            SELECT table_name FROM information_schema.tables WHERE table_schema = DATABASE() AND table_type <> 'VIEW')
        ORDER BY 1, ordinal_position""",
    "sqlite": """
        SELECT m.name, '"' || c.name || '"', c.type FROM sqlite_master m, pragma_table_xinfo(m.name) c
        WHERE m.type = 'table' AND m.name NOT LIKE 'sqlite_%' ORDER BY 1, c.cid""",
}


def dump(database, without=()):
    """For each table, how often it holds each row. A row is a tuple of (column, value) pairs."""
    columns = defaultdict(list)
    for table, column, kind in database.run(_COLUMNS["mysql" if database.is_mysql else database.engine]):
        if "foureyes_" not in table and column.strip('"`') not in without:
            columns[table].append((column, kind))
    return {table: _rows(database, table, found) for table, found in columns.items()}


def _rows(database, table, columns):
    if database.engine == "postgres":
        source, values = f"ONLY {table}", [f"{column}::text" for column, _ in columns]
    elif database.is_mysql:
        # FLOAT would arrive with six digits.
        source, values = f"`{table}`", [f"{column} + 0e0" if kind == "float" else column for column, kind in columns]
    else:
        source, values = f'"{table}"', [column for column, _ in columns]
    names = [column.strip('"`') for column, _ in columns]
    return Counter(
        tuple(zip(names, row, strict=True)) for row in database.run(f"SELECT {', '.join(values)} FROM {source}")
    )


def assert_restored(before, after, logs=()):
    """Every table is as it was, except that a log may have grown."""
    assert before.keys() == after.keys()
    for table in before:
        assert not before[table] - after[table], f"{table} lacks rows that it had; it has {list(after[table])}"
        assert table in logs or not after[table] - before[table], f"{table} has rows that it did not have"
