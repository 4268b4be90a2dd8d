"""The checks that SQL passes on its way to a preview."""

from foureyes_tools.preview import Preview
from foureyes_tools.sql.attached.stand_ins import with_stand_ins
from foureyes_tools.sql.changes import plans, scripts
from foureyes_tools.sql.statements import parse
from foureyes_tools.sql.target import Target


def preview_change(target: Target, sql: str) -> Preview:
    # Thorough, because a preview runs the statement's functions before anyone has approved them.
    return plans.preview(
        target, sql, scripts.resolve(target, parse(target, with_stand_ins(target, sql)), thorough=True)
    )
