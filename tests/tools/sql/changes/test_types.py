"""Every column type goes through a shadow, an undo image and back without a change."""

import pytest

from tests.support.servers import run_sql
from tests.tools.sql.changes.dumps import dump

SHAPES = {
    "POINT": "POINT(1.5 -2)",
    "LINESTRING": "LINESTRING(0 0, 1 1)",
    "POLYGON": "POLYGON((0 0, 1 0, 1 1, 0 0))",
    "MULTIPOINT": "MULTIPOINT(0 0, 1 1)",
    "MULTILINESTRING": "MULTILINESTRING((0 0, 1 1))",
    "MULTIPOLYGON": "MULTIPOLYGON(((0 0, 1 0, 1 1, 0 0)))",
    "GEOMETRYCOLLECTION": "GEOMETRYCOLLECTION(POINT(0 0))",
    "GEOMETRY": "POINT(0 0)",
}
MYSQL = {
    **{shape: f"ST_GeomFromText('{text}')" for shape, text in SHAPES.items()},
    **{f"{size}BLOB": "x'00ff275c'" for size in ("TINY", "", "MEDIUM", "LONG")},
    **{f"{size}TEXT": r"'🔥|\\\0'' '" for size in ("TINY", "", "MEDIUM", "LONG")},
    **{f"{size}INT": "-128" for size in ("TINY", "SMALL", "MEDIUM", "", "BIG")},
    "BIGINT UNSIGNED": "18446744073709551615",
    "INT(5) ZEROFILL": "8",
    "BIT(64)": "x'ffffffffffffff01'",
    "BIT(1)": "0",
    "DECIMAL(65, 30)": "-12345678901234567890123456789012345.000000000000000000000000000001",
    "FLOAT": "1234567.875",
    "FLOAT(7, 3)": "1234.567",
    "DOUBLE": "1.7976931348623157e308",
    "DOUBLE(20, 4)": "0.1235",
    "DATE": "'2020-02-00'",
    "TIME(6)": "'-838:59:58.000001'",
    "DATETIME(6)": "'0000-00-00'",
    "TIMESTAMP(6) NULL": "'2038-01-18 03:14:07.999999'",
    "TIMESTAMP NULL": "0",
    "YEAR": "0",
    "CHAR(4)": "' a'",
    "VARCHAR(4)": "'a  '",
    "VARCHAR(4) CHARSET latin1": "x'e981'",
    "VARCHAR(4) CHARSET gbk": "'张'",
    "VARCHAR(4) CHARSET utf16": "'🔥'",
    "VARCHAR(4) CHARSET ascii": "x'e9'",
    "VARCHAR(4) CHARSET cp932": "x'ed40'",
    "BINARY(4)": "x'ff'",
    "VARBINARY(4)": "''",
    "ENUM('2', '1', '')": "'1'",
    "ENUM('a')": "'not a member'",
    "SET('2', '1', 'b')": "'1,b'",
    "JSON": """'{"b": [1e100, 18446744073709551615, null], "🔥": "\\\\\\\\"}'""",
}
POSTGRES = {
    **dict.fromkeys(["int2", "int4", "int8", "oid", "xid", "cid", "xid8"], "12"),
    **dict.fromkeys(["text", "varchar", "name", "bpchar", "char(9)", "refcursor"], r"🔥\'' "),
    "bool": "t",
    '"char"': "x",
    "numeric": "1.50",
    "float4": "1234567.9",
    "float8": "-0",
    "float8[]": "[0:2]={NaN,-Infinity,NULL}",
    "text[]": '{{"NULL",NULL},{"a,b",""}}',
    "money": "-1234.56",
    "bytea": r"\x00ff27",
    "date": "0044-03-15 BC",
    "time": "24:00",
    "timetz": "01:02:03.000004+05:45",
    "timestamp": "infinity",
    "timestamptz": "1800-01-01 00:00+00",
    "interval": "-1 year 2 mons -3 days 04:05:06.7",
    "uuid": "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11",
    "json": '{"b":1,  "b":2}',
    "jsonb": '{"a": 1.10}',
    "jsonpath": "$.a[*] ? (@ > 1)",
    "xml": "<a>b</a>c",
    "inet": "10.0.0.1",
    "cidr": "10.0.0.0/8",
    "macaddr": "08:00:2b:01:02:03",
    "macaddr8": "08:00:2b:01:02:03:04:05",
    "bit(3)": "010",
    "varbit": "0010",
    "tsvector": "a:1A b:2",
    "tsquery": "a <-> !b",
    "point": "(0.1,1e-300)",
    "line": "{1,-1,0}",
    "lseg": "[(0,0),(1,1)]",
    "box": "(1,1),(0,0)",
    "path": "[(0,0),(1,1)]",
    "polygon": "((0,0),(1,1),(1,0))",
    "circle": "<(0,0),1.5>",
    "tid": "(0,1)",
    "pg_lsn": "16/B374D848",
    **dict.fromkeys(["pg_snapshot", "txid_snapshot"], "10:20:10,14"),
    **dict.fromkeys(["int4range", "int8range", "numrange"], "(1,5]"),
    **dict.fromkeys(["daterange", "tsrange", "tstzrange"], "[2020-01-01,)"),
    "regclass": "pg_class",
    "regtype": "int4",
    "regconfig": "english",
    "mood": "🔥",
    "pair": "(,)",
    "positive": "1",
    "hstore": "a=>NULL",
    "citext": "Ann",
}
SQLITE = {
    "": "1.0",
    "INTEGER": "'text'",
    "BIGINT": "-9223372036854775808",
    "REAL": "0.1 + 0.2",
    "DOUBLE": "-9e999",
    "NUMERIC": "x''",
    "TEXT": "'a' || char(0) || '🔥'''",
    "BLOB": "'1'",
    "POINT": "x'00ff'",
}


def types_of(database):
    if database.engine == "postgres":
        database.run(
            "CREATE TYPE mood AS ENUM ('🔥'); CREATE TYPE pair AS (a int, b text); "
            "CREATE DOMAIN positive AS int CHECK (VALUE > 0); CREATE EXTENSION hstore; CREATE EXTENSION citext"
        )
        ranges = database.run("SELECT typname::text FROM pg_type WHERE typtype = 'm'")
        return {kind: f"'{text}'" for kind, text in {**POSTGRES, **{name: "{}" for (name,) in ranges}}.items()}
    if database.engine == "mariadb":
        own = {"INET4": "'10.0.0.1'", "INET6": "'::ffff:1.2.3.4'", "UUID": "'a0eebc99-9c0b-1ef8-bb6d-6bb9bd380a11'"}
        return {**MYSQL, **own}
    if database.engine == "mysql":
        vector = {"VECTOR(2)": "STRING_TO_VECTOR('[0.1, 2]')"} if database.value("SELECT VERSION()") >= "9" else {}
        return {**MYSQL, **vector, "POINT SRID 4326": "ST_GeomFromText('POINT(52.5 13.4)', 4326)"}
    return SQLITE


def stored_bytes(database, count):
    """Text can hide a difference, such as trailing spaces or two spellings of one character."""
    if database.engine == "postgres":
        return database.run("SELECT t::text FROM t ORDER BY id")
    if database.is_mysql:
        return database.run(f"SELECT {', '.join(f'HEX(c{at})' for at in range(count))} FROM t ORDER BY id")
    return dump(database)


@pytest.mark.parametrize("sql", ["DELETE FROM t", "UPDATE t SET {nulls}", "UPDATE t SET n = 1; UPDATE t SET n = n + 1"])
def test_every_type_survives(empty, sql):
    types = types_of(empty)
    run_sql(
        empty.url,
        *["SET sql_mode = ''"] * empty.is_mysql,
        f"CREATE TABLE t (id INT PRIMARY KEY, n INT, {', '.join(f'c{at} {kind}' for at, kind in enumerate(types))})",
        f"INSERT INTO t VALUES (1, 0, {', '.join(types.values())})",
    )
    before = stored_bytes(empty, len(types))

    preview = empty.preview(sql.format(nulls=", ".join(f"c{at} = NULL" for at in range(len(types)))))
    assert preview.exact, preview.inexact
    empty.undo(empty.apply(preview))

    assert stored_bytes(empty, len(types)) == before
