"""Refusing the changes that would copy a masked value, probe it, or take its mask off."""

import re
from collections.abc import Sequence

from sqlglot import exp

from foureyes_tools.sql.catalog import Catalog, Relation
from foureyes_tools.sql.lexer import Token, loosely, mentions, shape_of, tokens_of
from foureyes_tools.sql.masking.code import check_code
from foureyes_tools.sql.masking.origins import Origins
from foureyes_tools.sql.masking.refusals import Misuse
from foureyes_tools.sql.refusal import Refused
from foureyes_tools.sql.sessions import read_session
from foureyes_tools.sql.statements import Statement
from foureyes_tools.sql.target import Target

_DEFINES_CODE = r"(CREATE|ALTER) ((?!TABLE |VIEW |INDEX |SEQUENCE ).)*?\b(TRIGGER|FUNCTION|PROCEDURE|EVENT|POLICY)\b"
_HAS_QUERY = r"\bSELECT\b|(\bAS|\() (TABLE|WITH)\b|^CREATE .*TABLE .* TABLE\b"
_MOVES_ROWS = (
    r"^RENAME\b|\bRENAME (?!COLUMN|INDEX|KEY|CONSTRAINT)(?!\S+ TO )|\bUNION (= )?\(|^CREATE VIRTUAL\b"
    r"|\b(EXCHANGE|DETACH|INHERIT|CONVERT (PARTITION|TABLE)|SET SCHEMA)\b"
)
_KEY_PART = r"[^\s(),]+( \( \d+ \))?( ASC| DESC)?"
# Where a definition names a column or a table without computing anything from it.
_HARMLESS = (
    r"\b(ADD|CREATE) (CONSTRAINT \S+ )?(PRIMARY |FOREIGN )?(INDEX|KEY|UNIQUE)( (?!AS |CHECK |DEFAULT )[^\s(),]+)*"
    rf" \( {_KEY_PART}( , {_KEY_PART})* \)"
    r"|\bDROP( COLUMN| INDEX| KEY)?( IF EXISTS)? \S+|\b(AFTER|REFERENCES) \S+( \. \S+)?"
    r"|\S+ (SET|DROP) (NOT NULL|DEFAULT)"
)


def masked_in_previews(target: Target) -> frozenset[tuple[str, str]]:
    """Each table and column, in lower case, that a read would mask. It connects only if any column is masked."""
    if not target.masked:
        return frozenset()
    with read_session(target, writer=True) as session:
        relations = Catalog(target, session).relations
    return frozenset(
        (table.name.casefold(), each.name.casefold()) for table in relations for each in table.columns if each.masked
    )


def check_script(target: Target, statements: Sequence[Statement]) -> None:
    """It connects only if the target has masked columns."""
    if not target.masked:
        return
    with read_session(target, writer=True) as session:
        origins = Origins(target, session)
        new: list[str] = []
        for statement in statements:
            for name in (
                name for name in new for text in (statement.text, *(statement.code or ())) if mentions(text, name)
            ):
                raise Refused(
                    f"This database has masked columns, which cannot be traced through {name} before it is there. "
                    "Ask for that statement first, and for the rest afterwards."
                )
            _check(origins, statement)
            if statement.category == "schema" and _gives_masked_values_a_name(origins, statement):
                new += [name for name in statement.tables if not origins.is_near(name)]


def _gives_masked_values_a_name(origins: Origins, statement: Statement) -> bool:
    shape = shape_of(tokens_of(statement.text, origins.dialect.grammar))
    near = statement.of_server or origins.is_near(statement.text)
    return near and not shape.startswith("DROP") and bool(re.search(r"\b(VIEW|INHERITS|PARTITION)\b", shape))


def _check(origins: Origins, statement: Statement) -> None:
    tree = statement.tree
    if statement.opaque:
        check_code(origins, statement)
    if statement.is_call or (not statement.is_change and not statement.assigns):
        return  # A checking query's columns are masked as its rows arrive.
    query: exp.Expr | None
    if isinstance(tree, exp.Query | exp.DML):
        query, copies = tree, tree.find(exp.Into) is not None or (bool(statement.assigns) and not tree.find(exp.DML))
    elif isinstance(tree, exp.Create) and isinstance(tree.expression, exp.Query) and tree.kind in ("TABLE", "VIEW"):
        # A view keeps the mask, because reads are traced through it.
        query, copies = tree.expression, tree.kind == "TABLE"
    elif statement.category in ("schema", "admin") and not statement.is_query:
        _check_command(origins, statement, tokens_of(statement.text, origins.dialect.grammar))
        return
    else:
        query, copies = None, False
    if (origin := origins.trace(statement, query).origin) and copies:
        raise Misuse(origin, "copied")


def _check_command(origins: Origins, statement: Statement, tokens: Sequence[Token]) -> None:
    shape = shape_of(tokens)
    if re.match(r"(DROP|TRUNCATE|COMMENT|GRANT|REVOKE)\b", shape):
        return
    if (re.match(_DEFINES_CODE, shape) or re.search(_HAS_QUERY, shape)) and origins.could_read(statement.text, set()):
        raise Refused(
            "This database has masked columns, and the code in that statement could copy them: it names such a "
            "table or a view, or builds SQL. Use the database's own client."
        )
    origins.check_calls(statement.calls)
    # SQLite takes a string for a name where no string may stand.
    names = [loosely(token.name or token.text.strip("'")) for token in tokens]
    for table in origins.masked_tables if statement.category == "schema" else ():
        if loosely(table.name) in names:
            _check_definition(table, tokens, names)


def _check_definition(table: Relation, tokens: Sequence[Token], names: Sequence[str]) -> None:
    if re.search(_MOVES_ROWS, shape_of(tokens)):
        raise Refused(f"{table.label} has masked columns, which would lose their mask under another name.")
    if re.match(r"CREATE (OR REPLACE |UNLOGGED )?TABLE\b", shape_of(tokens)):
        return  # It has no query, so it starts empty.
    masked = [column.name for column in table.columns if column.masked]
    marks = {loosely(table.name): "<table>"} | {loosely(name): f"<{at}>" for at, name in enumerate(masked)}
    marked = " ".join(marks.get(name, token.word) for name, token in zip(names, tokens, strict=True))
    rest = re.sub(_HARMLESS, "", marked)
    if used := re.search(r"<(\d+)>", rest):
        name = masked[int(used[1])]
        raise Refused(
            f"{table.label}.{name} is masked. It can be indexed or dropped, but not redefined or computed from."
        )
    if re.search(r"(\(|\b(USING|WHERE)\b).*<table>", rest):
        raise Misuse(f"{table.label}.{masked[0]}", "read as part of a whole row")
