"""Writing values into SQL, so that the card shows exactly what runs."""

from collections.abc import Iterator, Mapping
from datetime import date, datetime, time
from decimal import Decimal

from foureyes_tools.errors import ToolError
from foureyes_tools.sql.dialects import DIALECTS
from foureyes_tools.sql.lexer import scan
from foureyes_tools.sql.target import Target


def bind(target: Target, sql: str, values: Mapping[str, object]) -> str:
    """`sql` with a literal in the place of each `:name`."""
    pieces, done = [], 0
    for name, start, end in _placeholders(target, sql):
        if name not in values:
            raise ToolError(f"There is no value for :{name}. Nothing ran.")
        pieces += [sql[done:start], literal(target, values[name])]
        done = end
    return "".join(pieces) + sql[done:]


def placeholders(target: Target, sql: str) -> set[str]:
    return {name for name, _, _ in _placeholders(target, sql)}


def literal(target: Target, value: object) -> str:
    dialect = DIALECTS[target.dialect]
    match value:
        case None:
            return "NULL"
        case bool():
            return "TRUE" if value else "FALSE"
        case int() | float() | Decimal():
            if not Decimal(value).is_finite():
                raise ToolError(f"{value} is not a number that SQL can hold. Nothing ran.")
            # Without the brackets, `1 -:n` would start a comment.
            return f"({value})" if str(value).startswith("-") else str(value)
        case datetime():
            return dialect.text_literal(value.isoformat(" "))
        case date() | time():
            return dialect.text_literal(value.isoformat())
        case bytes():
            return dialect.bytes_literal(value)
        case str():
            return dialect.text_literal(value)
    raise TypeError(f"no SQL literal for {type(value).__name__}")


def _placeholders(target: Target, sql: str) -> Iterator[tuple[str, int, int]]:
    pieces = list(scan(f" {sql}", DIALECTS[target.dialect].grammar))
    for before, colon, name in zip(pieces, pieces[1:], pieces[2:], strict=False):
        # A colon that follows a name or a number is an array slice or a label.
        if colon.text == ":" and name.kind == "word" and before.kind in ("space", "symbol", "comment"):
            yield name.text, colon.start - 1, name.end - 1
