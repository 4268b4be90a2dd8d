"""The tables and functions that a statement names, and those it may not."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import pairwise

import sqlglot
from sqlglot import exp

from foureyes_tools.sql.dialects import DIALECTS
from foureyes_tools.sql.dialects.base import Dialect
from foureyes_tools.sql.lexer import Token, names_in, shape_of
from foureyes_tools.sql.refusal import Refused
from foureyes_tools.sql.target import Target

OWN_PREFIX = "foureyes_"
_FILLERS = {"IF", "NOT", "EXISTS", "ONLY", "TABLE", "CONCURRENTLY", "FULL", "FREEZE", "VERBOSE", "ANALYZE", "LOCAL"}
_AFTER_FROM = {"WHERE", "GROUP", "ORDER", "HAVING", "SELECT", "SET", "END"}
# Words that a table's name follows, in any command.
_BEFORE_TABLE = (
    r"\b(TABLE|VIEW|SEQUENCE|REFERENCES|JOIN|INHERIT|PARTITION OF|(AT|DE)TACH PARTITION|RENAME (TO|AS))|\( LIKE"
)
# More of them, by how the command starts.
_BEFORE_TABLE_IN = {
    "DROP|RENAME|FLUSH|ANALYZE|OPTIMIZE|CHECK|REPAIR": r"\bTABLES",
    "RENAME": r"\bTO",
    "CREATE": r"\bFROM",
    "SHOW": r"\b(COLUMNS|FIELDS|INDEX|INDEXES|KEYS) (FROM|IN)",
    "PRAGMA": r"(INFO|LIST) [(=]",
}
# What stands before the table that a command is about.
_OPENING = (
    r"(TRUNCATE|CLUSTER|DESC|DESCRIBE|EXPLAIN|(VACUUM|ANALY[SZ]E)( \([^)]*\))?|CREATE TABLE [^(]*?\bLIKE"
    r"|(GRANT|REVOKE|(CREATE|ALTER|DROP) ((?!TABLE |VIEW )\S+ ){0,12}?(INDEX|TRIGGER|POLICY))\b.*?\bON)(?= )"
)


@dataclass(frozen=True)
class TableName:
    qualifiers: tuple[str, ...]
    name: str

    @property
    def schema(self) -> str:
        return self.qualifiers[-1] if self.qualifiers else ""

    def is_system(self, dialect: Dialect) -> bool:
        return self.schema.casefold() in dialect.system_schemas or bool(
            re.fullmatch(dialect.system_tables, self.name.casefold())
        )

    def label(self, dialect: Dialect) -> str:
        """Without its schema, so that writing `public.orders` does not slip past a rule about `orders`."""
        return f"{self.schema}.{self.name}" if self.schema.casefold() in dialect.system_schemas else self.name


def table_name(table: exp.Table, dialect: Dialect) -> TableName | None:
    """None for a function that stands in a table's place."""
    if not isinstance(table.this, exp.Identifier | exp.Dot):
        return None
    *qualifiers, name = (dialect.fold(part.name, quoted=bool(part.args.get("quoted"))) for part in table.parts)
    return None if name.casefold() == "dual" and not qualifiers else TableName(tuple(qualifiers), name)


def tables_in_tree(tree: exp.Expr, dialect: Dialect) -> list[TableName]:
    return [name for table in table_nodes(tree, dialect) if (name := table_name(table, dialect))]


def table_nodes(tree: exp.Expr, dialect: Dialect) -> list[exp.Table]:
    """Without those that stand for an alias or a WITH query."""
    return [
        table
        for table in tree.find_all(exp.Table, bfs=False)
        if not isinstance(table.parent, exp.Lock) and not _is_alias(table) and not _is_cte(table, dialect)
    ]


def tables_in_tokens(tokens: Sequence[Token], dialect: Dialect) -> list[TableName]:
    """For the commands that sqlglot does not parse, or parses as something else."""
    shape = shape_of(tokens)
    patterns = [_BEFORE_TABLE, *(words for start, words in _BEFORE_TABLE_IN.items() if re.match(start, shape))]
    marks = [re.match(_OPENING, shape), *re.finditer(f"({'|'.join(patterns)})(?= )", shape)]
    places = sorted({shape.count(" ", 0, mark.end()) + 1 for mark in marks if mark})
    return [table for at in places for table in _listed(tokens[at:], dialect)]


def calls_in(tokens: Sequence[Token]) -> frozenset[str]:
    """Every name that the server could take for a function, in lower case. Some are keywords, such as `in`."""
    found = set()
    for before, token, after in zip([tokens[0], *tokens], tokens, [*tokens[1:], tokens[0]], strict=False):
        if token.name and after.text == "(" and before.word not in ("INTO", "TABLE"):
            found.add(token.name.casefold())
    # PostgreSQL reads `(x).f` as `f(x)`.
    for bracket, dot, token in zip(tokens, tokens[1:], tokens[2:], strict=False):
        if bracket.text in (")", "]") and dot.text == ".":
            found.add(token.name.casefold())
    return frozenset(found)


def unfamiliar_calls(
    target: Target, tree: exp.Expr | None, tokens: Sequence[Token], tables: Sequence[TableName]
) -> frozenset[str]:
    """The functions that sqlglot does not know, other than the server's own stored ones."""
    if tree:
        found = {call.name.casefold() for call in tree.find_all(exp.Anonymous)}
    else:
        # A name with a list of columns after it: an alias, or a table that is written to.
        listed = {name.name.casefold() for word, name in pairwise(tokens) if word.word in ("AS", "WITH", ")")}
        found = set(calls_in(tokens)) - _familiar(target.dialect) - listed - {each.name.casefold() for each in tables}
    return frozenset(name for name in found if not re.fullmatch(DIALECTS[target.dialect].system_functions, name))


@cache
def _familiar(dialect: str) -> set[str]:
    known = sqlglot.Dialect.get_or_raise(dialect)
    parser = known.parser_class
    words = " ".join([*parser.FUNCTIONS, *parser.FUNCTION_PARSERS, *known.tokenizer_class.KEYWORDS])
    return {*words.casefold().split(), "columns", "conflict", "against", "value"}


def procedures_in(tokens: Sequence[Token], dialect: Dialect) -> list[str]:
    """What follows each CALL, in lower case."""
    calls = (at for at, (word, name) in enumerate(pairwise(tokens), 1) if word.word == "CALL" and name.name)
    starts = (at for at in calls if at == 1 or tokens[at - 2].word not in (".", ",", "AS", "SELECT"))
    return [path_at(tokens, at, dialect)[0].name.casefold() for at in starts]


def path_at(tokens: Sequence[Token], at: int, dialect: Dialect) -> tuple[TableName, str]:
    """The name that starts there with its qualifiers, and the text of the token after it."""
    path, rest = _path(tokens[at : at + 8], dialect)
    return path, rest[0].text if rest else ""


def check_calls(calls: frozenset[str], dialect: Dialect) -> None:
    for pattern, effect in dialect.refused_functions.items():
        if found := [name for name in calls if re.fullmatch(pattern, name)]:
            raise Refused(f"{found[0]}() {effect}.")


def check_own_tables(tokens: Sequence[Token], tables: Sequence[TableName], *, in_strings: bool) -> None:
    """`in_strings` is for definitions, whose bodies are strings."""
    names = {token.name for token in tokens} | {table.name for table in tables}
    if in_strings:
        names |= names_in(" ".join(token.text for token in tokens if token.kind == "string"))
    for name in names:
        if name.casefold().startswith(OWN_PREFIX):
            raise Refused(f"{name} is out of bounds: names that start with {OWN_PREFIX} are kept for receipts.")


def check_reach(target: Target, tokens: Sequence[Token], tables: Sequence[TableName], *, parsed: bool) -> None:
    """Refuse the server's credential tables and its other databases. `parsed`: `tables` is known to be complete."""
    dialect, database = DIALECTS[target.dialect], str(target.url.database)
    others = [
        name
        for name in dialect.databases_named(tokens)
        if name != database and name.casefold() not in dialect.system_schemas
    ]
    for table in [*tables, *_other_qualified(tokens, dialect, parsed=parsed)]:
        if re.fullmatch(dialect.credential_tables, f"{table.schema}.{table.name}".casefold()):
            raise Refused(f"{table.label(dialect)} is out of bounds, because it can hold credentials.")
        if dialect.is_other_database(table.qualifiers, database):
            others.append(table.qualifiers[0])
    if others:
        raise Refused(f"{others[0]} is another database than {target.name}, and needs its own settings.")


def _other_qualified(tokens: Sequence[Token], dialect: Dialect, *, parsed: bool) -> Iterator[TableName]:
    """Qualified functions. In a command, any dotted name that could be a table and not a table's column."""
    paths = list(_paths(tokens, dialect))
    local = {"new", "old", "global"} | {path.name.casefold() for _, path, _ in paths}
    from_list = False
    for before, path, after in paths:
        from_list = before in ("FROM", "JOIN") or (from_list and path.name.upper() not in _AFTER_FROM)
        as_table = before in ("RENAME", "UPDATE", "INTO", "STRAIGHT_JOIN", "CALL") or (
            from_list and before in (",", "(")
        )
        is_column = parsed or (not as_table and path.qualifiers[:1] and path.qualifiers[0].casefold() in local)
        if path.qualifiers and (after == "(" or not is_column):
            yield path


def _paths(tokens: Sequence[Token], dialect: Dialect) -> Iterator[tuple[str, TableName, str]]:
    """Each name with its qualifiers, between the words around it."""
    for at, (before, token) in enumerate(pairwise(tokens), 1):
        if token.name and before.text not in (".", "@"):
            yield before.word, *path_at(tokens, at, dialect)


def _path(tokens: Sequence[Token], dialect: Dialect) -> tuple[TableName, Sequence[Token]]:
    end = 1
    while end + 1 < len(tokens) and tokens[end].text == ".":
        end += 2
    parts = [dialect.fold(part.name or part.text.strip("'"), quoted=part.kind != "word") for part in tokens[:end:2]]
    return TableName(tuple(parts[:-1]), parts[-1]), tokens[end:]


def _listed(tokens: Sequence[Token], dialect: Dialect) -> Iterator[TableName]:
    while tokens and tokens[0].word in _FILLERS:
        tokens = tokens[1:]
    while tokens and (tokens[0].name or tokens[0].kind == "string") and tokens[0].word != "STATUS":
        table, tokens = _path(tokens, dialect)
        yield table
        tokens = tokens[1:] if tokens and tokens[0].text == "," else ()


def _is_alias(table: exp.Table) -> bool:
    """The `o` of `DELETE o FROM orders o` and of `DELETE FROM o USING orders o`."""
    delete = table.parent
    if not isinstance(delete, exp.Delete) or table.db or table.alias:
        return False
    listed = table.arg_key == "tables" or (table.arg_key == "this" and delete.args.get("using"))
    return bool(listed) and any(
        other.alias == table.name and other.parent_select is None for other in delete.find_all(exp.Table)
    )


def _is_cte(table: exp.Table, dialect: Dialect) -> bool:
    name = table_name(table, dialect)
    written = isinstance(table.parent, exp.DML | exp.Schema | exp.Into) and table.arg_key == "this"
    if not name or name.qualifiers or written:
        return False
    inside = table.find_ancestor(exp.CTE)
    node = table.parent
    while node:
        clause = node.args.get("with_")
        for cte in clause.expressions if clause else ():
            if _encloses(cte, inside) and not clause.args.get("recursive"):  # type: ignore[union-attr]
                break  # It sees only those before it.
            alias = cte.args["alias"].this
            if dialect.fold(alias.name, quoted=alias.quoted) == name.name:
                return True
        node = node.parent
    return False


def _encloses(cte: exp.Expr, inner: exp.Expr | None) -> bool:
    while inner is not None and inner is not cte:
        inner = inner.find_ancestor(exp.CTE)
    return inner is cte
