"""Reading a CSV, TSV or xlsx file into named columns of text."""

import csv
import io
import re
import unicodedata
import warnings
import zipfile
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from datetime import datetime, time
from decimal import Decimal
from itertools import islice
from pathlib import PurePosixPath
from typing import Any

from foureyes_tools.errors import ToolError

SUFFIXES = (".csv", ".tsv", ".xlsx")
MAX_BYTES = 10_000_000
MAX_ROWS = 200_000
MAX_COLUMNS = 100
MAX_VALUES = 1_000_000
_MAX_UNZIPPED = 100_000_000
_TOP = 20
"""The header is among this many rows."""
_SEPARATORS = "\t;,|"
_LOOKS_LIKE_DATA = re.compile(r"[-+]?\d[\d\s.,:/-]*(E\+\d+)?|\S+@\S+\.\w+|[0-9a-f]{8}(-[0-9a-f]+){4}", re.I)
_UNCALCULATED = re.compile(rb'<c r="(\w+)"(?![^>]*t="str")[^>]*><f\b[^>]*(?:/>|>[^<]*</f>)(?:<v ?/>|<v></v>)?</c>')
_BLANKS = " \t\r\n\xa0\u200b\ufeff"

Line = tuple[int, list[str]]


class Unreadable(ToolError):
    def __init__(self, file: str, problem: str) -> None:
        super().__init__(f"{file} {problem} Nothing ran.")


@dataclass(frozen=True, eq=False)
class Sheet:
    file: str
    columns: dict[str, Sequence[str | None]]
    lines: Sequence[int]
    """Each row's number in the file, as a spreadsheet shows it."""
    separator: str
    """Empty for xlsx."""
    notes: Sequence[str]
    """What was left out."""


def table_name(file: str) -> str:
    return _identifier(PurePosixPath(file).stem) or "file"


def read(file: str, content: bytes) -> Sheet:
    notes: list[str] = []
    is_workbook = file.lower().endswith(".xlsx")
    separator, rows = ("", _workbook_rows(file, content, notes)) if is_workbook else _text_rows(file, content)
    lines = _filled(file, rows)
    if len(lines) < 2:
        raise Unreadable(file, "needs a header, and at least one row under it.")
    at = _header_at(lines[:_TOP])
    (number, header), body = lines[at], lines[at + 1 :]
    if all(_LOOKS_LIKE_DATA.fullmatch(cell) for cell in header[:1] if cell) and header[0]:
        raise Unreadable(file, f"has no header: line {number} starts with {header[0][:40]}. Add a row of column names.")
    if at:
        notes.append(f"Line {number} is the header, and what stands above it is left out.")
    if len(body) > MAX_ROWS:
        raise _too_large(file)
    columns: dict[str, Sequence[str | None]] = {}
    for place in range(max(len(cells) for _, cells in lines[at:])):
        values = [(cells[place] or None) if place < len(cells) else None for _, cells in body]
        title = header[place] if place < len(header) else ""
        if separator and place >= len(header) and any(values):
            line = next(line for (line, _), value in zip(body, values, strict=True) if value)
            advice = f"Put a value that holds {separator!r} in double quotes, and name every column."
            raise Unreadable(file, f"has more values on line {line} than its header has names. {advice}")
        name = _identifier(title) or f"column_{place + 1}"
        if name in columns:
            raise Unreadable(file, f"has two columns named {name}. Rename one.")
        if title or any(values):
            columns[name] = values
    return Sheet(file, columns, [line for line, _ in body], separator, notes)


def _identifier(title: str) -> str:
    """What can be typed without quotes, and is within PostgreSQL's 63 bytes."""
    name = re.sub(r"\W+", "_", unicodedata.normalize("NFKC", title).lower()).strip("_")
    return f"{'_' * name[:1].isdigit()}{name}".encode()[:60].decode(errors="ignore")


def _filled(file: str, rows: Iterable[Line]) -> list[Line]:
    lines, widest = [], 0
    for number, row in rows:
        cells = [_plain(cell) for cell in row]
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            lines.append((number, cells))
            widest = max(widest, len(cells))
        if len(lines) > MAX_ROWS + _TOP or widest > MAX_COLUMNS or (len(lines) - _TOP) * widest > MAX_VALUES:
            raise _too_large(file)
    return lines


def _plain(cell: str) -> str:
    """Exports write ="007" so that a spreadsheet keeps the zeros."""
    cell = cell.strip(_BLANKS)
    return cell[2:-1] if cell.startswith('="') and cell.endswith('"') else cell


def _too_large(file: str) -> Unreadable:
    limits = f"{MAX_ROWS:,} rows, {MAX_COLUMNS} columns or {MAX_VALUES:,} values"
    return Unreadable(file, f"has more than {limits}. Split it, or take out the columns that are not needed.")


def _header_at(top: Sequence[Line]) -> int:
    """A title fills fewer cells than the rows do, or is set off by an empty row."""
    counts = [sum(map(bool, cells)) for _, cells in top]
    usual = _most_common(counts)
    start = next(at for at, count in enumerate(counts) if count >= usual or (count > 1 and usual < 3))
    has_data = [any(map(_LOOKS_LIKE_DATA.fullmatch, cells)) for _, cells in top]
    if usual > 1:
        # A pair such as "Exported,2024-05-01" can be as wide as the table.
        names = next((at for at in range(start, len(top) - 1) if not has_data[at] and counts[at] >= usual), start)
        return names if has_data[start] and top[names][0] > top[names - 1][0] + 1 else start
    # In a single column, a title is no plain name, and a name follows it: after a gap, or as the last before data.
    for at in range(1, min(5, len(top) - 1)):
        (above, _), (number, cells), (below, _) = top[at - 1 : at + 2]
        is_titled = not any(has_data[:at]) and not re.fullmatch(r"[a-z0-9_]+", top[0][1][0])
        stands_out = number - above > below - number or all(has_data[at + 1 :]) or top[at - 1][1][0].startswith("#")
        if stands_out and (is_titled or " " in top[0][1][0]) and re.fullmatch(r"[^\W\d]+( [^\W\d]+)?", cells[0]):
            return at
    return 0


def _most_common(numbers: Iterable[int]) -> int:
    counts = Counter(numbers)
    return max(counts, key=lambda number: (counts[number], number), default=0)


def _text_rows(file: str, content: bytes) -> tuple[str, Iterator[Line]]:
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise Unreadable(file, "is not UTF-8 text. Save it as “CSV UTF-8” or as xlsx.")
    declared = re.match(r'"?sep=(.)"?(?=[\r\n])', text)
    text = text[declared.end() :] if declared else text
    separator = declared[1] if declared else _separator(file, text[:50_000])

    def rows() -> Iterator[Line]:
        number = 0
        try:
            for number, row in enumerate(_reader(text, separator, strict=True), 1):
                yield number, row
        except csv.Error as error:
            raise Unreadable(file, f"cannot be read from line {number + 1} on ({error}). Check its quotes.") from None

    return separator, rows()


def _reader(text: str, separator: str, *, strict: bool = False) -> Iterator[list[str]]:
    return csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True, strict=strict)


def _separator(file: str, start: str) -> str:
    """The one that cuts the most lines into the same number of cells. `csv.Sniffer` is misled by a title."""

    def agreement(separator: str) -> int:
        rows = [row for row in islice(_reader(start, separator), 200) if any(row)]
        width = _most_common(map(len, rows))
        alike = [row for row in rows if len(row) == width]
        # In a single column of decimal commas, no line that is cut in two could be a header.
        named = any(not _LOOKS_LIKE_DATA.fullmatch(row[0].strip()) for row in alike[:_TOP])
        return len(alike) if width > 1 and named else 0

    scores = {separator: agreement(separator) for separator in _SEPARATORS}
    best = max(scores, key=scores.__getitem__)
    return best if scores[best] else "\t" if file.lower().endswith(".tsv") else _of_header(start)


def _of_header(start: str) -> str:
    """For a single column, or rows that leave their last cells out."""
    first = start.lstrip().partition("\n")[0]
    return next((each for each in _SEPARATORS if each in first and f"{each} " not in first), ";")


def _workbook_rows(file: str, content: bytes, notes: list[str]) -> Iterator[Line]:
    import openpyxl  # It takes a fifth of a second, which every start would pay.

    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            if sum(each.file_size for each in archive.infolist()) > _MAX_UNZIPPED:
                raise _too_large(file)
        with warnings.catch_warnings(action="ignore"):
            book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
        with closing(book):
            yield from _only_sheet(file, book, notes)
    except ToolError:
        raise
    except Exception:  # A damaged workbook fails with the errors of zipfile, the XML parser and openpyxl alike.
        raise Unreadable(file, "is not an xlsx workbook, or has a password. Save it again without one.") from None


def _only_sheet(file: str, book: Any, notes: list[str]) -> Iterator[Line]:
    visible = [each for each in book.worksheets if each.sheet_state == "visible"]
    for each in visible:
        each.reset_dimensions()  # Some programs store wrong ones, which would cut rows off.
    filled = [each for each in visible if any(map(any, islice(each.values, 1000)))]
    if len(filled) > 1:
        raise Unreadable(file, f"has {len(filled)} sheets with data. Save the one that is meant as a file of its own.")
    for sheet in filled:
        notes += _beyond_values(file, sheet)
        for number, row in enumerate(sheet.rows, 1):
            if failed := next((cell for cell in row if cell.data_type == "e"), None):
                raise Unreadable(file, f"has the error {failed.value} in cell {failed.coordinate}. Correct it.")
            yield number, [_text_of(cell) for cell in row]


def _beyond_values(file: str, sheet: Any) -> Iterator[str]:
    """Where a person sees something other than the saved values. In read-only mode openpyxl does not say."""
    with sheet._get_source() as source:
        xml = source.read()
    if formula := _UNCALCULATED.search(xml):
        advice = "Open it in a spreadsheet, and save it again."
        raise Unreadable(file, f"has a formula with no saved result in cell {formula[1].decode()}. {advice}")
    if re.search(rb'<row [^>]*hidden="(1|true)"', xml):
        yield "Its hidden and filtered-out rows are included."
    if merged := re.search(rb'<mergeCell ref="([A-Z]+(\d+):[A-Z]+(?!\2")\d+)"', xml):
        yield f"Of merged cells, such as {merged[1].decode()}, only the first has the value. The others are NULL."


def _text_of(cell: Any) -> str:
    match value := cell.value:
        case None:
            return ""
        case bool():
            return str(value).lower()
        case int() | float() if abs(value) >= 10**15:
            return f"{value:.14E}"  # A spreadsheet keeps 15 digits, so this may not be the number that was typed.
        case int() | float():
            digits = format(Decimal(f"{value:.15g}"), "f")
            return digits.zfill(len(cell.number_format)) if re.fullmatch("0+", cell.number_format or "") else digits
        case datetime() if value.time() == time():
            return value.date().isoformat()
    return str(value)
