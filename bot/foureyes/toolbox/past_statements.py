"""A past change's statement. Its readers are not those of its card, so it keeps no literal that they may not see."""

import re
from collections.abc import Sequence
from functools import cache, partial

from foureyes.approvals import masking
from foureyes.approvals.keeping import keeps_nothing
from foureyes.approvals.request import Request
from foureyes.approvals.service import Approvals
from foureyes.toolbox.past_changes import PastStep
from foureyes_tools import Touch
from foureyes_tools.sql import named_table
from foureyes_tools.sql.lexer import mentions, names_in
from foureyes_tools.sql.named_table import NamedTable
from foureyes_tools.sql.redaction import without_passwords, without_values
from foureyes_tools.sql.target import Target

_LONGEST = 2000
_BY_POSITION = re.compile(r"(?i)\b(values?|select|call)\b")
"""Values can be given without their column's name."""


class Statements:
    """For one look-up of one table."""

    def __init__(self, approvals: Approvals, target: Target, table: NamedTable) -> None:
        self._approvals, self._target, self._table = approvals, target, table
        self._can_read = cache(partial(named_table.can_read, target))

    def of(self, step: PastStep) -> str:
        request, revision = step.request, step.request.revision
        if request.undoes:
            return f"undo {request.undoes}"
        text = (step.shown and step.shown.statement) or revision.arguments.get("sql")
        if not isinstance(text, str):
            return f"call {request.tool}"
        own = self._table.id.name.casefold()
        others = [each for each in revision.facts.of(self._target.name).touches if (each.table or "").casefold() != own]
        erased = keeps_nothing(request) or step.erased or step.may_quote_erased
        restricted = revision.restricted_rows or self._table.no_values
        if erased or restricted or self._may_hold_masked(request, text, others) or self._names_closed(text, others):
            text = without_values(self._target, text)
        text = without_passwords(text)
        return f"{text[:_LONGEST]}…" if text[_LONGEST:] else text

    def _may_hold_masked(self, request: Request, text: str, others: Sequence[Touch]) -> bool:
        target, own = self._target, self._table.id.name
        # What was masked then counts too, since a column that is dropped leaves the settings.
        masked = [each.split(".")[-2:] for each in (*target.masked, *request.revision.masked)]
        masked += [[own, name] for name in self._table.masked]
        by_position = bool(_BY_POSITION.search(text))
        # A column that has been masked since may also have been renamed.
        by_table = by_position or masking.may_reveal(self._approvals, request)
        return (
            any(mentions(text, column) or (by_table and mentions(text, table)) for table, column in masked)
            or any(target.is_secret(own, name) for name in names_in(text))
            or (by_position and any("insert" in each.kinds for each in others))
        )

    def _names_closed(self, text: str, others: Sequence[Touch]) -> bool:
        """Access was only checked for the table that was asked about."""
        names = {each.table for each in others if each.table and ("read" in each.kinds or mentions(text, each.table))}
        return not (all(map(self._target.reads_freely, names)) and self._can_read(frozenset(names)))
