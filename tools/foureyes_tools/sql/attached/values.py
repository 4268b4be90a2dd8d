"""A file's column of text as numbers, dates or text. Where that takes a guess, it is refused."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Literal

from foureyes_tools.sql.attached.sheets import Sheet
from foureyes_tools.sql.refusal import Refused

ValueKind = Literal["integer", "decimal", "date", "timestamp", "text"]

_NULLS = {"NULL", "null", "\\N"}
_TRUTHS = {"true": "1", "false": "0"}
_INTEGER = re.compile(r"-?[0-9]+")
_GAP = "[ '’\xa0\u202f]"
_WITH_MARK = {
    mark: re.compile(
        rf"[-+]?(?:[0-9]+|[1-9][0-9]{{0,2}}(?:(?:[{other}]|{_GAP})[0-9]{{3}})+|(?=[{mark}]))(?:[{mark}][0-9]+)?"
    )
    for mark, other in (".,", ",.")
}
_SCIENTIFIC = re.compile(r"-?[1-9](?:[.,][0-9]+)?[Ee]\+(?:1[0-9]|[2-9][0-9])")
_EXPONENT = re.compile(r"-?[0-9]+(?:\.[0-9]+)?(?:[Ee][-+]?[0-9]{1,2})?")
_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:[ T]\d\d:\d\d(?::\d\d(?:\.\d+)?)? ?(?:Z|[-+]\d\d(?::?\d\d)?)?)?")
_KEPT_DIGITS = 15
_BIGINT_DIGITS = 18


@dataclass(frozen=True)
class Typed:
    kind: ValueKind
    values: Sequence[str | None]
    """As SQL writes them."""

    @property
    def digits(self) -> tuple[int, int]:
        """Of numbers: the most before the point, and the most after it."""
        parts = [each.lstrip("-").partition(".") for each in self.values if each]
        return max((len(each[0]) for each in parts), default=1), max((len(each[2]) for each in parts), default=0)


class FileColumn:
    def __init__(self, sheet: Sheet, name: str) -> None:
        self._sheet, self._name, self._values = sheet, name, sheet.columns[name]

    def rounding(self) -> str | None:
        """A sentence, if a spreadsheet has cut its long numbers to 15 digits or fewer."""
        long = [each for each in self._values if each and len(each) > _KEPT_DIGITS and each.isdecimal()]
        tails = "".join(each.lstrip("0")[_KEPT_DIGITS:] for each in set(long))
        # One id in ten ends in a zero by chance.
        rounded = long[0] if len(tails) >= 3 and not tails.strip("0") else None
        if value := next(filter(_SCIENTIFIC.fullmatch, filter(None, self._values)), rounded):
            advice = "Export it again, with that column formatted as text."
            return f"{self._about(value)}, which a spreadsheet has rounded, so its last digits are lost. {advice}"
        return None

    def is_plain_integers(self) -> bool:
        """Then it reads the same as numbers and as text."""
        return all(map(_INTEGER.fullmatch, self._filled()))

    def as_text(self) -> Typed:
        return Typed("text", self._values)

    def as_numbers(self) -> Typed:
        if all(map(_INTEGER.fullmatch, self._filled())):
            numbers = self._converted(lambda each: re.sub(r"^(-?)0+(?=.)", r"\1", each) if "0" in each[:2] else each)
        elif all(each.lower() in _TRUTHS for each in self._filled()):
            numbers = self._converted(lambda each: _TRUTHS[each.lower()])
        elif any("e" in each.lower() for each in self._filled()) and all(map(_EXPONENT.fullmatch, self._filled())):
            numbers = self._converted(lambda each: format(Decimal(each), "f"))
        else:
            mark = self._decimal_mark()
            numbers = self._converted(lambda each: re.sub(rf"[^-0-9{mark}]", "", each).replace(mark, "."))
        before, after = Typed("decimal", numbers).digits
        if before > 35 or after > 30:
            raise Refused(f"{self._about(max(self._filled(), key=len))}, which has too many digits for a number.")
        return Typed("integer" if before <= _BIGINT_DIGITS and not after else "decimal", numbers)

    def as_dates(self) -> Typed:
        if odd := next((each for each in self._filled() if not _ISO.fullmatch(each)), None):
            raise Refused(
                f"{self._about(odd)}, where a date is needed. Write dates as 2024-01-31, with the year first."
            )
        timed = any(len(each) > len("2024-01-31") for each in self._filled())
        return Typed("timestamp" if timed else "date", self._converted(str))

    def as_it_looks(self) -> Typed:
        """Where no real column says what is meant. Raises `Refused` for numbers that can be read in two ways."""
        filled = list(self._filled())
        if filled and all(map(_ISO.fullmatch, filled)):
            return self.as_dates()
        is_code = any(re.match(r"\+|0[0-9]|[0-9]{36}", each) for each in filled)
        if filled and not is_code and any(all(map(each.fullmatch, filled)) for each in _WITH_MARK.values()):
            return self.as_numbers()
        return self.as_text()

    def _decimal_mark(self) -> str:
        misfits = {
            mark: next((each for each in self._filled() if not pattern.fullmatch(each)), None)
            for mark, pattern in _WITH_MARK.items()
        }
        if None not in misfits.values():
            never = (each for each in self._filled() if not any(p.fullmatch(each) for p in _WITH_MARK.values()))
            if odd := next(never, None):
                raise Refused(f"{self._about(odd)}, where a number is needed. Correct that line, or take it out.")
            raise Refused(
                f"{self._about(str(misfits['.']))}, but also {misfits[',']}. Use one decimal mark throughout."
            )
        if any(misfits.values()):
            return "," if misfits["."] else "."
        # Programs that separate with semicolons write decimal commas, so only there can 1.234 be a thousand.
        marks = ",." if self._sheet.separator == ";" else ","
        if unclear := next((each for each in self._filled() if any(mark in each for mark in marks)), None):
            raise Refused(
                f"{self._about(unclear)}, whose mark may be for decimals or for thousands. "
                "Save the numbers without a thousands mark, or with two or four decimals."
            )
        return "."

    def _filled(self) -> Iterator[str]:
        return (each for each in self._values if each and each not in _NULLS)

    def _converted(self, convert: Callable[[str], str]) -> list[str | None]:
        return [convert(each) if each and each not in _NULLS else None for each in self._values]

    def _about(self, value: str) -> str:
        line = self._sheet.lines[self._values.index(value)]
        return f"On line {line} of {self._sheet.file}, {self._name} is {value[:40]}"
