"""Where masked values can come from in one database: tables, views, stored functions and the server's own tables."""

import re
from dataclasses import replace
from functools import cached_property

from sqlglot import exp

from foureyes_tools.sql.catalog import Catalog, Relation
from foureyes_tools.sql.dialects import DIALECTS
from foureyes_tools.sql.dialects.base import ReadSession
from foureyes_tools.sql.lexer import Token, loosely, mentions, names_in, shape_of, tokens_of
from foureyes_tools.sql.masking.scopes import UNKNOWN, ResultShape, TracedColumn, key_of
from foureyes_tools.sql.masking.tracer import Tracer
from foureyes_tools.sql.names import OWN_PREFIX, TableName
from foureyes_tools.sql.refusal import Refused
from foureyes_tools.sql.statements import Statement, parse
from foureyes_tools.sql.target import Target

_OF_SERVER = rf"{OWN_PREFIX}|pg_stat|(information|performance)_schema$|sys$"
_READS_WHOLE_ROWS = r"(SELECT|DISTINCT|ALL|RETURNING|,|\.) \*|\* (,|FROM|$)|\b(NATURAL|TABLE|_?ROWID_?|OID)\b"
_BUILDS_SQL = r"\b(execute(?!\s+(function|procedure)\b)|prepare|call)\b|_to_xml|dblink|u&"


class Origins:
    """Read afresh for each statement: a view or a column made a moment ago must not get round the mask."""

    def __init__(self, target: Target, session: ReadSession) -> None:
        self.target, self._session, self.dialect = target, session, DIALECTS[target.dialect]
        self.catalog = Catalog(target, session)
        self._views: dict[Relation, ResultShape | None] = {}
        self.compares = False
        """Whether anything traced so far compares a masked column, or computes from one."""

    @cached_property
    def masked_tables(self) -> list[Relation]:
        return [each for each in self.catalog.relations if any(column.masked for column in each.columns)]

    def trace(
        self,
        statement: Statement,
        tree: exp.Expr | None,
        *,
        in_view: bool = False,
        in_code: bool = False,
        trusts_variables: bool = False,
    ) -> ResultShape:
        """The result columns of `tree`, which is the statement or the query within it.

        Code is traced routine by routine, so the functions that it calls are not looked into here.
        """
        if in_code or statement.opaque:
            self.check_server_functions(statement.calls)
        else:
            self.check_calls(statement.calls)
        if tree is None:
            self._check_unparsed(statement)
            return UNKNOWN
        if not statement.of_server and not self.is_near(statement.text) and not in_view:
            return UNKNOWN
        tracer = Tracer(self.dialect, self._shape_of, in_view=in_view, trusts_variables=trusts_variables)
        tokens = tokens_of(statement.text, self.dialect.grammar)
        # What stands before the query in CREATE … AS is not part of it.
        start = min((each.meta.get("start", 0) for each in tree.find_all(exp.Identifier)), default=0)
        within = tree is not statement.tree
        shape = tracer.trace(tree, [tokens[0], *(t for t in tokens[1:] if not within or t.start >= start)])
        self.compares |= tracer.compares or (in_view and any(f.origin and not f.stored for f in shape.fields))
        return shape

    def is_near(self, text: str) -> bool:
        """Whether the text names a table with masked columns, or a view."""
        loose = loosely(text)
        # Only the start of a name is looked for: PostgreSQL cuts long names, and quotes in one are doubled.
        return any(start in loose for start in self._sensitive)

    def is_source(self, token: Token) -> bool:
        """Whether it names a table with masked columns, a view, or something of the server's that quotes rows."""
        name = loosely(self.dialect.fold(token.name, quoted=True))
        return bool(name) and (name in self._sources or bool(re.match(_OF_SERVER, name)))

    def check_server_functions(self, calls: frozenset[str]) -> None:
        if found := calls & self.dialect.value_functions:
            raise Refused(f"This database has masked columns, and {min(found)}() could read them.")

    def check_calls(self, calls: frozenset[str]) -> None:
        self.check_server_functions(calls)
        for name in sorted(calls):
            if self._reaches(loosely(name), set()):
                raise Refused(
                    f"This database has masked columns, and {name}() could read them: it names such a table or a "
                    "view, builds SQL, or its body is hidden from this account."
                )

    def could_read(self, body: str, checked: set[str]) -> bool:
        """For code that is not parsed: the body of a function, trigger or event."""
        words = names_in(body)
        return bool(
            not body
            or any(mentions(body, each.name) for each in self.catalog.relations if self._is_sensitive(each))
            or re.search(_BUILDS_SQL, body, re.IGNORECASE)
            or any(re.match(_OF_SERVER, word) for word in words)
            or any(self._reaches(word, checked) for word in words)
        )

    def server_columns(self) -> ResultShape:
        names = sorted(self.dialect.value_columns)
        fields = [TracedColumn(name, f"The column {name}, which can quote any row,", of_server=True) for name in names]
        return ResultShape(fields, exact=False)

    def _check_unparsed(self, statement: Statement) -> None:
        """Its values cannot be traced, so it must be unable to read a masked one."""
        if not statement.of_server and not self.is_near(statement.text):
            return
        # By the start of its name, as in `is_near`.
        text, sensitive = loosely(statement.text), filter(self._is_sensitive, self.catalog.relations)
        near = [each for each in sensitive if _start_of(each.name) in text]
        shape = shape_of(tokens_of(statement.text, self.dialect.grammar))
        if re.fullmatch(r"INSERT ((?!\b(SELECT|TABLE|UPDATE|RETURNING)\b).)*", shape):
            return
        columns = [column.name for each in near for column in each.columns if column.masked]
        # On PostgreSQL any alias can stand for a whole row.
        if (
            statement.of_server
            or (near and (self.dialect.reads_fields_as_calls or re.search(_READS_WHOLE_ROWS, shape)))
            or any(each.view is not None for each in near)
            or any(_start_of(name) in text for name in columns)
        ):
            raise Refused(
                "foureyes could not parse the statement, so it cannot tell what that does with masked columns. "
                "Check its syntax, or write it more simply."
            )

    @cached_property
    def _sources(self) -> set[str]:
        return {loosely(each.name) for each in self.catalog.relations if self._is_sensitive(each)}

    def _reaches(self, function: str, checked: set[str]) -> bool:
        if function in checked:
            return False
        checked.add(function)
        return any(self.could_read(body, checked) for body in self._bodies.get(function, ()))

    @cached_property
    def _bodies(self) -> dict[str, list[str]]:
        bodies: dict[str, list[str]] = {}
        for name, body in self._session.stored_functions():
            bodies.setdefault(loosely(name), []).append(body)
        return bodies

    @cached_property
    def _sensitive(self) -> set[str]:
        names = {each.name for each in self.catalog.relations if self._is_sensitive(each)}
        names |= {entry.split(".")[-2] for entry in self.target.masked if "." in entry}
        return {_start_of(name) for name in names}

    def _is_sensitive(self, relation: Relation) -> bool:
        return relation.view is not None or relation in self.masked_tables

    def _shape_of(self, table: TableName) -> ResultShape | None:
        relation = self.catalog.find(table)
        if relation is None:
            return self.server_columns() if table.is_system(self.dialect) else None
        fields = [
            TracedColumn(
                key_of(each.name),
                f"{relation.label}.{each.name}" if each.masked else None,
                each.masked,
                each.in_star,
                relation.system,
            )
            for each in relation.columns
        ]
        if relation.view is None:
            return ResultShape(fields)
        inner = self._view(relation)
        if not inner.origin:
            return ResultShape(fields)
        if not inner.exact or len(inner.fields) != len(fields):
            raise Refused(f"{inner.origin} is masked, and its place among the columns of {relation.label} is unclear.")
        pairs = zip(fields, inner.fields, strict=True)
        return ResultShape([own if own.origin else replace(source, key=own.key) for own, source in pairs])

    def _view(self, view: Relation) -> ResultShape:
        if view not in self._views:
            self._views[view] = None
            self._views[view] = self._trace_view(view)
        shape = self._views[view]
        if shape is None:
            raise Refused(f"The view {view.label} is defined in terms of itself.")
        return shape

    def _trace_view(self, view: Relation) -> ResultShape:
        if not view.view:
            raise Refused(
                f"This database has masked columns, and the account may not see what the view {view.label} reads. "
                "Grant it SHOW VIEW, or query the tables."
            )
        try:
            [definition] = parse(self.target, view.view)
            query = definition.tree.expression if isinstance(definition.tree, exp.Create) else definition.tree
            return self.trace(definition, query, in_view=True)
        except Refused as refusal:
            raise Refused(f"The view {view.label} cannot be checked for masked values. {refusal.reason}") from None


def _start_of(name: str) -> str:
    return re.split(r"[`\"']", loosely(name))[0]
