"""The CSV that prediction writes."""

import csv
import datetime
import io

import numpy as np
import pytest

from basisfit.api.frames import from_memory
from basisfit.tables.options import ReadOptions
from basisfit.tables.read import read_batches, read_table
from basisfit.tables.write import write_csv


def written(table, header=True, **extra):
    stream = io.BytesIO()
    write_csv(stream, [(table, extra)])
    return stream.getvalue().decode().split("\n", 0 if header else 1)[-1]


@pytest.mark.parametrize("reader", [read_table, lambda *given: next(read_batches(*given))])
def test_the_users_cells_come_back(reader, saved):
    text = (
        ",zip,id,when,x,ok,remark\n"
        '0,00123,12345678901234567891,31/01/2024,-1.5,TRUE,"a, ""b"""\n'
        "1,04567,12345678901234567892,01/02/2024,#DIV/0!,false,\n"
    )
    assert written(reader(saved(text), ReadOptions())) == text


def test_decimal_commas_become_points_like_the_added_columns(read):
    table = read("x;y\n1.234,50;-2,5\n3;4\n")
    extra = {"prediction": np.array([0.1 + 0.2, np.nan]), "outside": np.array([True, False])}
    assert written(table, header=False, **extra) == (
        "1234.50,-2.5,0.30000000000000004,true\n3,4,,false\n"
    )


@pytest.mark.parametrize("formula", ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =1", "\t=1", "\uff1d1"])
def test_text_never_becomes_a_formula(formula, read):
    table = read(f'"{formula}",x\na,-1\n"{formula}","{formula}"\nb,-2e-3\n', header_row=1)
    rows = list(csv.reader(io.StringIO(written(table, **{formula: np.array([-1.0, 0, 1])}))))
    assert [cell[0] for cell in (rows[0][0], rows[0][2], *rows[2][:2])] == ["'"] * 4
    assert rows[1] == ["a", "-1", "-1.0"]


def test_a_table_from_memory():
    table = from_memory([[1, "=a", datetime.date(2024, 1, 31)], [-2.5, None, None]])
    assert written(table) == "x1,x2,x3\n1,'=a,2024-01-31\n-2.5,,\n"
