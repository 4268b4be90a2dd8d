"""Refusing the changes that would copy a masked value, probe it, or take its mask off."""

import re
from collections.abc import Sequence

from sqlglot import exp

from foureyes_tools.sql.catalog import Relation
from foureyes_tools.sql.dialects import DIALECTS
from foureyes_tools.sql.lexer import Token, loosely, shape_of, tokens_of
from foureyes_tools.sql.masking.origins import Origins
from foureyes_tools.sql.masking.tracer import Misuse
from foureyes_tools.sql.refusal import Refused
from foureyes_tools.sql.sessions import read_session
from foureyes_tools.sql.statements import Statement
from foureyes_tools.sql.target import Target

_CODE = r"(CREATE|ALTER) ((?!TABLE |VIEW |INDEX |SEQUENCE ).)*?\b(TRIGGER|FUNCTION|PROCEDURE|EVENT|POLICY)\b"
_MOVES_ROWS = r"^RENAME\b|\bRENAME (?!COLUMN|INDEX|KEY|CONSTRAINT)(?!\S+ TO )|\b(EXCHANGE|DETACH|INHERIT|CONVERT (PARTITION|TABLE)|SET SCHEMA)\b"
_NAMES = r"\( [^\s(),]+( \( \d+ \))?( ASC| DESC)?( , [^\s(),]+( \( \d+ \))?( ASC| DESC)?)* \)"
# Where a definition names a column without computing anything from it.
_HARMLESS = rf"\b(INDEX|KEY|UNIQUE)( [^\s(),]+)*? {_NAMES}|\bDROP( COLUMN)?( IF EXISTS)? \S+|\b(AFTER|REFERENCES) \S+|\S+ (SET|DROP) (NOT NULL|DEFAULT)"


def check_write(target: Target, statement: Statement) -> None:
    """For any statement that is not a read. It connects only if the target has masked columns."""
    if not target.masked:
        return
    with read_session(target, writer=True) as session:
        origins, tree = Origins(target, session), statement.tree
        if isinstance(tree, exp.Query | exp.DML):
            origin = origins.trace(statement, tree).origin
            if origin and tree.find(exp.Into):
                raise Misuse(origin, "copied")
        elif isinstance(tree, exp.Create) and isinstance(tree.expression, exp.Query) and tree.kind in ("TABLE", "VIEW"):
            # A view keeps its mask, because reads are traced through it.
            origin = origins.trace(statement, tree.expression).origin
            if origin and tree.kind == "TABLE":
                raise Misuse(origin, "copied")
        elif statement.category == "schema":
            _check_definition(origins, statement, tokens_of(statement.text, DIALECTS[target.dialect].grammar))
        else:
            origins.check_calls(statement.calls)
            if re.search(r"\bselect\b(?<!^grant select)", statement.text, re.IGNORECASE) and "(" in statement.text:
                _check_query_within(origins, statement, tokens_of(statement.text, DIALECTS[target.dialect].grammar))


def _check_query_within(origins: Origins, statement: Statement, tokens: Sequence[Token]) -> None:
    has_query = re.search(r"\bSELECT\b|(\bAS|\() (TABLE|WITH)\b", shape_of(tokens))
    if has_query and origins.could_read(statement.text, set()) and tokens[0].word not in ("GRANT", "REVOKE"):
        raise Refused("This database has masked columns, and the query within that statement cannot be traced.")


def _check_definition(origins: Origins, statement: Statement, tokens: Sequence[Token]) -> None:
    shape = shape_of(tokens)
    if re.match(r"DROP|TRUNCATE|COMMENT", shape):
        return
    if re.match(_CODE, shape):
        if origins.could_read(statement.text, set()):
            raise Refused(
                "This database has masked columns, and that code could copy them: it names such a table or a view, "
                "or builds SQL. Use the database's own client."
            )
        return
    origins.check_calls(statement.calls)
    _check_query_within(origins, statement, tokens)
    named = {loosely(token.name or token.text.strip("'")) for token in tokens}
    for table in origins.masked_tables:
        if loosely(table.name) in named:
            _check_table(table, tokens, creates=bool(re.match(r"CREATE (\S+ )*?TABLE\b", shape)))


def _check_table(table: Relation, tokens: Sequence[Token], *, creates: bool) -> None:
    masked = {loosely(column.name): f"{table.label}.{column.name}" for column in table.columns if column.masked}
    if re.search(_MOVES_ROWS, shape_of(tokens)) or (creates and re.search(r"\b(UNION|USING)\b", shape_of(tokens))):
        raise Refused(f"{table.label} has masked columns, which would lose their mask under another name.")
    # Names stand in the text as numbers, so that no quoting can upset the patterns.
    names = {f"§{at}": loosely(token.name or token.text.strip("'")) for at, token in enumerate(tokens)}
    watched = {loosely(table.name), *masked}
    marked = " ".join(mark if names[mark] in watched else token.word for mark, token in zip(names, tokens, strict=True))
    rest = re.sub(_HARMLESS, "", marked)
    expressions = re.search(r"\b(CHECK|AS|USING|WHERE)\b.*" if creates else r"(\(|\b(USING|WHERE)\b).*", rest)
    # A new table may have a column of the same name. Elsewhere any mention counts.
    for mark in re.findall(
        r"§\d+", "".join(re.findall(r"REFERENCES \S+(?: \. \S+)? \([^)]*", marked)) if creates else rest
    ):
        if names[mark] in masked:
            raise Refused(
                f"{masked[names[mark]]} is masked. It can be indexed or dropped here, but not redefined or used."
            )
    if expressions and not creates and re.search(r"§\d+", expressions[0]):
        raise Misuse(next(iter(masked.values())), "read as part of a whole row")
