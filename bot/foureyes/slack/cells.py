"""Writing a value so that no two different ones look alike, on a card or in a spreadsheet."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterable, Sequence

from foureyes.slack import blocks
from foureyes.slack.blocks import Block, File
from foureyes_tools import Cell, Note

_CELL_CHARACTERS = 120
_ESCAPES = {"\n": "\\n", "\r": "\\r", "\t": "\\t", '"': '\\"', "\\": "\\\\"}
# Letters and marks that draw nothing, which `isprintable` lets through.
_BLANK = re.compile("[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0d\uffa0\U000e0100-\U000e01ef]")
_NUMBER = re.compile(r"-?\d+(\.\d+)?([eE][-+]?\d+)?")


def shown(cell: Cell) -> str:
    """Text is bare, or quoted with escapes where bare text could mislead."""
    if cell is None:
        return "NULL"
    if isinstance(cell, Note):
        return f"({cell.note})"
    misleads = not cell or cell != " ".join(cell.split()) or cell.upper() == "NULL" or cell[0] in '"('
    if not misleads and cell.isprintable() and not _BLANK.search(cell):
        return cell
    return '"' + "".join(_ESCAPES.get(char) or _visible(char) for char in cell) + '"'


def revealed(statement: str) -> str:
    """A statement with its invisible characters spelt out, since they can hide or reorder what it says."""
    lines = statement.replace("\r\n", "\n")
    return "".join(char if char in "\n\t" or _visible(char) == char else f"‹U+{ord(char):04X}›" for char in lines)


def fitted(
    header: Sequence[str], rows: Iterable[Sequence[str]], room: int, most: int
) -> tuple[Block | None, int, bool]:
    """As much of a table as fits in `room` characters: the block, how many rows it has, and whether any is clipped."""
    kept: list[list[str]] = []
    clipped = False
    for row in (header, *(row for row, _ in zip(rows, range(most), strict=False))):
        line = [blocks.clip(cell, _CELL_CHARACTERS) for cell in row[: blocks.TABLE_COLUMNS]]
        room -= blocks.size(blocks.table([line])["rows"])
        if room < 0:
            break
        kept.append(line)
        clipped |= line != list(row)
    return (blocks.table(kept) if len(kept) > 1 else None), max(len(kept) - 1, 0), clipped


def csv_file(name: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> File:
    text = io.StringIO()
    # Quoted throughout, so that a spreadsheet that splits on semicolons cannot start a cell inside a value.
    csv.writer(text, quoting=csv.QUOTE_ALL).writerows([inert(cell) for cell in row] for row in (header, *rows))
    # Excel needs the byte-order mark to read UTF-8.
    return File(name, text.getvalue().encode("utf-8-sig", "backslashreplace"))


def inert(cell: str) -> str:
    """A leading apostrophe keeps a spreadsheet from running the cell as a formula."""
    start = unicodedata.normalize("NFKC", cell.lstrip()[:1])
    risky = start in ("=", "+", "-", "@") or cell[:1] in ("\t", "\r", "\n")
    return f"'{cell}" if risky and not _NUMBER.fullmatch(cell) else cell


def _visible(char: str) -> str:
    return char if char.isprintable() and not _BLANK.match(char) else ascii(char)[1:-1]
