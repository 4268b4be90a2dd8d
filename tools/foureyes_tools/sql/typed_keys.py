"""A row's key as people type it, and the forms in which a card may have shown it."""

import re
from collections.abc import Mapping
from datetime import UTC, datetime
from decimal import Decimal
from itertools import islice, product
from uuid import UUID

from foureyes_tools.errors import ToolError
from foureyes_tools.past import Key

_QUOTED = r"""[xX]'\w*'|'(?:[^']|'')*'|"(?:[^"]|"")*"|`[^`]*`|[“”][^“”]*[“”]|[‘’][^‘’]*[‘’]"""
_NAME = r"""(?:\w+\.)?["`]?(\w+)["`]?"""
_UUID = re.compile(r"(?i)\{?[\da-f]{8}(-?[\da-f]{4}){3}-?[\da-f]{12}\}?")
_HEX = re.compile(r"(?i)(?:0x|\\x|x')((?:[\da-f]{2})+)'?")
_NUMBER = re.compile(r"[-+]?\d{1,40}(\.\d{0,40})?")
_TEXT = re.compile(r"(?i)char|text|clob|enum")
_TRUTHS = (("true", "1", "t"), ("false", "0", "f"))
_MOST_FORMS = 64


def is_text(declared: str) -> bool:
    return bool(_TEXT.search(declared))


def is_uuid(value: str) -> bool:
    return bool(_UUID.fullmatch(value))


def unquoted(text: str) -> str:
    if not re.fullmatch(_QUOTED, text) or text[0] in "xX":
        return text
    return text[1:-1].replace(2 * text[0], text[0])


def read_key(text: str, columns: Mapping[str, str] | None) -> list[Key]:
    """What it may mean, likeliest first. `columns` has the key's columns with their types, or is None if unknown."""
    values = _values(text.strip(), columns)
    types = list(columns.values()) if columns else [""] * len(values)
    keys = list(islice(product(*map(_forms, values, types)), _MOST_FORMS))
    # Text may itself hold what looks like a name, quotes or brackets.
    return (
        list(dict.fromkeys([*keys, (text.strip(),)]))
        if not columns or (len(types) == 1 and is_text(types[0]))
        else keys
    )


def _values(text: str, columns: Mapping[str, str] | None) -> list[str]:
    names = {name.casefold(): name for name in columns or ()}
    text = re.sub(r"(?i)^where\s+", "", text).removesuffix(";")
    text = text[1:-1].strip() if re.fullmatch(r"(?s)[(（].*[)）]", text) else text
    one_text = columns is not None and len(columns) == 1 and is_text(*columns.values())
    between = r"\s*[,，]\s*|\s+(?i:and)\s+|\s+(?=\w+\s*=)"
    parts = [text] if one_text else _split(text, between)
    pairs = [re.fullmatch(rf"(?s){_NAME}\s*=\s*(.+)", part) or _after_name(part, names) for part in parts]
    named = {pair[1].casefold(): pair[2] for pair in pairs if pair}
    if all(pairs) and (columns is None or named.keys() == names.keys()) and len(named) == len(parts):
        return [named[name] for name in names or named]
    if columns is None:
        return parts
    if len(parts) == 1 < len(columns):
        parts = _split(text, r"\s+|/")
    if len(parts) != len(columns) or any(pair and not (one_text and pair[2].strip("=") == "") for pair in pairs):
        example = ", ".join(f"{name}=…" for name in columns)
        raise ToolError(f"A row of that table is found by its key, as in `{example}`. Give one whole key, or none.")
    return parts


def _after_name(part: str, names: Mapping[str, str]) -> re.Match[str] | None:
    """As in `id 42` or `id: 42`."""
    found = re.fullmatch(r"(?s)(\w+)(?:\s*:\s+|\s+)(.+)", part)
    return found if found and found[1].casefold() in names else None


def _split(text: str, between: str) -> list[str]:
    cuts = [each.span() for each in re.finditer(rf"(?<!\w)(?:{_QUOTED})|({between})", text) if each[1]]
    starts, ends = [0, *(end for _, end in cuts)], [*(start for start, _ in cuts), len(text)]
    return [text[start:end] for start, end in zip(starts, ends, strict=True) if start < end]


def _forms(typed: str, declared: str) -> list[str]:
    value = unquoted(typed)
    bare = value.removeprefix("#") or value
    if is_text(declared):
        # Leading zeros tell texts apart.
        return list(dict.fromkeys([value, bare if typed == value else value]))
    forms = []
    if found := _HEX.fullmatch(bare):
        forms.append(f"0x{found[1].upper()}")
    elif re.search(r"(?i)binary|blob|bytea", declared):
        is_hex = is_uuid(bare) or re.fullmatch(r"(?i)([\da-f]{2})+", bare)
        forms += [f"0x{re.sub('[-{}]', '', bare).upper()}"] if is_hex else []
        forms.append(f"0x{value.encode(errors='replace').hex().upper()}")
    elif is_uuid(bare):
        forms += [str(UUID(bare)), f"0x{UUID(bare).hex.upper()}"]
    if _NUMBER.fullmatch(bare):
        whole, _, fraction = f"{Decimal(bare):f}".partition(".")
        fraction = fraction.rstrip("0")
        # Not every server says the scale, and each pads to it.
        widths = [0] if "int" in declared.lower() else [*range(7)]
        forms += [f"{whole}.{fraction.ljust(width, '0')}".removesuffix(".") for width in widths]
    if re.match(r"(?i)bool|tinyint", declared):
        forms += next((each for each in _TRUTHS if bare.lower() in each), ())
    if re.match(r"(?i)timestamp|datetime", declared):
        forms += _moments(bare, declared)
    forms.append(re.sub(r"^(\d{4}-\d\d-\d\d)T", r"\1 ", bare))
    return list(dict.fromkeys([*forms, value]))


def _moments(typed: str, declared: str) -> list[str]:
    """People leave out zeros, and a server pads a fraction to the column's precision. A zone is converted to UTC."""
    try:
        moment = datetime.fromisoformat(typed)
        moment = moment.astimezone(UTC) if moment.tzinfo else moment
    except (ValueError, OverflowError):
        return []
    whole, fraction = moment.replace(tzinfo=None).isoformat(" ", "seconds"), f"{moment.microsecond:06}".rstrip("0")
    zone = "+00" if re.search(r"(?i)with time zone|timestamptz", declared) else ""
    return [f"{whole}.{fraction.ljust(width, '0')}".removesuffix(".") + zone for width in range(7)]
