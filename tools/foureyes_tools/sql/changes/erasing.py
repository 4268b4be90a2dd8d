"""What is different about a change that keeps nothing. docs/erasing.md has the promises."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from sqlglot import exp

from foureyes_tools.preview import Preview
from foureyes_tools.sql.column_names import is_personal, words_of
from foureyes_tools.sql.statements import Statement
from foureyes_tools.sql.tables import Table
from foureyes_tools.sql.target import Target

NO_UNDO = "No copy of its rows is kept."
_UUID = re.compile(r"(?i)[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|0x[0-9a-f]{32}")
_AN_ID = re.compile(r"(?:id|pk|key)$|^id_")
_WHOLE_NUMBER = re.compile(r"(?i)int|serial|numeric|decimal|number")


def without_undo(target: Target, shown: Preview) -> Preview:
    return replace(shown, no_undo=NO_UNDO) if target.keeps_nothing else shown


def may_show(table: Table, column: str, text: str) -> bool:
    """Whether it is part of a key that only numbers the row. Any other key may be an address or a name."""
    names = [column]
    for key in table.parents:
        names += [referenced for own, referenced in zip(key.columns, key.referenced, strict=False) if own == column]
    if column not in table.key or any(map(is_personal, names)):
        return False
    # Under another name than that of an id, a long number may be someone's telephone or account.
    digits = r"-?\d+" if all(_AN_ID.search(words_of(name)) for name in names) else r"\d{1,6}"
    is_number = _WHOLE_NUMBER.search(table.columns[column].type) and re.fullmatch(digits, text)
    return bool(is_number or _UUID.fullmatch(text))


def hidden_in_result(statement: Statement, columns: Sequence[str]) -> set[int]:
    """Of what a script's checking query returns, only counts are shown."""
    tree = statement.tree
    selected = tree.expressions if isinstance(tree, exp.Select) and not tree.is_star else ()
    counts = {at for at, each in enumerate(selected) if isinstance(each.unalias(), exp.Count)}
    return set(range(len(columns))) - counts


def about_copies(written_by_triggers: Sequence[str]) -> Iterator[str]:
    if written_by_triggers:
        yield (
            f"Its triggers write to {', '.join(written_by_triggers)}, and may copy these rows there. "
            "Such a copy stays in the database, unless a later statement removes it."
        )
