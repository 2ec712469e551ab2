import csv
import datetime
import io
import random
import zipfile
from fractions import Fraction

import openpyxl
import pytest

from symbayes import limits
from symbayes.errors import InputError
from symbayes.files.grid import decode
from symbayes.files.tables import read_matrix_file

Z = [["1", "1", "0"], ["0", "1/2", "1"]]
X, Y = ("x1", "x2"), ("a", "b", "c")


def read(tmp_path, content, **options):
    path = tmp_path / "Z.csv"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return read_matrix_file(path, "Z", **options)


def dense(table):
    return [[str(row.get(j, 0)) for j in range(table.shape[1])] for row in table.rows]


def workbook(**sheets):
    book, data = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(data)
    return data.getvalue()


def case_name(value):
    # A workbook's bytes hold the time of saving, and parallel workers must agree on the names.
    return "bytes" if isinstance(value, bytes) else ascii(value)[:40]


@pytest.mark.parametrize(
    ("content", "rows", "columns"),
    [
        ("1,1,0\n0,0.5,1\n", None, None),
        ("1 1 0\n0  1/2 1", None, None),
        ("# Z, by rows\n1.0e+00 1.0e+00 0.0e+00\n0.0e+00 5.0e-01 1.0e+00\n", None, None),
        ("1;1;0\r\n0;0,5;1\r\n", None, None),
        ('1,1,0\r0,"0,5",1\r', None, None),
        ("100%\t100%\t\n\t50 %\t100%\n", None, None),
        ("1,1,-\n-,½,1", None, None),
        ("1,1,0\n0,'1/2,=1", None, None),
        ("1,1,0\n0,0 1/2,1", None, None),
        ("Ratios,,\n,,\n1,1,0\n,,\n0,.5,1\n\nSource: a survey,,\n", None, None),
        (",,,\n,1,1,0\n,0,.5,1", None, None),
        ("a,b,c\n1,1,0\n0,.5,1", None, Y),
        ("x1,1,1,0\nx2,0,.5,1", X, None),
        (",a,b,c\nx1,1,1,\nx2,,.5,1", X, Y),
        ('"a","b","c"\n"x1",1,1,0\n"x2",0,.5,1', X, Y),
        ("Exported:,2024-05-01\nx\\y, a , b , c \nx1,1,1,0\nx2,0,.5,1\nTotal,1,1.5,1", X, Y),
        ("x,a,b,c,Total,Notes\nx1,1,1,0,2,new\nx2,0,.5,1,1.5,", X, Y),
        ("c0,b,c,x\n1,1,0,x1\n0,.5,1,x2".replace("c0", "a"), X, Y),
        ("from,to,z\nx1,a,1\nx1,b,1\nx2,b,1/2\nx2,c,1", X, Y),
        (",a,b,Total\nx1,1,1,0\nTotal,0,.5,1", ("x1", "Total"), ("a", "b", "Total")),
        ("x1,1,1,0\n\nGroup B: all the rest,0,.5,1", ("x1", "Group B: all the rest"), None),
        (",0,1,2\n0,1,1,0\n1,0,.5,1", ("0", "1"), ("0", "1", "2")),
        ("0,1,2\n1,1,0\n0,.5,1", None, ("0", "1", "2")),
        ("age,0,1,2+\n20,1,1,0\n30,0,.5,1", ("20", "30"), ("0", "1", "2+")),
        (",a,b,c\né,1,1,0\nü,0,.5,1".encode("cp1252"), ("é", "ü"), Y),
        (",a,b,c\né,1,1,0\nü,0,.5,1".encode("utf-8-sig"), ("é", "ü"), Y),
        ("\ta\tb\tc\né\t1\t1\t0\nü\t0\t.5\t1".encode("utf-16"), ("é", "ü"), Y),
        (workbook(S=[["Title"], [], [None, *Y], ["x1", 1, 1], ["x2", None, 0.5, 1]]), X, Y),
        (workbook(Readme=[["Exported"]], Data=[[1, 1, 0], [0, 0.5, 1]]), None, None),
        (workbook(Other=[["Read me"]], z=[[1, 1, 0], [0, "1/2", 1]]), None, None),
    ],
    ids=case_name,
)
def test_layouts_give_the_clean_matrix(tmp_path, content, rows, columns):
    table = read(tmp_path, content)
    assert dense(table) == Z
    assert (table.row_labels if table.has_row_labels else None) == rows
    assert (table.column_labels if table.has_column_labels else None) == columns


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (",1\n1,1", [["0", "1"], ["1", "1"]]),
        (",1/2,1\n1,1,1/2", [["0", "1/2", "1"], ["1", "1", "1/2"]]),
        (",0,1\n0,1,0\n1,0,1", [["1", "0"], ["0", "1"]]),
        ("1,2,0\n0,1,1", [["1", "2", "0"], ["0", "1", "1"]]),
        ("a,b,c\n2,1,0\n0,1,1", [["2", "1", "0"], ["0", "1", "1"]]),
        ("1", [["1"]]),
        (workbook(S=[[1 / 3, 0.333]]), [["1/3", "333/1000"]]),
    ],
    ids=case_name,
)
def test_entries_are_not_taken_for_labels(tmp_path, content, expected):
    assert dense(read(tmp_path, content)) == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "nothing in it"),
        ("a,b,c\n", "is empty"),
        ("1,1,0\n0,1", "line 2: Z is ragged"),
        ("1,1\n0,1,1", "line 1: Z is ragged"),
        ("1,O,0\n0,1,1", "line 1, column 2: 'O' is not a number"),
        ("l,1,0\n0,1,1\n0,0,1", "line 1, column 1: 'l' is not a number"),
        (",a,b\nx1,n/a,1\nx2,,1", "line 2, column 2: 'n/a' is not a number"),
        ("1,2-Jan,0\n0,1,1", "line 1, column 2: '2-Jan' is a date"),
        ("01.Feb;1;0\n1;1;1", "line 1, column 1: '01.Feb' is a date"),
        ("1,1,0\n0,1/2/2024,1", "is a date"),
        ("1,1,0\n0,45293,1", "is a date"),
        (workbook(S=[[1, datetime.datetime(2024, 1, 2)]]), "'2024-01-02' is a date"),
        (workbook(S=[[1, "=1/2"]]), "cell B1: the formula has no stored value"),
        ("a,a,b\n1,1,1", "'a' is used twice"),
        ("1,1e999999999", "past the limit"),
        ("1,1/0", "divides by zero"),
        (b"PK\x03\x04 cut short", "not a readable workbook"),
        (b"1,1\n0,\x001", "line 2: there is a NUL"),
        ("1,1\n" * 100 + '1,"' + "1" * 200_000, "check its quotes"),
    ],
    ids=case_name,
)
def test_faults_are_named(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, content)


def test_a_sheet_is_chosen_by_name(tmp_path):
    (tmp_path / "b.xlsx").write_bytes(workbook(one=[[1, 1]], two=[[1], [1]]))
    assert read_matrix_file(f"{tmp_path}/b.xlsx#Two", "Z").shape == (2, 1)
    with pytest.raises(InputError, match="did you mean 'two'"):
        read_matrix_file(f"{tmp_path}/b.xlsx#twoo", "Z")


def test_sizes_are_limited(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "FILE_BYTES", 2000)
    monkeypatch.setattr(limits, "CELLS", 100)
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("sheet", "0" * 3000)
    for content in ("1\n" * 1500, "1,1\n" * 60, packed.getvalue()):
        with pytest.raises(InputError, match="past the limit"):
            read(tmp_path, content)


def test_random_matrices_survive_any_way_of_writing(tmp_path):
    rng = random.Random(1)
    for _ in range(150):
        n, m = rng.randint(2, 5), rng.randint(2, 6)
        values = [[Fraction(rng.choice([0, 0, 1, 2, 4]), 4) for _ in range(m)] for _ in range(n)]
        for k in range(max(n, m)):
            values[k % n][k % m] = Fraction(1)
        spell = rng.choice(
            [str, float, lambda v: f"{v * 100}%", lambda v: str(float(v)).replace(".", ",")]
        )
        blank = rng.random() < 0.4
        rows = [["" if blank and not v else spell(v) for v in row] for row in values]
        left, top = rng.random() < 0.5, rng.random() < 0.5
        rows = [[f"x {i}"] * left + row for i, row in enumerate(rows)]
        header = [rng.choice(["", "x"])] * left + [f"y, {j}" for j in range(m)]
        text = io.StringIO()
        csv.writer(text, delimiter=rng.choice(",;\t")).writerows(
            [["A title"], []] * (rng.random() < 0.3) + [header] * top + rows
        )
        table = read(tmp_path, text.getvalue())
        assert dense(table) == [list(map(str, row)) for row in values], text.getvalue()
        assert (table.has_row_labels, table.has_column_labels) == (left, top)


@pytest.mark.parametrize(
    ("text", "encoding"),
    [('f = {"2*p*(1−p)" = 2}', "utf-8"), ("½,1\n¼,¾\n", "cp1252"), ("é,1", "utf-16")],
)
def test_text_that_is_not_prose_keeps_its_characters(text, encoding):
    assert decode(text.encode(encoding), "file") == text
