"""The views and stored functions that a statement reaches, however deep."""

import re

from foureyes_tools.sql.changes.writes import Write
from foureyes_tools.sql.lineage import Lineage
from foureyes_tools.sql.tables import Table, may_mention

_CALL = re.compile(r"(\w+)[`\"]?\s*\(")


class Indirect:
    """Names are found by searching text, so it may list too much."""

    def __init__(self, write: Write) -> None:
        self.functions = dict(write.functions)
        """And whether each is declared repeatable."""
        self.views: list[str] = []
        """Their queries."""
        self._bodies = list(write.function_code.values())
        if write.plain:
            return
        session = write.session
        unseen = Lineage.of(session.target, writer=True).views
        waiting = [*self._bodies, *(each.table.name for each in write.references if each.table.is_view)]
        while waiting:
            text = waiting.pop()
            queries = [query for name in list(unseen) if may_mention(text, name) for query in unseen.pop(name)]
            calls = sorted({name.casefold() for name in _CALL.findall(text)} - set(map(str.casefold, self.functions)))
            called = session.stored_functions(calls) if calls else {}
            bodies = list(session.function_code(called).values()) if called else []
            self.functions |= called
            self.views += queries
            self._bodies += bodies
            waiting += [*queries, *bodies]

    def functions_read(self, table: Table) -> bool:
        texts = [*self._bodies, *self.views] if self._bodies else []
        return any(not text or may_mention(text, table.name) for text in texts)
