"""Writing values into SQL, so that the card shows exactly what runs."""

import re
from collections.abc import Iterator, Mapping
from datetime import date, datetime, time
from decimal import Decimal

from foureyes_tools.errors import ToolError
from foureyes_tools.sql.dialects import DIALECTS
from foureyes_tools.sql.lexer import scan, shape_of, without_gaps
from foureyes_tools.sql.target import Target

_OPENS_BLOCK = r"\bDO( LANGUAGE \S+)?$"


def bind(target: Target, sql: str, values: Mapping[str, object]) -> str:
    """`sql` with a literal in the place of each `:name`."""
    pieces, done = [], 0
    for name, start, end, in_block in _placeholders(target, sql):
        if name not in values:
            raise ToolError(f"There is no value for :{name}. Nothing ran.")
        written = literal(target, values[name])
        pieces += [sql[done:start], _without_dollars(written) if in_block else written]
        done = end
    return "".join(pieces) + sql[done:]


def placeholders(target: Target, sql: str) -> set[str]:
    return {name for name, *_ in _placeholders(target, sql)}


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


def _placeholders(target: Target, sql: str) -> Iterator[tuple[str, int, int, bool]]:
    """Each name, where it stands, and whether that is inside a DO block."""
    pieces = list(scan(f" {sql} ", DIALECTS[target.dialect].grammar))
    code = without_gaps(pieces)
    blocks = {
        piece.start
        for at, piece in enumerate(code)
        if piece.kind == "string"
        and piece.text[0] == "$"
        and re.search(_OPENS_BLOCK, shape_of(code[max(at - 3, 0) : at]))
    }
    for before, colon, name in zip(pieces, pieces[1:], pieces[2:], strict=False):
        # A colon that follows a name or a number is an array slice or a label.
        if colon.text == ":" and name.kind == "word" and before.kind in ("space", "symbol", "comment"):
            yield name.text, colon.start - 1, name.end - 1, False
        elif colon.start in blocks:
            tag = colon.text.index("$", 1) + 1
            offset = colon.start - 1 + tag
            for inner, start, end, _ in _placeholders(target, colon.text[tag:-tag]):
                yield inner, offset + start, offset + end, True


def _without_dollars(written: str) -> str:
    """A value must not be able to end the block's own quotes."""
    if "$" not in written:
        return written
    return (written if written[0] == "E" else f"E{written}").replace("$", r"\x24")
