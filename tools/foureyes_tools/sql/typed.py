"""SQL as people type and paste it."""

import re

from foureyes_tools.sql.dialects import DIALECTS
from foureyes_tools.sql.target import DialectName

_FENCED = re.compile(r"```(?:(?:sql|mysql|mariadb|pgsql|postgres(?:ql)?|sqlite)\s)?(.*?)```[\s;]*", re.DOTALL | re.I)
_INLINE = re.compile(r"`(.*)`[\s;]*", re.DOTALL)
# Only a pair that can be read in one way. ‘O’Neil’ is left for the message that names curly quotes.
_CURLY = re.compile(r"(?:‘[^‘’'\\]*’|’[^‘’'\\]*’|[“”][^“”\"\\]*[“”])(?![\w‘’“”])")
_DELIMITER = re.compile(r"^[ \t]*DELIMITER[ \t]+([^\w\s'\"`]+)[ \t\r]*$", re.MULTILINE | re.I)
_INVISIBLE = "\u200b\u200c\u200d\u2060\ufeff"


def clean(sql: str, dialect: DialectName) -> str:
    """Without the wrapping, odd spaces and last semicolon. What is inside straight quotes stays as it was typed."""
    sql = sql.strip().strip(_INVISIBLE).strip()
    if wrapped := _FENCED.fullmatch(sql) or _INLINE.fullmatch(sql):
        sql = wrapped[1]
    sql = _without_delimiters(sql) if dialect == "mysql" else sql
    pieces, at = [], 0
    while piece := DIALECTS[dialect].grammar.match(sql, at):
        text = piece[0]
        if piece.lastgroup == "stray":
            if pair := _CURLY.match(sql, at):
                mark = '"' if text in "“”" else "'"
                piece, text = pair, f"{mark}{pair[0][1:-1]}{mark}"
            elif text.isspace() or text in _INVISIBLE:
                text = " " if text.isspace() else ""
        pieces.append(text)
        at = piece.end()
    while pieces and (not pieces[-1].strip() or pieces[-1] in (";", "；")):
        pieces.pop()
    return "".join(pieces).strip()


def _without_delimiters(sql: str) -> str:
    """DELIMITER lines are for the mysql client, which cannot tell where a routine's body ends."""
    if not _DELIMITER.search(sql):
        return sql
    pieces, at, delimiter = [], 0, ";"
    while piece := DIALECTS["mysql"].grammar.match(sql, at):
        if line := _DELIMITER.match(sql, at):
            delimiter, at = line[1], line.end()
        elif sql.startswith(delimiter, at):
            pieces.append(";")
            at += len(delimiter)
        else:
            # A word can end in $$.
            pieces.append(piece[0].partition(delimiter)[0] if piece.lastgroup == "word" else piece[0])
            at += len(pieces[-1])
    return "".join(pieces)
