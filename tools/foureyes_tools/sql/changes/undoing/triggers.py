"""What an undo needs to know of triggers before it runs."""

import re

from foureyes_tools.sql.changes.capture import Capture
from foureyes_tools.sql.changes.session import ChangeSession
from foureyes_tools.sql.changes.unknowns import triggers_on
from foureyes_tools.sql.tables import Event, Table, Trigger

_FAILS = re.compile(r"(?i)\bSIGNAL\b|\bRAISE\s*(\(|'|EXCEPTION\b|SQLSTATE\b|USING\b)")
_SKIPS = re.compile(r"(?i)\bRETURN\s+NULL\b|\bRAISE\s*\(\s*IGNORE\b")
_CONDITION = re.compile(r"(?i)\b(IF|WHEN|WHERE|CASE)\b")


def may_fire(session: ChangeSession, table: Table, event: Event) -> bool:
    return session.triggers(table) is None or bool(triggers_on(session, table, event))


def is_barrier(trigger: Trigger, event: Event) -> bool:
    """Whether it keeps a table append-only by failing every time, or turns a delete into something else."""
    code = re.sub(r"'[^']*'", "''", trigger.body or "")
    always_fails = _FAILS.search(code) and not _CONDITION.search(code)
    return bool(always_fails or (event == "delete" and trigger.opaque and _SKIPS.search(code)))


def is_barring_rule(action: str, event: str) -> bool:
    """Whether a PostgreSQL rule puts something else, or nothing, in place of the write."""
    return action.lstrip().startswith("INSTEAD") and event.upper() not in action


def unwatchable(capture: Capture) -> str | None:
    """Why the capture of an undo would have a gap. It has to be known first: not every table can roll back."""
    for table, counted in capture.foreseen_gaps().items():
        if not counted.only_added or table in capture.reach.own:
            return f"An undo would change {table.name}, which {counted.why}."
    return None
