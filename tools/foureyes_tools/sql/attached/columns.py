"""Choosing each file column's type. It follows the real column that it meets, so that the server converts nothing."""

import re
from collections import Counter
from collections.abc import Mapping

from foureyes_tools.sql.attached.sheets import Sheet
from foureyes_tools.sql.attached.usage import Usage, UsedColumn
from foureyes_tools.sql.attached.values import FileColumn, Typed
from foureyes_tools.sql.catalog import Relation
from foureyes_tools.sql.dialects.file_rows import SentColumn
from foureyes_tools.sql.refusal import Refused

_NUMBER = re.compile(
    r"((unsigned )?((tiny|small|medium|big) ?)?int(eger|\d)?|decimal|numeric|float|double|real|year|money)\b"
)
_DATE = re.compile(r"date(time)?\b|timestamp\b|timestamptz")


def column_for(
    sheet: Sheet, name: str, usage: Usage, collations: Mapping[tuple[str, str], str], *, named: bool
) -> SentColumn:
    """A column that is not `named` comes in through `*`, and is shown as text where it has no clear type."""
    column = FileColumn(sheet, name)
    pairs = [each for each in usage.pairs if (each.own.source, each.own.name) == (sheet, name)]
    if (named or pairs) and (rounding := column.rounding()):
        raise Refused(rounding)
    if not pairs:
        numeric = (sheet, name) in usage.in_arithmetic
        try:
            if (sheet, name) in usage.only_as_text and not column.is_plain_integers():
                typed = column.as_text()
            else:
                typed = column.as_numbers() if numeric and column.as_it_looks().kind == "text" else column.as_it_looks()
        except Refused:
            if named:
                raise
            typed = column.as_text()
        usual = Counter(collations.values()).most_common(1)
        return SentColumn(name, typed, collation=usual[0][0] if usual else "")
    first, *others = (each.real for each in sorted(pairs, key=lambda pair: not pair.compared))
    typed = _like(column, first)
    for other in others:
        if _like(column, other).values != typed.values:
            raise Refused(
                f"{name} of {sheet.file} meets both {_label(first)} and {_label(other)}, whose types would give it "
                "different values. Put a CAST around one use."
            )
    assert isinstance(first.source, Relation)
    return SentColumn(name, typed, first.column.type, collations.get((first.source.name, first.name), ""))


def _like(column: FileColumn, real: UsedColumn) -> Typed:
    declared = real.column.type.lower()
    if declared.endswith("]"):
        return column.as_text()
    if _NUMBER.match(declared):
        return column.as_numbers()
    if _DATE.match(declared):
        return column.as_dates()
    return column.as_text() if declared else column.as_it_looks()


def _label(real: UsedColumn) -> str:
    assert isinstance(real.source, Relation)
    return f"{real.source.name}.{real.name}"
