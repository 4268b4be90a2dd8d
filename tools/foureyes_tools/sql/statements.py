"""Splitting SQL into statements and telling what each one does. What is not known is refused."""

import logging
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import sqlglot
from sqlglot import exp
from sqlglot.errors import ParseError, SqlglotError

from foureyes_tools.preview import Kind
from foureyes_tools.sql import lexer, names
from foureyes_tools.sql.dialects import DIALECTS
from foureyes_tools.sql.dialects.base import Category, Dialect
from foureyes_tools.sql.lexer import Token, shape_of
from foureyes_tools.sql.refusal import Refused
from foureyes_tools.sql.target import Target

__all__ = ["Refused", "Statement", "parse"]

LONGEST = 100_000

# sqlglot logs the text of each statement that it cannot parse, and people type values into that text.
logging.getLogger("sqlglot").setLevel(logging.CRITICAL)

_ROWS = r"(?:\(|SELECT|WITH|VALUES|TABLE|INSERT|REPLACE|UPDATE|DELETE|MERGE)(?: |$)"
_REFUSALS = {
    r"^(BEGIN|START TRANSACTION|COMMIT|END|ROLLBACK|SAVEPOINT|RELEASE|XA)\b": (
        "Leave out transaction commands: the row changes of one request already run as one transaction."
    ),
    r"^(CALL|DO|EXECUTE|PREPARE)\b": "What it would do cannot be told from its text. Send the statements themselves.",
    r"^(USE|RESET|(UN)?LOCK|SET(?! (GLOBAL|PERSIST|PERSIST_ONLY|@ @ GLOBAL|DEFAULT ROLE|PASSWORD)\b))\b": (
        "It changes or locks the session, and each statement has a connection of its own."
    ),
    r"^SET PASSWORD\b|^(CREATE|ALTER|GRANT|CHANGE|START|SET)\b.*"
    r"(\bIDENTIFIED (BY|WITH|VIA)\b|(\b(USER|ROLE|SERVER|MASTER|SOURCE|REPLICA|SLAVE|GLOBAL)\b.*PASSWORD (= )?['(]))": (
        "It carries a password, which would stay in Slack and in the audit log. Use the database's own client, "
        "and change that password if it is real."
    ),
}
_DROPS_DATA = (
    r"^(TRUNCATE|DROP|CREATE OR REPLACE TABLE|ALTER (ONLINE )?IGNORE)\b"
    r"|^ALTER .*\b((TRUNCATE|DISCARD|EXCHANGE|DETACH) (PARTITION|TABLESPACE)"
    r"|DROP (?!(INDEX|KEY|PRIMARY|FOREIGN|CONSTRAINT|CHECK|DEFAULT|NOT|IDENTITY|EXPRESSION)\b))"
)
_SEQUENCE_FUNCTIONS = {"nextval", "setval"}


@dataclass(frozen=True)
class Statement:
    text: str
    """As it was written, from its first token to its last. This is what runs."""
    category: Category
    tree: exp.Expr | None
    """None where sqlglot cannot parse it. REPLACE is an Insert whose `alternative` is "REPLACE"."""
    tables: tuple[str, ...]
    kinds: tuple[Kind, ...]
    calls: frozenset[str] = frozenset()
    """Every name that the server could take for a function, in lower case."""
    explains: bool = False
    """It asks for a plan, and `tree` is the statement being explained."""
    of_server: bool = False
    """It reads the server's own tables or state."""
    opaque: bool = False
    """A change that runs code (CALL, DO, a function that writes), which may change any table in any way."""
    code: tuple[str, ...] | None = ()
    """The bodies of the routines that an opaque change can run. None if one is hidden or builds SQL."""
    warnings: tuple[str, ...] = ()
    """Sentences for the card."""

    @property
    def explains_write(self) -> bool:
        return self.explains and self.tree is not None and self.tree.find(exp.DML) is not None


def parse(target: Target, sql: str) -> list[Statement]:
    """One read, or one or more changes. Only the text is looked at; nothing connects."""
    if len(sql) > LONGEST:
        raise Refused(f"The SQL has {len(sql):,} characters, and the limit is {LONGEST:,}. Send it in parts.")
    if "\0" in sql:
        raise Refused("The SQL holds a NUL character. Take it out.")
    dialect = DIALECTS[target.dialect]
    dialect.check_text(list(lexer.scan(sql, dialect.grammar)))
    parts = _unwrapped(list(_split(lexer.tokens_of(sql, dialect.grammar), dialect)))
    if not parts:
        raise Refused("There is no statement in that.")
    statements = [_statement(target, sql[part[0].start : part[-1].end], part) for part in parts]
    if len(statements) > 1 and any(each.category == "read" for each in statements):
        raise Refused(f"That is {len(statements)} statements, and a read must come alone. Send them one at a time.")
    return statements


def _split(tokens: Sequence[Token], dialect: Dialect) -> Iterator[Sequence[Token]]:
    start = 0
    ends = [at for at, token in enumerate(tokens) if token.text == ";"]
    for end in [*ends, len(tokens)]:
        if re.match(dialect.compound, shape_of(tokens[start:end])):
            # The rest is its body. Both drivers that get here refuse a second statement after it.
            yield tokens[start : -1 if tokens[-1].text == ";" else None]
            return
        if end > start:
            yield tokens[start:end]
        start = end + 1


def _unwrapped(parts: list[Sequence[Token]]) -> list[Sequence[Token]]:
    """Row changes without the BEGIN and COMMIT around them, which say what happens anyway."""
    shapes = "; ".join(shape_of(part[:2]) for part in parts)
    wrapped = r"(BEGIN|(BEGIN|START) TRANSACTION); ((INSERT|UPDATE|DELETE|REPLACE|WITH) \S+; )+COMMIT"
    return parts[1:-1] if re.fullmatch(wrapped, shapes) and len(parts[0]) <= 2 else parts


def _statement(target: Target, text: str, tokens: Sequence[Token]) -> Statement:
    dialect, shape = DIALECTS[target.dialect], shape_of(tokens)
    for pattern, reason in (*_REFUSALS.items(), *dialect.refusals.items()):
        if re.search(pattern, shape):
            raise Refused(reason)
    calls = names.calls_in(tokens)
    for pattern, effect in dialect.refused_functions.items():
        if found := [name for name in calls if re.fullmatch(pattern, name)]:
            raise Refused(f"{found[0]}() {effect}.")
    prefix = re.match(rf"(?:{dialect.explain})?(?={_ROWS})", shape)
    if prefix:
        statement, tables = _of_rows(target, text, tokens, prefix[0].split(), calls)
    else:
        statement, tables = _of_command(target, text, tokens, calls)
    names.check_own_tables(tokens, tables, in_strings=not prefix)
    parsed = bool(prefix) or (isinstance(statement.tree, exp.Create) and statement.tree.kind == "VIEW")
    names.check_reach(target, tokens, tables, parsed=parsed)
    of_server = any(table.is_system(dialect) for table in tables) or (not prefix and statement.category == "read")
    return replace(statement, tables=tuple(dict.fromkeys(t.label(dialect) for t in tables)), of_server=of_server)


def _of_rows(
    target: Target, text: str, tokens: Sequence[Token], explain: Sequence[str], calls: frozenset[str]
) -> tuple[Statement, list[names.TableName]]:
    """A query or a row change, or the plan of one."""
    dialect = DIALECTS[target.dialect]
    tree = _tree(target, tokens[len(explain) :], tokens[0].start)
    if not isinstance(tree, exp.Query | exp.Values | exp.DML) or tree.find(exp.Command):
        raise Refused("foureyes could not make sense of that statement. Check its syntax.")
    tables = names.tables_in_tree(tree, dialect)
    kinds = tuple(dict.fromkeys(kind for write in tree.find_all(exp.DML) for kind in kinds_of(write)))
    category = _category_of(target, tree, calls, writes=bool(kinds))
    if explain:
        runs = {"ANALYZE", "ANALYSE"}.intersection(explain) or "`…`" in explain
        if category != "read" and (runs or category != "write"):
            raise Refused("That would really run the statement. Use plain EXPLAIN, or ask for the change itself.")
        return Statement(text, "read", tree, (), ("read",), calls, explains=True), tables
    if category == "write":
        _check_written(tree, dialect)
        return Statement(text, category, tree, (), kinds, calls), tables
    return Statement(text, category, tree, (), (category, *kinds), calls), tables


def _category_of(target: Target, tree: exp.Expr, calls: frozenset[str], *, writes: bool) -> Category:
    if any(re.fullmatch(DIALECTS[target.dialect].admin_functions, name) for name in calls):
        return "admin"
    if tree.find(exp.Into):
        if target.dialect != "postgres":
            raise Refused("SELECT … INTO is not supported here. Use CREATE TABLE … AS SELECT.")
        return "schema"
    if writes:
        return "write"
    if tree.find(exp.Lock):
        raise Refused("It locks rows. Leave out FOR UPDATE or FOR SHARE.")
    if calls & _SEQUENCE_FUNCTIONS:
        raise Refused("It advances a sequence.")
    return "read"


def _check_written(tree: exp.Expr, dialect: Dialect) -> None:
    for write in tree.find_all(exp.Insert, exp.Update, exp.Delete, exp.Merge):
        table = write.this.find(exp.Table) if isinstance(write.this, exp.Expr) else None
        name = names.table_name(table, dialect) if table else None
        if name and name.is_system(dialect) and name.name.casefold() != "sqlite_sequence":
            raise Refused(f"{name.label(dialect)} is one of the server's own tables, which foureyes only reads.")


def kinds_of(write: exp.Expr) -> Iterator[Kind]:
    if isinstance(write, exp.Insert):
        yield "insert"
    conflict = write.args.get("conflict")
    if isinstance(write, exp.Update) or (conflict and conflict.expressions):
        yield "update"
    merged = [when.args["then"].name.upper() for when in write.find_all(exp.When)]
    if isinstance(write, exp.Delete) or str(write.args.get("alternative")).upper() == "REPLACE" or "DELETE" in merged:
        yield "delete"


def _of_command(
    target: Target, text: str, tokens: Sequence[Token], calls: frozenset[str]
) -> tuple[Statement, list[names.TableName]]:
    dialect, shape = DIALECTS[target.dialect], shape_of(tokens)
    category = next((each for start, each in dialect.commands.items() if re.match(f"(?:{start})(?: |$)", shape)), None)
    if category is None or category == "write":
        start = " ".join(token.word for token in tokens[:2])
        raise Refused(f"foureyes does not run statements that start with {start} on {dialect.title}.")
    tables = names.tables_in_tokens(tokens, dialect)
    tree = _definition(target, tokens) if category == "schema" else None
    if query := tree and tree.find(exp.Query):
        tables = [*tables[:1], *names.tables_in_tree(query.root(), dialect)]
    kinds: tuple[Kind, ...] = (
        (category, "delete") if category == "schema" and re.search(_DROPS_DATA, shape) else (category,)
    )
    return Statement(text, category, tree, (), kinds, calls), tables


def _definition(target: Target, tokens: Sequence[Token]) -> exp.Expr | None:
    if any(token.text == ";" for token in tokens):
        return None
    try:
        tree = _tree(target, tokens, tokens[0].start)
    except Refused:
        return None  # sqlglot knows only part of each server's DDL, and the card shows the whole text.
    return None if tree.find(exp.Command) else tree


def _tree(target: Target, tokens: Sequence[Token], start: int) -> exp.Expr:
    """Positions in the tree are those in the statement's text."""
    first, *rest = tokens
    modifiers = DIALECTS[target.dialect].modifiers if first.word in ("INSERT", "REPLACE", "UPDATE", "DELETE") else ()
    while rest and rest[0].word in modifiers and (first.word, rest[0].word) != ("INSERT", "IGNORE"):
        del rest[0]
    if first.word == "DELETE":
        rest = _without_stars(rest)
    verb = replace(first, text="INSERT ") if first.word == "REPLACE" else first
    try:
        tree = sqlglot.parse_one(lexer.code_of([verb, *rest], start), read=target.dialect)
    except ParseError as error:
        near = error.errors[0].get("highlight") if error.errors else None
        raise Refused(f"foureyes could not parse the statement{f' near {near}' if near else ''}. Check it.") from None
    except (SqlglotError, RecursionError):
        raise Refused("foureyes could not parse the statement. Check it, or write it more simply.") from None
    if first.word == "REPLACE":
        tree.set("alternative", "REPLACE")
    return tree


def _without_stars(tokens: list[Token]) -> list[Token]:
    """MySQL's `DELETE o.* FROM`, which sqlglot cannot parse, means `DELETE o FROM`."""
    end = next((at for at, token in enumerate(tokens) if token.word == "FROM"), 0)
    stars = {at for at in range(1, end) if (tokens[at - 1].text, tokens[at].text) == (".", "*")}
    return [token for at, token in enumerate(tokens) if not stars & {at, at + 1}]
