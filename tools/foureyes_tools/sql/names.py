"""The tables and functions that a statement names, and those it may not."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from sqlglot import exp

from foureyes_tools.sql.dialects import DIALECTS
from foureyes_tools.sql.dialects.base import Dialect
from foureyes_tools.sql.lexer import Token, names_in, shape_of
from foureyes_tools.sql.refusal import Refused
from foureyes_tools.sql.target import Target

OWN_PREFIX = "foureyes_"
_FILLERS = {"IF", "NOT", "EXISTS", "ONLY", "TABLE", "CONCURRENTLY", "FULL", "FREEZE", "VERBOSE", "ANALYZE", "LOCAL"}
_BEFORE_TABLE = (
    r"(?:.* )?(?:TABLE|VIEW|SEQUENCE|REFERENCES|JOIN|INHERIT|PARTITION OF|(?:ATTACH|DETACH) PARTITION|\( LIKE)"
    r"|(?:DROP|RENAME|LOCK|FLUSH|ANALYZE|OPTIMIZE|CHECK|REPAIR) TABLES|TRUNCATE|CLUSTER|DESC|DESCRIBE|EXPLAIN"
    r"|(?:VACUUM|ANALY[SZ]E)(?: \(.*\))?|CREATE TABLE [^(]*LIKE|RENAME .* TO|ALTER TABLE .* RENAME (?:TO|AS)"
    r"|(?:(?!SELECT| ON ).)*\b(?:INDEX|TRIGGER|POLICY|GRANT|REVOKE)\b(?:(?! ON ).)* ON"
    r"|(?:GRANT|REVOKE) (?:(?! ON ).)* ON"
    r"|SHOW (?:\w+ )*(?:COLUMNS|FIELDS|INDEX|INDEXES|KEYS) (?:FROM|IN)|CREATE .* FROM|PRAGMA .*(?:INFO|LIST) [(=]"
)
_MARKERS = {
    *("TABLE", "TABLES", "VIEW", "SEQUENCE", "REFERENCES", "JOIN", "INHERIT", "OF", "PARTITION", "LIKE", "TO", "AS"),
    *("ON", "FROM", "IN", "TRUNCATE", "CLUSTER", "DESC", "DESCRIBE", "EXPLAIN", "VACUUM", "ANALYZE", "ANALYSE"),
}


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
    found = (
        table_name(table, dialect)
        for table in tree.find_all(exp.Table, bfs=False)
        if not isinstance(table.parent, exp.Lock) and not _is_alias(table) and not _is_cte(table, dialect)
    )
    return [name for name in found if name]


def tables_in_tokens(tokens: Sequence[Token], dialect: Dialect) -> list[TableName]:
    """For the commands that sqlglot does not parse, or parses as something else."""
    found: list[TableName] = []
    for at, token in enumerate(tokens):
        marker = token.word in _MARKERS or (tokens[0].word in ("PRAGMA", "VACUUM", "ANALYZE") and token.text in "()=")
        if marker and re.fullmatch(_BEFORE_TABLE, shape_of(tokens[: at + 1])):
            found += _listed(tokens[at + 1 :], dialect)
    return found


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


def check_own_tables(tokens: Sequence[Token], tables: Sequence[TableName], *, in_strings: bool) -> None:
    """`in_strings` is for definitions, whose bodies are strings."""
    names = {token.name for token in tokens} | {table.name for table in tables}
    if in_strings:
        names |= names_in(" ".join(token.text for token in tokens if token.kind == "string"))
    for name in names:
        if name.casefold().startswith(OWN_PREFIX):
            raise Refused(f"{name} is out of bounds: names that start with {OWN_PREFIX} are kept for receipts.")


def check_reach(target: Target, tokens: Sequence[Token], tables: Sequence[TableName], *, parsed: bool) -> None:
    """Refuse the server's credential tables and its other databases."""
    dialect = DIALECTS[target.dialect]
    qualified = [TableName((name, ""), "") for name in dialect.databases_named(tokens)]
    for table in [*tables, *qualified, *_other_qualified(tokens, dialect, parsed=parsed)]:
        qualifiers = table.qualifiers if table.name or target.dialect == "postgres" else table.qualifiers[:1]
        if re.fullmatch(dialect.credential_tables, f"{table.schema}.{table.name}".casefold()):
            raise Refused(f"{table.label(dialect)} is out of bounds, because it can hold credentials.")
        if dialect.is_other_database(qualifiers, str(target.url.database)):
            raise Refused(f"{qualifiers[0]} is another database than {target.name}, and needs its own settings.")


def _other_qualified(tokens: Sequence[Token], dialect: Dialect, *, parsed: bool) -> Iterator[TableName]:
    """Qualified functions, and in a command every dotted name that does not start with a table or alias."""
    paths = list(_paths(tokens, dialect))
    local = {"new", "old", "global"} | {path.name.casefold() for path, _ in paths}
    for path, following in paths:
        if path.qualifiers and (following == "(" or not (parsed or path.qualifiers[0].casefold() in local)):
            yield path


def _paths(tokens: Sequence[Token], dialect: Dialect) -> Iterator[tuple[TableName, str]]:
    for at, (before, token) in enumerate(pairwise(tokens), 1):
        if token.name and before.text not in (".", "@"):
            path, rest = _path(tokens[at : at + 8], dialect)
            yield path, rest[0].text if rest else ""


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
