"""Kinds of columns, and the numbers, dates and labels in them."""

import pytest

from basisfit.errors import InputError
from basisfit.tables.options import ReadOptions, TrainingColumn
from basisfit.tables.read import read_batches, read_table


def tabbed(cells):
    return "n\tv\n" + "".join(f"{i}\t{cell}\n" for i, cell in enumerate(cells))


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1,234.5", "12", "1,000"], [1234.5, 12, 1000]),
        (["1.234,5", "12", "1.000"], [1234.5, 12, 1000]),
        (["1\xa0234,5", "2 000"], [1234.5, 2000]),
        (["1'234.5", "12,34,567.5"], [1234.5, 1234567.5]),
        (["1,200", "950", "13,475"], [1200, 950, 13475]),
        (["0,125", "1,250"], [0.125, 1.25]),
        (["1.125", "2.250", "3"], [1.125, 2.25, 3]),
        (["1.5", "2,5", "3.25"], [1.5, 2.5, 3.25]),
        (["\u22121.5", "(2.5)", "3.5-", "+4", "\uff15"], [-1.5, -2.5, -3.5, 4, 5]),
        (["1e-3", "1.0D+02", ".5", "5."], [0.001, 100, 0.5, 5]),
        (["1.00000-100", "-0.123+101", "1.0E-99"], [1e-100, -1.23e100, 1e-99]),
        (["1/15/55", "1/15/75", "1/15/94"], ["1955-01-15", "1975-01-15", "1994-01-15"]),
        (["1/15/25", "1/15/45", "1/15/70"], ["2025-01-15", "2045-01-15", "2070-01-15"]),
        (["23/06/29", "23/06/30", "23/07/01"], ["2023-06-29", "2023-06-30", "2023-07-01"]),
        (["13/06/23", "14/06/23", "15/06/23"], ["2023-06-13", "2023-06-14", "2023-06-15"]),
        (["9:30", "57:00", "1:00:00"], [570, 3420, 3600]),
        (["-0:30", "100:00:15"], [-1800, 360015]),
        (["$1,200.50", "-$3.00"], [1200.5, -3]),
        (["1.5", "2", "500 g"], [1.5, 2, None]),
        (["1.5 m/s", "2 m/s", "5 km/h"], [1.5, 2, None]),
        (["12%", "7.5 %"], [12, 7.5]),
        (["1", "NA", "n/a", "?", "-", "NaN", "null", "."], [1, *[None] * 7]),
        (["TRUE", "false", ""], [1, 0, None]),
        (["0:30", "1:00:15 PM", "12:00 am"], [1800, 46815, 0]),
        (["2", "4", "5more", "2", "5more"], ["2", "4", "5more", "2", "5more"]),
        (["None", "Na", "NA", " K "], ["None", "Na", None, "K"]),
        (["EU", "NA", "AS"], ["EU", "NA", "AS"]),
        (["1.2.10", "1.3.11"], ["1.2.10", "1.3.11"]),
        (["Zu\u0308rich", "Zürich"], ["Zürich", "Zürich"]),
        (["01/02/2024", "13/02/2024"], ["2024-02-01", "2024-02-13"]),
        (["1/2/24", "1/13/24 2:30 PM"], ["2024-01-02", "2024-01-13 14:30:00"]),
        (["01.02.2024", "03.04.2024"], ["2024-02-01", "2024-04-03"]),
        (["2024/1/2", "2024-03"], ["2024-01-02", "2024-03-01"]),
        (["2 Jan 2024", "March 3, 2024", "04-Apr-99"], ["2024-01-02", "2024-03-03", "1999-04-04"]),
        (
            ["2024-01-02T03:04:05.5Z", "2024-01-02 03:00+01:30"],
            ["2024-01-02 03:04:05.500000", "2024-01-02 01:30:00"],
        ),
        (["2024-02-28", "2024-02-30", "2024-03-01"], ["2024-02-28", None, "2024-03-01"]),
    ],
)
def test_cells_read_as_they_are_meant(cells, expected, read, shown):
    assert shown(read(tabbed(cells)))["v"] == expected


@pytest.mark.parametrize("bad", ["#DIV/0!", "about 3", "inf", "1e999", "1,2,3"])
def test_one_bad_cell_is_missing_and_named(bad, read, shown):
    table = read(tabbed(["1.5", bad, "2.5", "4"]))
    assert shown(table)["v"] == [1.5, None, 2.5, 4]
    assert f"{bad!r} (line 3)" in " ".join(table.notes)


def test_a_late_change_of_type(read):
    table = read("x,y\n" + "1,2\n" * 30_000 + "1.5,2\n")
    assert table.column("x").values[-1] == 1.5


def test_decimal_commas_hold_through_a_long_file(read):
    table = read("x;y\n" + "5,5;6,25\n" * 20_000)
    assert [set(column.values) for column in table.columns] == [{5.5}, {6.25}]


def test_a_late_row_settles_earlier_ones(read):
    table = read("x;d\n" + "1,250;01/02/2024\n" * 10_000 + "0,5;01/13/2024\n")
    assert table.column("x").values[0] == 1.25
    assert table.reading["date_order"] == "mdy"


@pytest.mark.parametrize(
    ("cells", "flag", "options", "first"),
    [
        (["1,234", "5,678"], "decimal=", {"decimal": "comma"}, 1.234),
        (["1,234", "5,678"], "decimal=", {"thousands": ","}, 1234),
        (["01/02/2024", "03/04/2024"], "date_order=", {"date_order": "mdy"}, "2024-01-02"),
        (["01/02/2024"], "date_order=", {"default_date_order": "dmy"}, "2024-02-01"),
        (["24-01-15", "24-02-16"], "date_order=", {"date_order": "ymd"}, "2024-01-15"),
        (
            [f"23/06/{d}" for d in range(10, 20)],
            "date_order=",
            {"date_order": "ymd"},
            "2023-06-10",
        ),
        (["13/02/2024", "02/13/2024"], "date_order=", {"date_order": "dmy"}, "2024-02-13"),
    ],
)
def test_an_ambiguity_names_the_option_that_settles_it(cells, flag, options, first, saved, shown):
    path = saved(tabbed(cells))
    with pytest.raises(InputError, match=flag):
        read_table(path)
    assert flag in " ".join(read_table(path, strict=False).notes)
    assert read_table(path, used=lambda name: name != "v").notes == ()
    assert shown(read_table(path, ReadOptions(**options)))["v"][0] == first


def test_clear_columns_speak_for_unclear_ones(read, shown):
    table = read("a;b;c;d\n1,5;1.234;13/01/2024;01/02/2024\n", default_date_order="mdy")
    assert shown(table) == {"a": [1.5], "b": [1234], "c": ["2024-01-13"], "d": ["2024-02-01"]}


@pytest.mark.parametrize("sentinel", ["-999", "-99.99", "-200", "9999"])
def test_a_sentinel_gets_a_note_until_it_is_named(sentinel, read):
    text = tabbed(["3.5", f"{float(sentinel):.2f}", "12", "700"])
    assert f"missing=[{str(sentinel)!r}]" in " ".join(read(text).notes)
    table = read(text, missing=(sentinel,))
    assert (table.column("v").valid, table.notes) == (3, ())


def test_the_end_of_a_range_is_no_sentinel(read):
    assert read(tabbed(range(-200, 100))).notes == ()


def test_serial_dates_get_a_note(read):
    assert "serial dates" in read("Date,y\n45306,1\n45325,2\n").notes[0]


def test_forced_kinds(read, shown):
    text = "Code,x,y,z\n1,a,a,?\n1.0,b,2,?\n02,c,b,?\n"
    habits = {
        " Y": TrainingColumn("number"),
        "z": TrainingColumn("date"),
        "gone": TrainingColumn("text"),
    }
    table = read(text, categorical=("code",), habits=habits)
    assert shown(table)["Code"] == ["1", "1", "2"]
    assert shown(table)["y"] == [None, 2, None]
    assert table.column("z").kind == "date"
    assert "2 cells" in " ".join(table.notes)


def test_batches_agree_with_the_whole_table(saved, shown):
    rows = [f'{i}.5,"line\n{i % 7 if i < 7000 else 9}"\n' for i in range(9000)]
    rows[5] = rows[8000] = "oops,a\n"
    path = saved("Title\n\nx,g\n" + "".join(rows) + "Total,\n")
    whole, batches = read_table(path), list(read_batches(path, ReadOptions()))
    assert whole.rows == 9000
    assert len(batches) > 1
    for name in whole.names:
        assert [cell for batch in batches for cell in shown(batch)[name]] == shown(whole)[name]
    assert tuple(note for batch in batches for note in batch.notes) == whole.notes
    assert len(set(whole.notes)) == len(whole.notes) == 3


def test_a_hundred_with_an_error_of_rounding_is_no_sentinel(read):
    assert not read(tabbed([repr(1 / sigma**2) for sigma in (0.1, 0.2, 0.3, 0.5)])).notes
