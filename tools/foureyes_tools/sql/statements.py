"""Splitting SQL into statements and telling what each one does. A kind of statement that is not known is refused."""

import logging
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from typing import Literal

import sqlglot
from sqlglot import exp

from foureyes_tools.preview import Kind
from foureyes_tools.sql import lexer, names, unparsed, variables
from foureyes_tools.sql.dialects import DIALECTS
from foureyes_tools.sql.dialects.base import Category, Dialect
from foureyes_tools.sql.dialects.scripting import Setting
from foureyes_tools.sql.lexer import Token, shape_of
from foureyes_tools.sql.refusal import Refused
from foureyes_tools.sql.tables import EVENTS
from foureyes_tools.sql.target import Target
from foureyes_tools.sql.transactions import unwrapped

__all__ = ["Refused", "Statement", "parse"]

LONGEST = 100_000

# sqlglot logs the text of each statement that it cannot parse, and people type values into that text.
logging.getLogger("sqlglot").setLevel(logging.CRITICAL)

_ROWS = r"(?:\(|SELECT|WITH|VALUES|TABLE|INSERT|REPLACE|UPDATE|DELETE|MERGE)(?: |$)"
_PASSWORD = (
    r"^SET PASSWORD\b|^(CREATE|ALTER|GRANT|CHANGE|START|SET)\b.*"
    r"(\bIDENTIFIED (BY|WITH|VIA)\b|(\b(USER|ROLE|SERVER|MASTER|SOURCE|REPLICA|SLAVE|GLOBAL)\b.*PASSWORD (= )?['(]))"
)
_REFUSALS = {
    r"(BEGIN|START TRANSACTION|COMMIT|END|ROLLBACK|SAVEPOINT|RELEASE|XA)\b": (
        "Leave out transaction commands other than a plain BEGIN and COMMIT: a request runs as one transaction."
    ),
    r"(EXECUTE|PREPARE)\b": "What it would do cannot be told from its text. Send the statements themselves.",
    r"(USE|RESET|(UN)?LOCK)\b": "It changes or locks the session, which foureyes sets up itself. Take it out.",
}
_DROPS_DATA = (
    r"^(TRUNCATE|DROP|CREATE OR REPLACE TABLE|ALTER (ONLINE )?IGNORE)\b"
    r"|^ALTER .*\b((TRUNCATE|DISCARD|EXCHANGE|DETACH) (PARTITION|TABLESPACE)"
    r"|DROP (?!(INDEX|KEY|PRIMARY|FOREIGN|CONSTRAINT|CHECK|DEFAULT|NOT|IDENTITY|EXPRESSION)\b))"
)
_OPENS = r"(?<!\. )\bBEGIN\b|(?<!END )\bCASE\b"
_CLOSES = r"(?<!\. )\bEND\b(?! (IF|LOOP|WHILE|REPEAT|FOR)\b| =)"
_COMMON_VERBS = ("SELECT", "INSERT", "UPDATE", "DELETE", "CREATE", "ALTER", "DROP", "TRUNCATE", "EXPLAIN", "VACUUM")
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
    unfamiliar: frozenset[str] = frozenset()
    """Those of `calls`, in a query or a row change, that are not known to be keywords or built-in functions."""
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
    settings: tuple[Setting, ...] = ()
    assigns: frozenset[str] = frozenset()
    """The @variables that it sets, in lower case."""
    uses: frozenset[str] = frozenset()
    masked_at: Callable[[Sequence[str]], set[int]] | None = None
    """In a script, which of the columns that it returns are masked."""
    around: "Surroundings | None" = None

    is_query: bool = False
    """It is written as a query, though a function that it calls may make it a change."""
    is_call: bool = False
    """CALL or DO."""

    @property
    def is_change(self) -> bool:
        return self.category not in ("read", "setting")

    @property
    def explains_write(self) -> bool:
        return self.explains and self.tree is not None and self.tree.find(exp.DML) is not None


@dataclass(frozen=True)
class Surroundings:
    """The settings, variables and checking queries of a script, as they concern one of its changes."""

    leading: tuple[Statement, ...]
    """What comes before the script's first change."""
    trailing: tuple[Statement, ...]
    """What comes after this change and before the next. It is sent at once, so that ROW_COUNT() holds."""
    needs: tuple[tuple[Statement, tuple[Statement, ...]], ...]
    """What must be set for its rows to be worked out, in order, each with the changes that come before it."""
    unforeseen: str | None
    """Why its rows cannot be worked out beforehand."""
    variables: frozenset[str]
    """All that the script sets."""


def parse(target: Target, sql: str) -> list[Statement]:
    """One read, or a script. Only the text is looked at; nothing connects."""
    if len(sql) > LONGEST:
        raise Refused(f"The SQL has {len(sql):,} characters, and the limit is {LONGEST:,}. Send it in parts.")
    if "\0" in sql:
        raise Refused("The SQL holds a NUL character. Take it out.")
    dialect = DIALECTS[target.dialect]
    dialect.check_text(list(lexer.scan(sql, dialect.grammar)))
    parts, warnings = unwrapped(list(_split(lexer.tokens_of(sql, dialect.grammar), dialect)))
    if not parts:
        raise Refused("There is no statement in that.")
    first, *rest = (statement_of(target, sql[p[0].start : p[-1].end], p, alone=len(parts) == 1) for p in parts)
    statements = [replace(first, warnings=(*warnings, *first.warnings)), *rest]
    if all(each.category == "setting" for each in statements):
        raise Refused("It sets a variable or a setting for the session, which ends with it. Send it with the change.")
    return statements


def parse_read(target: Target, sql: str) -> Statement:
    statements = parse(target, sql)
    if not only_reads(statements):
        raise Refused("That statement changes the database, so it needs a request: use change_database.")
    if len(statements) > 1:
        raise Refused(f"That is {len(statements)} statements, and a read must come alone. Send them one at a time.")
    return statements[0]


def only_reads(statements: Sequence[Statement]) -> bool:
    return not any(each.is_change for each in statements)


def check_shape(shape: str, dialect: Dialect) -> None:
    if re.search(_PASSWORD, shape):
        raise Refused(
            "It carries a password, which would stay in Slack and in the audit log. Use the database's own client, "
            "and change that password if it is real."
        )
    for pattern, reason in dialect.refusals.items():
        if re.search(pattern, shape):
            raise Refused(reason)


def check_writable(tables: Iterable[names.TableName], dialect: Dialect) -> None:
    for name in tables:
        if name.is_system(dialect) and name.name.casefold() != "sqlite_sequence":
            raise Refused(f"{name.label(dialect)} is one of the server's own tables, which foureyes only reads.")


def _split(tokens: Sequence[Token], dialect: Dialect) -> Iterator[Sequence[Token]]:
    """A body that is cut too late is stopped by the drivers, which refuse a second statement."""
    start = 0
    ends = [at for at, token in enumerate(tokens) if token.text == ";"]
    for end in [*ends, len(tokens)]:
        shape = shape_of(tokens[start:end])
        in_body = re.match(dialect.compound, shape) and len(re.findall(_OPENS, shape)) > len(re.findall(_CLOSES, shape))
        if in_body and end < len(tokens):
            continue
        if end > start:
            yield tokens[start:end]
        start = end + 1


def statement_of(target: Target, text: str, tokens: Sequence[Token], *, alone: bool) -> Statement:
    """A query that is not `alone` runs in a script's transaction, where it may lock rows and set variables."""
    dialect, shape = DIALECTS[target.dialect], shape_of(tokens)
    if (
        not re.search(_PASSWORD, shape)
        and (settings := dialect.scripting.settings_in(target, text, tokens)) is not None
    ):
        warnings = tuple(each.warning for each in settings if each.warning)
        return Statement(text, "setting", None, (), (), settings=tuple(settings), warnings=warnings)
    check_shape(shape, dialect)
    for pattern, reason in _REFUSALS.items():
        if re.match(pattern, shape):
            raise Refused(reason)
    calls = names.calls_in(tokens)
    names.check_calls(calls, dialect)
    use = variables.use_in(tokens) if dialect.scripting.has_variables else variables.VariableUse(tokens)
    prefix = re.match(rf"(?:{dialect.explain})?(?={_ROWS})", shape_of(use.tokens))
    if prefix:
        statement, tables = _of_rows(target, text, use.tokens, prefix[0].split(), calls, alone=alone)
    elif tokens[0].word in dialect.scripting.routine_verbs and len(tokens) > 1:
        tables = unparsed.tables_in(tokens, dialect)
        statement = Statement(text, "write", None, (), EVENTS, calls, opaque=True, is_call=True)
    else:
        statement, tables = _of_command(target, text, tokens, calls)
    names.check_own_tables(tokens, tables, in_strings=not prefix)
    parsed = bool(prefix) or (isinstance(statement.tree, exp.Create) and statement.tree.kind == "VIEW")
    names.check_reach(target, tokens, tables, parsed=parsed)
    of_server = any(table.is_system(dialect) for table in tables) or (not prefix and statement.category == "read")
    statement = replace(statement, tables=tuple(dict.fromkeys(t.label(dialect) for t in tables)), of_server=of_server)
    if not prefix and not statement.opaque:
        return statement
    if use.assigns and alone and statement.category == "read":
        raise Refused("It sets a variable, which ends with its connection. Send it with the change that uses it.")
    unfamiliar = frozenset() if statement.opaque else names.unfamiliar_calls(target, statement.tree, tokens, tables)
    category = "setting" if use.only_assigns and statement.category == "read" else statement.category
    return replace(
        statement,
        category=category,
        is_query=category == "read",
        unfamiliar=unfamiliar,
        assigns=use.assigns,
        uses=use.uses,
    )


def _of_rows(
    target: Target, text: str, tokens: Sequence[Token], explain: Sequence[str], calls: frozenset[str], *, alone: bool
) -> tuple[Statement, list[names.TableName]]:
    """A query or a row change, or the plan of one. The server judges the syntax of what sqlglot cannot parse."""
    dialect, body = DIALECTS[target.dialect], tokens[len(explain) :]
    tree = _tree(target, body, tokens[0].start)
    if isinstance(tree, exp.Query | exp.Values | exp.DML):
        notable: list[exp.Expr] = list(tree.find_all(exp.DML, exp.Into, exp.Lock))
        writes = [each for each in notable if isinstance(each, exp.DML)]
        tables, written = names.tables_in_tree(tree, dialect), _written_by(writes, dialect)
        kinds = tuple(dict.fromkeys(kind for write in writes for kind in kinds_of(write)))
        creates, locks = (any(isinstance(each, kind) for each in notable) for kind in (exp.Into, exp.Lock))
    else:
        tree, shape = None, shape_of(body)
        tables, written = unparsed.tables_in(body, dialect), unparsed.written_in(body, dialect)
        kinds = unparsed.kinds_in(body)
        creates, locks = bool(re.search(unparsed.SELECTS_INTO, shape)), bool(re.search(unparsed.LOCKS_ROWS, shape))
    category = _category_of(target, calls, creates=creates, writes=bool(kinds), parsed=tree is not None)
    if category == "read" and locks and alone:
        raise Refused("It locks rows. Leave out FOR UPDATE or FOR SHARE.")
    if explain:
        runs = {"ANALYZE", "ANALYSE"}.intersection(explain) or "`…`" in explain
        if category != "read" and (runs or category != "write"):
            raise Refused("That would really run the statement. Use plain EXPLAIN, or ask for the change itself.")
        if category == "write" and tree is None:
            raise Refused("foureyes could not parse the change that this explains. EXPLAIN a SELECT of its rows.")
        return Statement(text, "read", tree, (), ("read",), calls, explains=True), tables
    if category == "write":
        check_writable(written, dialect)
        return Statement(text, category, tree, (), kinds, calls), tables
    return Statement(text, category, tree, (), (category, *kinds), calls), tables


def _category_of(
    target: Target, calls: frozenset[str], *, creates: bool, writes: bool, parsed: bool
) -> Literal["read", "write", "schema", "admin"]:
    if any(re.fullmatch(DIALECTS[target.dialect].admin_functions, name) for name in calls):
        return "admin"
    if creates:
        if target.dialect != "postgres" or not parsed:
            raise Refused("SELECT … INTO is not supported here. Use CREATE TABLE … AS SELECT.")
        return "schema"
    if writes:
        return "write"
    if calls & _SEQUENCE_FUNCTIONS:
        raise Refused("It advances a sequence.")
    return "read"


def _written_by(statements: Sequence[exp.Expr], dialect: Dialect) -> list[names.TableName]:
    writes = (each for each in statements if isinstance(each, exp.Insert | exp.Update | exp.Delete | exp.Merge))
    tables = (write.this.find(exp.Table) for write in writes if isinstance(write.this, exp.Expr))
    return [name for table in tables if table and (name := names.table_name(table, dialect))]


def kinds_of(write: exp.Expr) -> Iterator[Kind]:
    if isinstance(write, exp.Insert):
        yield "insert"
    conflict = write.args.get("conflict")
    if isinstance(write, exp.Update) or (conflict and conflict.expressions):
        yield "update"
    merged = [when.args["then"].name.upper() for when in write.find_all(exp.When)]
    if isinstance(write, exp.Delete) or str(write.args.get("alternative")).upper() == "REPLACE" or "DELETE" in merged:
        yield "delete"


def _why_unknown(tokens: Sequence[Token], dialect: Dialect) -> str:
    verb = tokens[0].word
    if verb not in _COMMON_VERBS and (close := get_close_matches(verb, _COMMON_VERBS, n=1, cutoff=0.75)):
        return f"No statement starts with {verb}. Did you mean {close[0]}?"
    start = " ".join(token.word for token in tokens[:2])
    return f"foureyes does not run statements that start with {start} on {dialect.title}."


def _of_command(
    target: Target, text: str, tokens: Sequence[Token], calls: frozenset[str]
) -> tuple[Statement, list[names.TableName]]:
    dialect, shape = DIALECTS[target.dialect], shape_of(tokens)
    category = next((each for start, each in dialect.commands.items() if re.match(f"(?:{start})(?: |$)", shape)), None)
    if category not in ("read", "schema", "admin"):
        raise Refused(_why_unknown(tokens, dialect))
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
    return _tree(target, tokens, tokens[0].start)


def _tree(target: Target, tokens: Sequence[Token], start: int) -> exp.Expr | None:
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
    except Exception:  # On syntax that it does not expect, sqlglot also fails with errors that are not its own.
        return None
    if tree.find(exp.Command):
        return None
    if first.word == "REPLACE":
        tree.set("alternative", "REPLACE")
    return tree


def _without_stars(tokens: list[Token]) -> list[Token]:
    """MySQL's `DELETE o.* FROM`, which sqlglot cannot parse, means `DELETE o FROM`."""
    end = next((at for at, token in enumerate(tokens) if token.word == "FROM"), 0)
    stars = {at for at in range(1, end) if (tokens[at - 1].text, tokens[at].text) == (".", "*")}
    return [token for at, token in enumerate(tokens) if not stars & {at, at + 1}]
