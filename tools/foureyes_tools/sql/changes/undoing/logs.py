"""Telling a log, whose new rows an undo leaves, from a table that triggers keep in step with another."""

import re

from foureyes_tools.sql.changes.session import ChangeSession
from foureyes_tools.sql.tables import Table

_LOG_WORDS = re.compile(
    r"(\w*audit\w*|(change|event|access)?logs?|hist|history|histories|journals?|ledgers?|trails?|events?|changes"
    r"|versions|revisions|archived?|archives|deleted|deletions|outbox|activity|activities)"
)


def is_log(session: ChangeSession, table: Table, *, records_changes: bool = False) -> bool:
    """Of a table to which triggers add rows. `records_changes`: they do so for updates or deletes."""
    if not session.may("delete", table):
        return True
    # A row whose key the trigger chose would be in that trigger's way the next time.
    for unique in table.uniques:
        columns = [table.columns[name] for name in unique.columns]
        if not any(each.serial or each.unknown_default or re.search("(?i)time", each.type) for each in columns):
            return False
    # SQLite numbers any INTEGER PRIMARY KEY, even one that is its parent's.
    if any(set(key.columns) == set(table.key) for key in table.parents):
        return False
    words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", f"{table.id.schema} {table.name}")
    return records_changes or any(_LOG_WORDS.fullmatch(word.lower()) for word in words)
