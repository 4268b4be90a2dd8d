import pytest

from foureyes_tools import ToolError
from foureyes_tools.sql.typed_keys import read_key

ID, CODE, LINE = {"id": "integer"}, {"code": "varchar"}, {"order_id": "int", "sku": "text"}
UUID = "0b7e6f3a-1c2d-4e5f-8a9b-0c1d2e3f4a5b"
BYTES = "0x" + UUID.replace("-", "").upper()


@pytest.mark.parametrize(
    ("columns", "key", "spellings"),
    [
        (
            ID,
            ("42",),
            ["42", "#42", "id=42", "ID = '42'", '"42"', "“42”", "`42`", "042", "+42", "42.0", "４２", "(42)"],
        ),
        (ID, ("42",), ["id 42", "id: 42", "where orders.id = 42;", "id=#42"]),
        (ID, ("-7",), ["-7", "id=-07"]),
        (CODE, ("042",), ["042", "'042'", "code=042"]),
        (CODE, ("New York, NY",), ["New York, NY", "code = 'New York, NY'"]),
        (CODE, ("O'Neil",), ["O'Neil", "'O''Neil'"]),
        (CODE, ("#fff",), ["#fff", "'#fff'"]),
        (CODE, ("YWI=",), ["YWI=", "code=YWI="]),
        (CODE, ("YQ==",), ["YQ=="]),
        (CODE, ("a=b",), ["'a=b'", "code=a=b"]),
        (LINE, ("7", "a, b"), ["7, 'a, b'", "(07,'a, b')", "sku='a, b', order_id=7", "order_id=7 AND sku = 'a, b'"]),
        (LINE, ("7", "x"), ["7 x", "7/x", "7，x", "order_id=7 sku=x"]),
        ({"id": "uuid"}, (UUID,), [UUID, UUID.upper(), f"{{{UUID}}}", UUID.replace("-", "")]),
        ({"id": "binary"}, (BYTES,), [BYTES, BYTES.lower(), UUID, BYTES[2:], f"x'{BYTES[2:]}'", f"\\x{BYTES[2:]}"]),
        ({"price": "numeric(5,2)"}, ("1.50",), ["1.5", "1.500"]),
        ({"at": "timestamp"}, ("2026-01-02 03:04:05",), ["2026-01-02T03:04:05", "2026-01-02 03:04:05"]),
        (None, ("42",), ["#042", "id=42"]),
        (None, ("7", "8"), ["7, 8", "a=7 and b=08"]),
    ],
)
def test_a_key_is_read_however_it_is_typed(columns, key, spellings):
    assert [each for each in spellings if key not in read_key(each, columns)] == []


def test_texts_that_differ_in_zeros_are_different_keys():
    assert read_key("042", CODE) == [("042",)]


@pytest.mark.parametrize(
    ("typed", "columns"), [("email=a@b.example", ID), ("1, 2", ID), ("7", LINE), ("order_id=7", LINE), ("name=x", CODE)]
)
def test_what_is_not_the_whole_key_is_refused_with_the_key(typed, columns):
    with pytest.raises(ToolError, match=f"{next(iter(columns))}=…"):
        read_key(typed, columns)
