"""Rows that are left out on request."""

import numpy as np
import pytest

import basisfit
from basisfit.api.shown_rows import measurements_in_file
from basisfit.plot.fits.points import Points
from basisfit.tables.options import ReadOptions

X = np.array([1.0, 2, 3, 3, 4, 5, 6])
Y = np.array([3.1, 4.9, 7.1, 7.1, 30.0, 10.9, 13.2])
LINE = "a + b*x"


def written(path, header, *columns):
    rows = [",".join(map(str, row)) for row in zip(*columns, strict=True)]
    path.write_text("\n".join([header, *rows]) + "\n")
    return path


def crossed(result):
    marks = result.plot().axes[0].findobj(Points)
    return [row for each in marks if each.get_marker() == "x" for row in each.rows]


def test_the_fit_is_that_of_the_other_rows_and_shows_those_left_out(tmp_path):
    table = written(tmp_path / "t.csv", "x,y", X, Y)
    # Line 5 is a copy of line 4, which stays.
    result = basisfit.fit(table, "y", formula=LINE, leave_out="5,6")
    kept = [0, 1, 2, 5, 6]
    values = [result.constants[name].value for name in "ba"]
    np.testing.assert_allclose(values, np.polyfit(X[kept], Y[kept], 1))
    assert np.flatnonzero(np.isnan(result.residuals)).tolist() == [3, 4]
    assert crossed(result) == [3, 4]
    result.report(tmp_path / "page.html")
    assert "2 measurements on request: lines 5, 6." in (tmp_path / "page.html").read_text()


def test_rows_in_memory_are_counted_from_one():
    result = basisfit.fit(X, Y, formula=LINE, leave_out=[5])
    assert np.flatnonzero(np.isnan(result.residuals)).tolist() == [4]


@pytest.mark.parametrize(("names", "gone"), [(["3:y, mV_2", "6"], [3, 8, 9]), ("2", [0, 1])])
def test_a_wide_table_loses_a_cell_or_a_whole_line(tmp_path, names, gone):
    table = written(tmp_path / "t.csv", 'x,"y, mV","y, mV"', X, Y, Y + 0.1)
    result = basisfit.fit(table, "y, mV", formula=LINE, leave_out=names)
    assert np.flatnonzero(np.isnan(result.residuals)).tolist() == gone


@pytest.mark.parametrize(
    ("names", "message"),
    [
        ("0", "no values in row 0. They are in rows 1 to 7"),
        ("first", "'first' is not the number of a row"),
        ("2:y", "needs no column"),
        (range(1, 8), "Every row is left out"),
    ],
)
def test_a_wrong_name_is_refused(names, message):
    with pytest.raises(basisfit.InputError, match=message) as refusal:
        basisfit.fit(X, Y, formula=LINE, leave_out=names)
    assert refusal.value.option == "leave_out"


def test_the_lines_belong_to_the_fitted_table_alone(tmp_path):
    table = written(tmp_path / "t.csv", "x,y", X, Y)
    other = written(tmp_path / "other.csv", "x,y", X, Y + 0.25)
    result = basisfit.fit(table, "y", formula=LINE, leave_out=6)
    for path, marked in ((table, [4]), (other, [])):
        rows, _ = measurements_in_file(result._model, str(path), ReadOptions())
        assert np.flatnonzero(rows.left_out).tolist() == marked
    assert not np.isnan(basisfit.fit(other, like=result).residuals).any()
