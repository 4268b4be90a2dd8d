"""Each column type of MySQL and MariaDB as text that loses nothing, and back."""

import struct

from foureyes_tools.preview import Cell
from foureyes_tools.sql.dialects import DIALECTS
from foureyes_tools.sql.dialects.changing import show_bytes, show_text
from foureyes_tools.sql.tables import Column

_BLOBS = {"tinyblob", "blob", "mediumblob", "longblob"}
_SHAPES = {
    *("geometry", "point", "linestring", "polygon", "multipoint", "multilinestring", "multipolygon"),
    *("geometrycollection", "geomcollection"),
}
BINARY = {"binary", "varbinary", "vector", *_BLOBS, *_SHAPES}
LARGE = {"varchar", "tinytext", "text", "mediumtext", "longtext", "json", *BINARY} - {"binary"}
_EXACT_NUMBERS = {"bit", "tinyint", "smallint", "mediumint", "int", "bigint", "decimal"}
TEXTS = {"char", "varchar", "tinytext", "text", "mediumtext", "longtext"}
LOSSLESS_CHARSETS = {"utf8", "utf8mb3", "utf8mb4", "utf16", "utf16le", "utf32", "latin1"}


def read(column: Column, reference: str) -> str:
    if column.charset:
        # Where the text would not give the same bytes again, they follow it after a NUL.
        text = f"CAST({reference} AS CHAR)"
        same = f"HEX(CONVERT({text} USING {column.charset})) = HEX({reference})"
        same += f" AND NOT INSTR(CAST({text} AS BINARY), X'00')"
        return f"IF({same}, {text}, CONCAT({text}, CHAR(0 USING utf8mb4), HEX({reference})))"
    if column.type == "bit":
        return f"CAST({reference} + 0 AS CHAR)"
    if column.type in BINARY:
        return f"HEX({reference})"
    if column.type == "timestamp":
        return f"CONCAT({reference}, '|', IFNULL(UNIX_TIMESTAMP({reference}), 0))"
    if column.type == "float":  # Its own text has six digits.
        return f"CONCAT({reference}, '|', CAST({reference} AS DOUBLE))"
    # A decimal in JSON prints as 1.10, and as 1.1 once it has been written back as text.
    return f"CAST({as_written_back(reference) if column.type == 'json' else reference} AS CHAR)"


def literal(column: Column, value: str) -> str:
    text = DIALECTS["mysql"].text_literal
    if column.charset and "\0" in value:
        stored = value.rpartition("\0")[2]
        return f"_{column.charset} X'{stored}'"
    if column.type == "timestamp":
        shown, _, seconds = value.rpartition("|")
        return f"FROM_UNIXTIME({seconds})" if float(seconds) else text(shown)
    if column.type in ("float", "double"):
        exact = value.rpartition("|")[2]
        return exact if "e" in exact else f"{exact}e0"
    if column.type in _EXACT_NUMBERS:
        return value
    return f"X'{value}'" if column.type in BINARY else text(value)


def show(column: Column, value: str) -> Cell:
    if column.charset:
        return show_text(value.rsplit("\0", 1)[0])
    if column.type == "float":
        short, _, exact = value.partition("|")
        return short if _same_float(short, exact) else exact
    if column.type == "timestamp":
        return value.partition("|")[0]
    return show_bytes(value) if column.type in BINARY else show_text(value)


def as_written_back(json: str) -> str:
    return f"CAST(CAST({json} AS CHAR) AS JSON)"


def _same_float(one: str, other: str) -> bool:
    try:
        return struct.pack("f", float(one)) == struct.pack("f", float(other))
    except OverflowError:
        return False
