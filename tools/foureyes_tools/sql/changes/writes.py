"""One INSERT, UPDATE or DELETE: which table it writes, and its own text cut and pointed at other tables.

SQL that sqlglot generates can mean something else than what it parsed, so only the original text is used.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import TypeVar

from sqlglot import exp

from foureyes_tools.sql import lexer, names
from foureyes_tools.sql.changes.session import ChangeSession
from foureyes_tools.sql.clauses import top_level
from foureyes_tools.sql.statements import Statement
from foureyes_tools.sql.tables import Event, Inexact, Table, TableId

Node = TypeVar("Node", bound=exp.Expr)
Span = tuple[int, int]
Edits = Mapping[Span, str]

_EVENTS: dict[type[exp.Expr], Event] = {exp.Insert: "insert", exp.Update: "update", exp.Delete: "delete"}
_VERBS = ("INSERT", "REPLACE", "UPDATE", "DELETE")
_CLAUSES = ("SET", "FROM", "USING", "WHERE", "RETURNING", "ORDER", "LIMIT")
_NOT_FUNCTIONS = {
    "values",
    "value",
    "in",
    "and",
    "or",
    "not",
    "exists",
    "on",
    "conflict",
    "as",
    "from",
    "join",
    "where",
}


@dataclass(frozen=True)
class Reference:
    """One place where a statement names a table."""

    node: exp.Table
    table: Table

    @property
    def span(self) -> Span:
        return span_of(self.node.parts[0])[0], span_of(self.node.parts[-1])[1]


def span_of(identifier: exp.Expr) -> Span:
    if "start" not in identifier.meta:
        raise Inexact("It names a table in a way that a preview cannot follow.")
    return identifier.meta["start"], identifier.meta["end"] + 1


def references_in(session: ChangeSession, tree: exp.Expr) -> list[Reference]:
    """Without common table expressions, and the aliases that say what a join DELETE deletes."""
    nodes = list(tree.dfs())
    ctes = {cte.alias.casefold() for cte in nodes if isinstance(cte, exp.CTE)}
    found = []
    for node in (each for each in nodes if isinstance(each, exp.Table)):
        name = names.table_name(node, session.dialect)
        local = not node.db and node.name.casefold() in ctes and not isinstance(node.parent, exp.DML)
        if name and not local and not any(node is each for each in _deleted_aliases(session, tree)):
            table = session.table(TableId(name.schema, name.name))
            found += [Reference(node, table)] if table else []
    return found


def targets_of(session: ChangeSession, write: exp.Expr, references: Sequence[Reference] = ()) -> list[Reference]:
    """The tables that one INSERT, UPDATE, DELETE or MERGE writes to. Only MySQL allows several."""
    found = references or references_in(session, write)
    sources = [each for each in found if each.node.find_ancestor(exp.Select, exp.CTE, exp.DML) is write]
    if aliases := _deleted_aliases(session, write):
        return [each for each in sources if each.node.alias_or_name in {alias.name for alias in aliases}]
    if isinstance(write, exp.Update) and write.this.args.get("joins"):
        columns = [each.this for each in write.expressions]
        return [each for each in sources if any(_belongs(column, each) for column in columns)]
    return [each for each in sources if each.node is write.this.find(exp.Table)]


def functions_in(session: ChangeSession, statement: Statement) -> dict[str, bool]:
    calls = statement.calls - _NOT_FUNCTIONS
    return session.stored_functions(sorted(calls)) if calls else {}


def _deleted_aliases(session: ChangeSession, tree: exp.Expr) -> Sequence[exp.Table]:
    if not isinstance(tree, exp.Delete) or session.target.dialect != "mysql":
        return []
    if tree.args.get("using"):
        return [tree.this, *(join.this for join in tree.this.args.get("joins") or ())]
    return tree.args.get("tables") or []


class Write:
    def __init__(
        self, session: ChangeSession, statement: Statement, narrowed: Mapping[Table, Table] | None = None
    ) -> None:
        tree = statement.tree
        self._nodes = list(tree.walk()) if tree else []
        if tree is None or type(tree) not in _EVENTS or len(self.find_all(exp.DML)) > 1:
            raise Inexact("MERGE, and writes inside WITH, have no exact preview.")
        self.session = session
        self.statement = statement
        self.text = statement.text
        self.tree = tree
        self.event = _EVENTS[type(tree)]
        self.tokens = lexer.tokens_of(self.text, session.dialect.grammar)
        self.references = references_in(session, tree)
        self._outer = list(top_level(self.tokens))
        self._verb = next(at for at, token in enumerate(self._outer) if token.word in _VERBS)
        self.target = self._find_target()
        self.table = (narrowed or {}).get(self.target.table, self.target.table)
        session.written.add(self.table)

    def find_all(self, *types: type[Node]) -> list[Node]:
        """Like the tree's own, which would walk it again for each of the many checks."""
        return [node for node in self._nodes if isinstance(node, types)]

    @cached_property
    def functions(self) -> dict[str, bool]:
        return functions_in(self.session, self.statement)

    @cached_property
    def function_code(self) -> dict[str, str]:
        return self.session.function_code(self.functions) if self.functions else {}

    @property
    def plain(self) -> bool:
        """Its text shows everything that it reads and runs."""
        return not self.functions and not any(each.table.is_view for each in self.references)

    @property
    def ignores_errors(self) -> bool:
        modifiers = {token.word for token in self._outer[self._verb : self._verb + 3]}
        return bool(modifiers & {"IGNORE", "DELAYED"}) or self.tree.args.get("alternative") in ("FAIL", "ROLLBACK")

    @property
    def reacts_to_clashes(self) -> bool:
        """A row that clashes with another is skipped, merged into it or takes its place."""
        declared = re.search(r"(?i)\bON\s+CONFLICT\s+(IGNORE|REPLACE)", self.table.definition)
        return bool(self.ignores_errors or declared or any(map(self.tree.args.get, ("conflict", "alternative"))))

    @property
    def joined(self) -> bool:
        derived = any(join.parent_select is None for join in self.find_all(exp.Join))
        return derived or len(self._sources) > 1 or bool(self.tree.args.get("from_") or self.tree.args.get("using"))

    @property
    def alias(self) -> str:
        """What the statement calls its table, as it wrote it."""
        return self.name_of(self.target)

    @cached_property
    def named_columns(self) -> set[str]:
        return self.table.named(token.name for token in self.tokens)

    @cached_property
    def assignments(self) -> list[tuple[str, exp.Expr]]:
        """Of an UPDATE, or of an upsert's update, in order."""
        owner = self.tree if self.event == "update" else self.tree.args.get("conflict")
        pairs = []
        for each in owner.expressions if owner else ():
            several = each.this.expressions if isinstance(each.this, exp.Tuple) else [each.this.unnest()]
            paired = isinstance(each.expression, exp.Tuple) and isinstance(each.this, exp.Tuple)
            values = each.expression.expressions if paired else [each.expression] * len(several)
            pairs += [(self._column_in(left), value) for left, value in zip(several, values, strict=False)]
        return pairs

    @property
    def inserted_columns(self) -> list[str]:
        if self._listed:
            return [self._column_in(each) for each in self._listed]
        return [name for name, column in self.table.columns.items() if column.listed]

    def spans_of(self, columns: Sequence[exp.Column]) -> list[Span]:
        """Of those that the statement reads itself, and not in a subquery."""
        outer = [each for each in columns if not each.find_ancestor(exp.Select) and not each.is_star]
        return [(span_of(each.parts[-2:][0])[0], span_of(each.this)[1]) for each in outer]

    def cut(self, span: Span | None, edits: Edits) -> str:
        if span is None:
            return ""
        at, pieces = span[0], []
        for (start, end), replacement in sorted(edits.items()):
            if at <= start and end <= span[1]:
                pieces += [self.text[at:start], replacement]
                at = end
        # The line break ends a comment.
        return "".join([*pieces, self.text[at : span[1]], "\n"])

    def prefix(self, edits: Edits) -> str:
        return self.cut((0, self._outer[self._verb].start), edits)

    def clause(self, word: str, edits: Edits) -> str:
        """What follows WHERE, ORDER or LIMIT."""
        return self.cut(self._clauses.get(word), edits)

    def sources(self, edits: Edits) -> str:
        """The FROM list of a SELECT that finds the rows of this UPDATE or DELETE."""
        found = self._clauses
        if self.event == "update":
            first = self._outer[self._verb + 1 :]
            start = next(token.start for token in first if token.word not in self.session.dialect.modifiers)
            spans = [(start, found["SET"][0] - len("SET")), found.get("FROM")]
        elif "USING" in found and self.session.target.dialect == "mysql":
            spans = [found["USING"]]
        else:
            spans = [found["FROM"], found.get("USING")]
        return ", ".join(self.cut(span, edits) for span in spans if span)

    def query(self, edits: Edits) -> str | None:
        """The SELECT of an INSERT … SELECT."""
        start = next((token.start for token in self._outer[self._verb :] if token.word in ("SELECT", "WITH")), None)
        return None if start is None else self.cut((start, self._conflict_start), edits)

    def without_returning(self, edits: Edits) -> str:
        return self.cut((0, self._returning_start), edits)

    def also_where(self, condition: str) -> dict[Span, str]:
        """The edits that add a condition to an UPDATE or DELETE."""
        if "WHERE" in self._clauses:
            start, end = self._clauses["WHERE"]
            return {(start, start): " (", (end, end): f"\n) AND {condition} "}
        later = [
            self._clauses[word][0] - len(word) for word in ("RETURNING", "ORDER", "LIMIT") if word in self._clauses
        ]
        end = min(later, default=len(self.text))
        return {(end, end): f"\nWHERE {condition} "}

    def without_locks(self) -> dict[Span, str]:
        """The edits that take FOR UPDATE and its kin out of subqueries. Apply locks the rows that they picked."""
        edits = {}
        for at, (token, after) in enumerate(pairwise(self.tokens)):
            if token.word == "FOR" and after.word in ("UPDATE", "SHARE", "NO", "KEY") and self.find_all(exp.Lock):
                ends = (each.start for each in self.tokens[at:] if each.word in (")", "LIMIT", "OFFSET", "FOR", "ON"))
                edits[token.start, next((end for end in ends if end > token.start), len(self.text))] = " "
        return edits

    def whole_rows(self) -> dict[Span, str]:
        """The edits that spell out the target's row wherever it is used whole, since a shadow has one more column."""
        edits = {}
        for node, identifier in self._whole_row_uses():
            name, (start, end) = self.text[slice(*span_of(identifier))], span_of(identifier)
            fields = ", ".join(f"{name}.{self.session.quote(each)}" for each in self.table.columns)
            if node.is_star:
                end = next(token.end for token in self.tokens if token.start >= end and token.text == "*")
            listed = isinstance(node.parent, exp.Select | exp.Tuple) or (
                node.parent and node.parent.name.upper() == "ROW"
            )
            start = span_of(node.parts[0])[0]
            edits[start, end] = fields if node.is_star and listed else f"(ROW({fields})::{self.table.sql})"
        return edits

    def pointed(self, reference: Reference, source: str) -> dict[Span, str]:
        """The edits that make `reference` read `source` under the same name."""
        edits = {reference.span: source if reference.node.alias else f"{source} AS {self.name_of(reference)}"}
        for column in self.find_all(exp.Column):
            if (
                column.args.get("db")
                and not column.is_star
                and column.table.casefold() == reference.node.name.casefold()
            ):
                edits[span_of(column.parts[0])[0], span_of(column.args["table"])[0]] = ""
        return edits

    def onto(self, shadow: str) -> dict[Span, str]:
        """The edits that make the statement write to `shadow`."""
        if self.event != "insert":
            return self.pointed(self.target, shadow)
        if self.session.aliases_inserts:
            edits = self.pointed(self.target, shadow)
        else:
            edits = {self.target.span: shadow}
            conflict = self.tree.args.get("conflict")
            for column in conflict.find_all(exp.Column) if conflict else ():
                if column.table == self.target.node.name:
                    edits[span_of(column.parts[0])[0], span_of(column.args["table"])[1]] = shadow
        source = self.tree.expression
        empty = self.tree.args.get("default") or (
            isinstance(source, exp.Values) and not source.expressions[0].expressions
        )
        if not self._listed and not empty and self.session.needs_column_list(self.table):
            alias = self.target.node.args.get("alias")
            end = span_of(alias.this)[1] if alias else self.target.span[1]
            edits[end, end] = f" ({self.session.listed(self.inserted_columns)})"
        return edits

    @property
    def _listed(self) -> Sequence[exp.Expr]:
        if isinstance(self.tree.this, exp.Schema):
            return self.tree.this.expressions
        alias = self.tree.this.args.get("alias")
        return alias.columns if alias else []

    @property
    def _sources(self) -> list[Reference]:
        """The tables of the statement's own FROM list, outside subqueries."""
        return [each for each in self.references if each.node.find_ancestor(exp.Select, exp.CTE) is None]

    @property
    def _returning_start(self) -> int:
        found = self.tree.args.get("returning") and [token for token in self._outer if token.word == "RETURNING"]
        return found[-1].start if found else len(self.text)

    @property
    def _conflict_start(self) -> int:
        pairs = pairwise(self._outer)
        starts = (on.start for on, after in pairs if on.word == "ON" and after.word in ("CONFLICT", "DUPLICATE"))
        return next(starts, self._returning_start)

    @cached_property
    def _clauses(self) -> dict[str, Span]:
        keywords: dict[str, lexer.Token] = {}
        tokens = self._outer[self._verb :]
        for before, token in pairwise(tokens):
            of_join = token.word == "USING" and not (self.event == "delete" and self.tree.args.get("using"))
            # Not every server reserves these words, and any word may name a variable.
            is_name = token.word in ("RETURNING", "ORDER", "LIMIT") and not self.tree.args.get(token.word.lower())
            if token.word in _CLAUSES and before.word not in ("DISTINCT", ".", "@") and not (of_join or is_name):
                keywords.setdefault(token.word, token)
        ends = [*(token.start for token in keywords.values()), len(self.text)][1:]
        return {word: (token.end, end) for (word, token), end in zip(keywords.items(), ends, strict=True)}

    def _whole_row_uses(self) -> Iterator[tuple[exp.Column, exp.Identifier]]:
        dialect, conflict = self.session.dialect, self.tree.args.get("conflict")
        scope = conflict if self.event == "insert" else self.tree
        if self.session.target.dialect != "postgres" or scope is None:
            return
        own = {self.target.node.alias_or_name.casefold(), *(["excluded"] if conflict else [])}
        for node in scope.find_all(exp.Column):
            identifier = node.args.get("table") or node.this
            if identifier.name.casefold() not in own or node.find_ancestor(exp.Returning):
                continue
            name = "" if node.is_star else dialect.fold(node.name, quoted=bool(node.this.args.get("quoted")))
            if name in self.target.table.columns:
                continue
            others = [each for each in scope.find_all(exp.Table, exp.Subquery, exp.CTE) if each is not self.target.node]
            reused = any(each.alias_or_name.casefold() == identifier.name.casefold() for each in others)
            if name and any(name in each.table.columns for each in self.references) and (reused or not node.table):
                continue
            labels = {each.name for alias in scope.find_all(exp.TableAlias) for each in alias.columns}
            labels |= {each.alias for each in scope.find_all(exp.Alias)}
            # `t.f` can mean `f(t)`.
            if reused or node.name in labels or (node.table and name):
                raise Inexact(f"It uses whole rows of {self.table.name} in a way that a preview cannot follow.")
            yield node, identifier

    def name_of(self, reference: Reference) -> str:
        alias = reference.node.args.get("alias")
        return self.text[slice(*span_of(alias.this if alias else reference.node.this))]

    def _column_in(self, node: exp.Expr) -> str:
        identifier = node if isinstance(node, exp.Identifier) else node.find(exp.Identifier)
        if identifier and isinstance(identifier.parent, exp.Column) and self.session.target.dialect == "postgres":
            identifier = identifier.parent.parts[0].find(exp.Identifier)  # What follows a dot is a field.
        name = identifier and self.table.spelt(self.session.dialect.fold(identifier.name, quoted=identifier.quoted))
        if not name or name not in self.table.columns:
            raise Inexact("It assigns to something that a preview cannot follow.")
        return name

    def _find_target(self) -> Reference:
        written = targets_of(self.session, self.tree, self.references)
        if len(written) != 1:
            raise Inexact("It does not change exactly one table. Write one statement for each table.")
        return written[0]


def _belongs(column: exp.Column, reference: Reference) -> bool:
    if column.table:
        return column.table.casefold() == reference.node.alias_or_name.casefold()
    return bool(reference.table.named([column.name])) or reference.table.is_view
