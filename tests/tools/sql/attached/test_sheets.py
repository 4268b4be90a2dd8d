"""Files as people save them."""

import io
from datetime import date

import openpyxl
import pytest

from foureyes_tools import ToolError
from foureyes_tools.sql.attached import sheets
from foureyes_tools.sql.attached.values import FileColumn


def read(content, name="fixes.csv"):
    return sheets.read(name, content.encode() if isinstance(content, str) else content)


def workbook(*rows, change=lambda sheet: None):
    book, saved = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    change(book.active)
    book.save(saved)
    return saved.getvalue()


@pytest.mark.parametrize(
    "content",
    [
        "id,zip code,price\n1,007,1234.5\n2,010,0.25\n",
        '\ufeff"ID","Zip Code","PRICE"\r\n"1","007","1,234.5"\r\n\r\n,,\r\n2,010,.25',
        "id;zip code;price\n1;007;1.234,5\n2;010;0,25\n",
        "Price fixes, March;;\n;;\nid;zip code;price\n1;007;1 234,5\n2;010;0,25\n",
        "Price fixes\nExported,2024-03-01\n\nid,zip code,price,\n1,007,1234.5,\n2,010,0.25,\n",
        'sep=|\r id | zip code | price\r1 |="007"| 1.2345E+03\r2 |="010"| 2.5e-1\r',
        "id\tzip code\tprice\n1\t007\t1234,5\n2\t010\t0,25\n",
    ],
)
def test_each_way_of_saving_gives_the_same_table(content):
    sheet = read(content)
    found = {name: FileColumn(sheet, name).as_it_looks().values for name in ("id", "zip_code")}
    assert list(sheet.columns) == ["id", "zip_code", "price"]
    assert found == {"id": ["1", "2"], "zip_code": ["007", "010"]}
    assert [float(each) for each in FileColumn(sheet, "price").as_numbers().values] == [1234.5, 0.25]


@pytest.mark.parametrize(
    ("content", "name", "values"),
    [
        ("Orders to cancel\nid\n1\n2\n", "id", ["1", "2"]),
        ("Cancellations\nid\n1\n2\n", "id", ["1", "2"]),
        ("Cancellations\n\nsku\nAB-1\n", "sku", ["AB-1"]),
        ("Orders, March\n\nid\n1\n2\n", "id", ["1", "2"]),
        ("Orders, March\nid\n1\n2\n", "id", ["1", "2"]),
        ("Full name\nAnn Lee\nBo Wu\n", "full_name", ["Ann Lee", "Bo Wu"]),
        ("Order code\n\nAB-1\nCD-2\n", "order_code", ["AB-1", "CD-2"]),
        ("Order code\nAB-1\n77\n", "order_code", ["AB-1", "77"]),
        ("Name\r\r\nAnn\r\r\nBo\r\r\n", "name", ["Ann", "Bo"]),
        ("price\n1,5\n2,25\n", "price", ["1,5", "2,25"]),
        ("id,note\n1\n2\n3,x\n", "id", ["1", "2", "3"]),
        ("id,note\n1,\n2,\n3,x\n", "id", ["1", "2", "3"]),
    ],
)
def test_the_header_of_a_narrow_file_is_found(content, name, values):
    assert read(content).columns[name] == values


def test_a_workbook_is_read_as_it_is_shown():
    def change(sheet):
        sheet["B4"].number_format = "00000"
        sheet.row_dimensions[4].hidden = True

    rows = [["Fixes"], [], ["ID", "Zip", "Price", "Due"], [1.0, 501, 0.1 + 0.2, date(2024, 1, 31)]]
    sheet = read(workbook(*rows, change=change), "Fixes.XLSX")

    assert sheet.columns == {"id": ["1"], "zip": ["00501"], "price": ["0.3"], "due": ["2024-01-31"]}
    assert sheet.lines == [4] and any("hidden" in note for note in sheet.notes)


@pytest.mark.parametrize(
    ("content", "name"),
    [
        ("id\n5\n1.23457E+17\n", "a.csv"),
        ("id;n\n1,23457E+17;1\n", "a.csv"),
        ("id\n123456789012345000\n", "a.csv"),
        (workbook(["id"], [123456789012345678]), "a.xlsx"),
    ],
)
def test_ids_that_a_spreadsheet_rounded_are_noticed(content, name):
    assert "rounded" in FileColumn(read(content, name), "id").rounding()
    assert FileColumn(read("id\n123456789012345000\n123456789012345678\n"), "id").rounding() is None


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('n,m\n"1,234",1\n', "line 2 .* thousands"),
        ("n;m\n1.234;1\n", "line 2 .* thousands"),
        ("n;m\n1,5;1\n2.25;1\n", "one decimal mark"),
        ("n,m\n1,1\nTotal,1\n", "line 3 .* Total"),
        ("1,5\n2,6\n", "no header"),
        ("ann@example.com\nbo@example.com\n", "no header"),
        ("n,N\n1,2\n", "two columns"),
        ("n,m\n1,2\n1,2\n3,4,5\n", "line 4"),
        ("n,m\n1,2,5\n3,4,5\n", "line 2"),
        ('n,m\n1,"2\n3,4\n', "quotes"),
        ("n\n", "at least one row"),
        ("n\né\n".encode("latin-1"), "UTF-8"),
        ("n\n1\n".encode("utf-16"), "UTF-8"),
        (",".join(f"c{at}" for at in range(101)) + "\n1\n", "100 columns"),
    ],
)
def test_what_would_take_a_guess_is_refused_with_its_cause(content, cause):
    with pytest.raises(ToolError, match=cause):
        FileColumn(read(content), "n").as_numbers()


def test_a_cell_that_only_looks_filled_does_not_become_null_unsaid():
    with pytest.raises(ToolError, match=r"formula .* B3"):
        read(workbook(["id", "price"], [1, 5], [2, "=B2*2"]), "a.xlsx")

    def notes(cells):
        return read(workbook(["id", "price"], [1, 5], [2], change=lambda s: s.merge_cells(cells)), "a.xlsx").notes

    assert ("B2:B3" in notes("B2:B3")[0], notes("B2:C2")) == (True, [])
