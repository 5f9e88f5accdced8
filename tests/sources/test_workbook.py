import io
import zipfile
from contextlib import contextmanager
from datetime import date, datetime

import openpyxl
import pytest
import xlsxwriter

from ingest.model.registry import values_at
from tests.support.workspace import messages, step

BOOK = step("csv-enricher", filename="notes.xlsx")


@pytest.fixture(autouse=True)
def shop(work):
    work.sql('CREATE TABLE users (id INT, email TEXT, "2024" INT); CREATE TABLE orders (id INT)')
    work.run(step("sqlite", database="shop.db"), name="db")


@contextmanager
def workbook(**sheets):
    with xlsxwriter.Workbook("notes.xlsx") as book:
        for title, rows in sheets.items():
            sheet = book.add_worksheet(title)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
        yield book


def save(**sheets):
    with workbook(**sheets):
        pass


def descriptions(work, table):
    found = values_at(work.get(table), "editableSchemaMetadata.editableSchemaFieldInfo")
    return {each["fieldPath"]: each["description"] for each in found}


def test_a_workbook_as_people_save_it_reads_like_a_clean_csv_file(work):
    rows = 'users,id,Key,\nusers,email,"A, b\nc",pii|x\nusers,2024,Key,\norders,,,gold'
    work.write("notes.csv", f"resource,column,description,tags\n{rows}")
    clean = work.run(step("csv-enricher", filename="notes.csv"))
    expected = work.export()
    work.rollback(clean)
    columns = [
        ["Notes on the shop"],
        [],
        [None, "Resource", "Column", "Description", "Tags"],
        [],
        [None, None, "id", "Key"],
        [None, None, "email", "A, b\r\nc", "pii\nx"],
        [None, None, 2024],
        [None, " "],
    ]
    tables = [["tags", "resource"], ["gold", "orders"]]
    with workbook(Help=[["Fill in the other sheets."]], Columns=columns, Tables=tables) as book:
        sheet = book.get_worksheet_by_name("Columns")
        sheet.merge_range("B4:E4", "Customers", book.add_format())
        sheet.merge_range("B5:B7", "users", book.add_format())
        sheet.write_formula("D7", "=D5", None, "Key")
        sheet.write_formula("E7", '=IF(TRUE,"")', None, " ")
        sheet.write_blank("Z5000", None, book.add_format({"bold": True}))
        book.add_chartsheet().set_chart(chart := book.add_chart({"type": "bar"}))
        chart.add_series({"values": "=Tables!A1:A2"})
    work.run(BOOK, flags=["--strict-warnings"])
    assert work.export() == expected


def test_numbers_and_dates_read_as_they_show(work):
    cells = [
        (7, "General", "7"),
        (0.1 + 0.2, "General", "0.3"),
        (1.1, "0.00", "1.10"),
        (7, "000", "007"),
        (0.25, "0%", "25%"),
        (True, "General", "TRUE"),
        (date(2024, 2, 1), "dd/mm/yyyy", "2024-02-01"),
        (datetime(2024, 2, 1, 9, 30), "m/d/yy h:mm", "2024-02-01 09:30:00"),
    ]
    rows = [["resource", "column", "description"], *(["users", f"c{n}"] for n in range(len(cells)))]
    with workbook(Notes=rows) as book:
        for row, (value, form, _) in enumerate(cells, 1):
            book.worksheets()[0].write(row, 2, value, book.add_format({"num_format": form}))
    work.run(BOOK)
    assert [*descriptions(work, "users").values()] == [text for _, _, text in cells]


def test_a_formula_without_a_usable_result_loses_nothing(work):
    rows = [["resource", "description"], ["orders", "Sold"], ["users", "People"]]
    save(Notes=rows)
    work.run(BOOK)
    before = work.export()
    with workbook(Notes=rows) as book:
        book.worksheets()[0].write_formula("B3", "=NA()", None, "#N/A")
    assert "notes.xlsx[Notes]:3: #N/A is the error" in messages(work.run(BOOK, code=3), "failures")
    book = openpyxl.load_workbook("notes.xlsx")
    book.active["B3"] = "=B2"
    book.save("notes.xlsx")
    assert ":3: a formula has no saved result" in messages(work.run(BOOK, code=3), "failures")
    assert work.export() == before


def test_sheets_that_are_not_read_are_named(work):
    first, second = [["resource", "tags"], ["users", "a"]], [["resource", "tags"], ["orders", "b"]]
    with workbook(A=first, B=second, Old=[first[0], ["users", "old"]]) as book:
        book.get_worksheet_by_name("Old").hide()
    assert "A hidden sheet is ignored: notes.xlsx[Old]" in messages(work.run(BOOK))
    save(A=first, B=[["resuorce", "tags"], second[1]])
    assert "notes.xlsx[B] no longer has a header" in work.run(BOOK, code=1)["error"]
    assert (work.tags("users"), work.tags("orders")) == (["a"], ["b"])


def archive(name, content):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as zipped:
        zipped.writestr(name, content)
    return data.getvalue()


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        (archive("xl/sharedStrings.xml", bytes(5 * 2**20)), "over 100 times its size"),
        (archive("content.xml", "<a/>"), "is not an .xlsx workbook"),
        (archive("a", "b")[:40], "is damaged"),
        (b"resource,tags\nusers,a", "as CSV under a name that ends in .csv"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1", "old .xls file or has a password"),
    ],
    ids=["bomb", "other", "truncated", "csv", "xls"],
)
def test_a_bad_workbook_is_refused(work, content, problem):
    work.write("notes.xlsx", content)
    assert problem in work.run(BOOK, code=1)["error"]


def test_a_column_typed_in_another_case_is_followed_through_a_rename(work):
    save(Notes=[["resource", "column", "description"], ["users", "EMAIL", "Mail"]])
    work.run(BOOK)
    work.sql("ALTER TABLE users RENAME COLUMN email TO mail")
    work.run(step("sqlite", database="shop.db"), name="db")
    work.cli("move", "users", "--column", "email:mail")
    for _ in range(2):
        work.run(BOOK)
        assert descriptions(work, "users") == {"mail": "Mail"}
