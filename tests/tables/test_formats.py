"""Workbooks, Parquet, public files, limits and damaged bytes."""

import datetime
import decimal
import hashlib
import io
import json
import shutil
import struct
import subprocess

import numpy as np
import openpyxl
import polars as pl
import pytest
import xlwt
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from support import public

from basisfit import limits
from basisfit.errors import InputError
from basisfit.tables.options import ReadOptions
from basisfit.tables.read import read_table

DAY = datetime.date(2024, 1, 31)
ROWS = [["x", "when", "g"], *([i / 7, DAY, "ab"[i % 2]] for i in range(12))]


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    content = io.BytesIO()
    book.save(content)
    return content.getvalue()


def parquet(frame):
    content = io.BytesIO()
    frame.write_parquet(content)
    return content.getvalue()


def sample(form):
    if form == "xls":
        return public("raw/Concrete_Data.xls").read_bytes()
    if form == "xlsx":
        return workbook(data=ROWS)
    frame = pl.DataFrame(ROWS[1:], schema=ROWS[0], orient="row")
    return parquet(frame) if form == "parquet" else frame.write_csv().encode()


def test_public_files_read_as_expected():
    for name, expected in json.loads(public("raw/expected.json").read_text()).items():
        path = public(f"raw/{name}")
        missing = (expected["missing"],) if "missing" in expected else ()
        table = read_table(path, ReadOptions(missing=missing))
        target = table.columns[expected["target_position"]]
        assert (table.rows, len(table.columns)) == (expected["rows"], expected["columns"]), name
        assert target.valid == expected["target_valid"], name
        assert np.nanmean(target.values) == pytest.approx(expected["target_mean"], rel=1e-12), name
        assert table.reading["sha256"] == hashlib.sha256(path.read_bytes()).hexdigest()


def test_a_workbook_keeps_digits_dates_and_errors(read, shown):
    rows = [
        [],
        [None, "Trial 4"],
        [None, "tiny", "when", "mixed", "at"],
        [None, 1.2345678912345e-12, DAY, 1.234, datetime.time(1, 0)],
        [None, "#DIV/0!", datetime.datetime(2024, 2, 1, 6), "1,5", datetime.time(0, 1)],
        [None, 3, "2024-02-02", 2.345, None],
    ]
    table = read(workbook(notes=[["Read me"]], data=rows))
    assert shown(table) == {
        "tiny": [1.2345678912345e-12, None, 3],
        "when": ["2024-01-31", "2024-02-01 06:00:00", "2024-02-02"],
        "mixed": [1.234, 1.5, 2.345],
        "at": [3600, 60, None],
    }
    assert "'#DIV/0!' (row 5)" in " ".join(table.notes)


def test_an_xls_file_names_its_error_cells_and_refuses_wild_ones(read):
    content = sample("xls")
    number = content.index(struct.pack("<4H", 0x203, 14, 2, 8))

    def with_record(record):
        return content[:number] + record + content[number + len(record) :]

    # An error cell and a record of no meaning fill the place of the number.
    error = struct.pack("<5H2B3H", 0x205, 8, 2, 8, 0, 7, 1, 0x7FF, 2, 0)
    assert "'#DIV/0!' (row 3)" in read(with_record(error)).notes[0]
    with pytest.raises(InputError, match="damaged"):
        read(with_record(struct.pack("<4H", 0x203, 14, 65_000, 65_000)))


@pytest.mark.parametrize("form", ["xlsx", "xls"])
@pytest.mark.parametrize("system", [1900, 1904])
def test_durations_merged_cells_and_percentages(form, system, read, shown):
    names, days, content = ["oven", "elapsed", "clock", "rh", "y"], [0.25, 1.5, 70], io.BytesIO()
    rows = [[120, d, min(d, 2), 0.07 * (i + 1), i] for i, d in enumerate(days)]
    formats = ["General", "[h]:mm:ss", "h:mm", "0.0%", '0" %"']
    if form == "xlsx":
        book = openpyxl.Workbook()
        book.epoch = datetime.datetime(1904, 1, 1) if system == 1904 else book.epoch
        for row in [names, *rows]:
            book.active.append(row)
            for cell, text in zip(book.active[book.active.max_row], formats, strict=True):
                cell.number_format = text
        book.active.merge_cells("A2:A4")
    else:
        book = xlwt.Workbook()
        sheet, book.dates_1904 = book.add_sheet("s", cell_overwrite_ok=True), system == 1904
        for i, row in enumerate([names, *rows]):
            for j, cell in enumerate(row):
                sheet.write(i, j, cell, xlwt.easyxf(num_format_str=formats[j]))
        sheet.write_merge(1, 3, 0, 0, 120)
    book.save(content)
    assert shown(table := read(content.getvalue())) == {
        "oven": [120] * 3,
        "elapsed": [86400 * d for d in days],
        "clock": [21600, 129600, 172800],
        "rh": [7, 14, 21],
        "y": [0, 1, 2],
    }
    assert [column.unit for column in table.columns] == [None, None, None, "%", None]


def test_sheets_are_chosen_by_name_or_number(read):
    content = workbook(first=ROWS, second=[["z"], [1]])
    assert "sheet=" in read(content).notes[0]
    assert read(content, sheet="Second").names == read(content, sheet="2").names == ("z",)
    with pytest.raises(InputError, match="'first', 'second'"):
        read(content, sheet="third")


def test_parquet_keeps_its_types(read, shown):
    frame = pl.DataFrame(
        {
            "x": [1.234, float("inf")],
            "d": [decimal.Decimal("1.200"), None],
            "t": pl.Series([datetime.datetime(2024, 1, 1, 1)] * 2).dt.replace_time_zone("CET"),
            "g": pl.Series(["a", None], dtype=pl.Categorical),
            "nested": [[1], [2]],
            "__index_level_0__": [0, 1],
        }
    )
    assert shown(read(parquet(frame))) == {
        "x": [1.234, None],
        "d": [1.2, None],
        "t": ["2024-01-01"] * 2,
        "g": ["a", None],
    }


@pytest.mark.parametrize("form", ["csv", "xlsx", "parquet"])
@pytest.mark.parametrize(
    ("limit", "value"),
    [("MAX_ROWS", 5), ("MAX_COLUMNS", 2), ("MAX_CELLS", 20), ("MAX_UNPACKED_BYTES", 100)],
)
def test_limits_hold_for_every_format(form, limit, value, read, monkeypatch):
    monkeypatch.setattr(limits, limit, value)
    with pytest.raises(InputError, match=f"limit (is|of) {value}"):
        read(sample(form))


@pytest.mark.parametrize(
    "content",
    [
        lambda: "x,y\n1," + "a" * (limits.MAX_CELL_CHARACTERS + 1),
        lambda: "x,y\n" + "1,2\n" * 2000 + "1," + "a" * 1_000_000,
        lambda: "1," * 500_000,
        lambda: b"1\n" * (limits.MAX_ROWS + 2000),
        lambda: workbook(data=[["x"], [1], *[[]] * 50_000, {"XFD": 1}]),
    ],
    ids=["cell", "late cell", "columns", "rows", "stray cell"],
)
def test_the_real_limits_refuse(content, read):
    with pytest.raises(InputError, match="limit"):
        read(content())


@pytest.mark.parametrize("form", ["csv", "xlsx", "xls", "parquet"])
def test_damaged_bytes_give_a_table_or_our_own_error(form, saved, capfd):
    sound = sample(form)
    places = st.integers(0, len(sound) - 1)

    @settings(suppress_health_check=list(HealthCheck))
    @given(
        st.lists(st.tuples(places, st.binary(min_size=1, max_size=4)), max_size=6),
        places,
        st.booleans(),
    )
    def check(changes, end, cut):
        content = bytearray(sound)
        for place, new in changes:
            content[place : place + len(new)] = new
        try:
            table = read_table(saved(bytes(content[:end] if cut else content)))
        except InputError:
            return
        assert {len(column.values) for column in table.columns} == {table.rows}

    check()
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize(
    ("shown_as", "value"),
    [("#,##0.00_%_)", 1.5), ("0.0*%", 1.5), ('0.0"%"', 1.5), ("[$%-409]0.0", 1.5), ("0.0%_)", 150)],
)
def test_only_a_percent_sign_that_scales_a_cell_makes_it_a_percentage(shown_as, value, tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["x", "y"])
    for row in range(2, 6):
        book.active.append([row, 1.5])
        book.active.cell(row, 2).number_format = shown_as
    book.save(tmp_path / "t.xlsx")
    assert read_table(tmp_path / "t.xlsx").column("y").values.tolist() == [value] * 4


@pytest.mark.slow
def test_a_percentage_in_an_ods_sheet_is_read_as_it_is_shown(tmp_path):
    if not shutil.which("soffice"):
        pytest.skip("LibreOffice is absent")
    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    sheet = book.create_sheet("runs")
    rows = [(0.5, 0.5, 0.5), (0.5, 0.5, 0.5), (0.07, 0.25, 3), (1.2, 0.1, 4)]
    for row, values in enumerate([("a", "b", "c"), *rows], 3):
        for column, value in enumerate(values, 2):
            sheet.cell(row, column, value).number_format = "0%" if column < 4 else "0.0"
    book.save(tmp_path / "t.xlsx")
    profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
    command = ["soffice", profile, "--headless", "--convert-to", "ods", "t.xlsx"]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    assert [(c.unit, c.values.tolist()) for c in read_table(tmp_path / "t.ods").columns] == [
        ("%", [50, 50, 7, 120]),
        ("%", [50, 50, 25, 10]),
        (None, [0.5, 0.5, 3, 4]),
    ]
