"""The tables behind a name, so that a rule about a table also holds for its views and partitions."""

from collections import defaultdict
from collections.abc import Iterable

from foureyes_tools.sql.dialects import DIALECTS
from foureyes_tools.sql.dialects.base import ReadSession
from foureyes_tools.sql.names import TableName, tables_in_tree
from foureyes_tools.sql.refusal import Refused
from foureyes_tools.sql.sessions import read_session
from foureyes_tools.sql.statements import parse
from foureyes_tools.sql.target import Target


class Lineage:
    """Like a rule, it goes by names without their schema. None stands for tables that cannot be known."""

    def __init__(self, target: Target, session: ReadSession) -> None:
        self._target = target
        self._views: defaultdict[str, list[str]] = defaultdict(list)
        self._parents: defaultdict[str, list[str]] = defaultdict(list)
        for _, name, _, query in session.tables():
            if query is not None:
                self._views[name.casefold()].append(query)
        for _, name, _, parent in session.inheritance():
            self._parents[name.casefold()].append(parent)

    @classmethod
    def of(cls, target: Target, *, writer: bool) -> "Lineage":
        with read_session(target, writer=writer) as session:
            return cls(target, session)

    @property
    def views(self) -> dict[str, list[str]]:
        """The queries of those with each name."""
        return dict(self._views)

    def under(self, view: str) -> list[TableName | None]:
        """What a view reads, through other views too."""
        found: list[TableName | None] = []
        waiting = [view]
        while waiting:
            for query in self._views.get(waiting.pop().casefold(), ()):
                new = [each for each in dict.fromkeys(self._read_by(query)) if each not in found]
                found += new
                waiting += [each.name for each in new if each]
        return found

    def with_parents(self, name: str | None) -> list[str | None]:
        """The table, and those that it is a partition of or inherits from."""
        found = [name]
        for child in found:
            found += [each for each in self._parents.get((child or "").casefold(), ()) if each not in found]
        return found

    def read_through(self, names: Iterable[str]) -> list[str | None]:
        """These, and every table whose rows a read of them can show."""
        dialect = DIALECTS[self._target.dialect]
        found: list[str | None] = []
        for name in names:
            for each in (name, *(table.label(dialect) if table else None for table in self.under(name))):
                found += self.with_parents(each)
        return list(dict.fromkeys(found))

    def _read_by(self, query: str) -> Iterable[TableName | None]:
        try:
            tree = parse(self._target, query)[0].tree
        except Refused:  # Also for a definition that the account may not see, which is empty.
            return [None]
        return tables_in_tree(tree, DIALECTS[self._target.dialect]) if tree else [None]
