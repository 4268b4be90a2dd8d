"""Which columns of a read's result are masked."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from foureyes_tools.sql.dialects import DIALECTS
from foureyes_tools.sql.dialects.base import ReadSession
from foureyes_tools.sql.lexer import shape_of, tokens_of
from foureyes_tools.sql.masking.code import check_code
from foureyes_tools.sql.masking.origins import Origins
from foureyes_tools.sql.masking.scopes import UNKNOWN, ResultShape, key_of
from foureyes_tools.sql.refusal import Refused
from foureyes_tools.sql.statements import Statement
from foureyes_tools.sql.target import Target


@dataclass(frozen=True)
class Mask:
    shape: ResultShape = UNKNOWN
    tabular_plan_only: bool = False

    def positions(self, columns: Sequence[str]) -> set[int]:
        """Which of the columns that the server sent are masked."""
        if self.tabular_plan_only and len(columns) == 1:
            raise Refused("A detailed plan can quote the masked values that it compares. Use plain EXPLAIN.")
        keys = [key_of(column) for column in columns]
        masked = {at: each.key for at, each in enumerate(self.shape.fields) if each.origin}
        if not self.shape.exact:
            if "" in masked.values():
                raise Refused(f"{self.shape.origin} is masked. Give what is computed from it a name with AS.")
            return {at for at, key in enumerate(keys) if key in masked.values()}
        if masked and (
            len(keys) != len(self.shape.fields) or any(key not in ("", keys[at]) for at, key in masked.items())
        ):
            raise Refused(f"{self.shape.origin} is masked, and the result's columns are not those that were traced.")
        return set(masked)


def mask_for(target: Target, session: ReadSession, statement: Statement) -> Mask:
    """Refuses a read that could give a masked value away."""
    if not target.masked:
        return Mask()
    dialect, origins = DIALECTS[target.dialect], Origins(target, session)
    if statement.opaque:
        check_code(origins, statement)
    if statement.tree is None and not statement.is_query:
        if re.search(dialect.value_sources, shape_of(tokens_of(statement.text, dialect.grammar))):
            raise Refused("That report can quote any row, and this database has masked columns. Ask who is blocking.")
        origins.check_calls(statement.calls)
        return Mask(origins.server_columns())
    shape = origins.trace(statement, statement.tree)
    return Mask(tabular_plan_only=dialect.plans_quote_rows and origins.compares) if statement.explains else Mask(shape)
