import re
import shutil
import subprocess

import pandas as pd
import pytest

import basisfit

from .cases import NAMES, case

pytestmark = pytest.mark.usefixtures("one_fold")

openpyxl = pytest.importorskip("openpyxl")
workbook = pytest.importorskip("basisfit.export.xlsx.workbook")


def recalculated(paths, folder):
    """Each workbook's first sheet, as LibreOffice computes it."""
    if not shutil.which("soffice"):
        pytest.skip("LibreOffice is absent")
    profile = f"-env:UserInstallation={(folder / 'profile').as_uri()}"
    options = ["--headless", "--convert-to", "xlsx", "--outdir", folder / "out"]
    subprocess.run(["soffice", profile, *options, *paths], check=True, capture_output=True)
    return [first_sheet(folder / "out" / path.name) for path in paths]


def first_sheet(path):
    return list(openpyxl.load_workbook(path, data_only=True).worksheets[0].values)


def typed(value):
    if isinstance(value, str):
        # The file format's spelling of control characters, which openpyxl leaves to its caller.
        return re.sub(r"[\0-\b\v-\x1f]|_(?=x[0-9A-F]{4}_)", lambda c: f"_x{ord(c[0]):04X}_", value)
    return None if pd.isna(value) else value


def filled_down(source, rows, path, columns=None):
    """Keep the example in row 2 and type `rows` below. Saving drops every stored result."""
    book = openpyxl.load_workbook(source)
    sheet = book.worksheets[0]
    formulas = [cell for cell in sheet[2][:columns] if cell.data_type == "f"]
    for number, row in enumerate(rows, 3):
        for column, value in enumerate(row, 1):
            cell = sheet.cell(number, column, typed(value))
            cell.data_type = "s" if isinstance(value, str) else cell.data_type
        for cell in formulas:
            # Only references to the formula's own row are relative.
            sheet.cell(number, cell.column, re.sub(r"(\$[A-Z]+)2\b", rf"\g<1>{number}", cell.value))
    book.save(path)
    assert first_sheet(path)[1][formulas[0].column - 1] is None
    return path


def answers(sheet, first_row):
    return [[row[sheet[0].index(key)] for row in sheet[first_row:]] for key in workbook._ANSWERS]


def test_recalculated_workbooks_match_the_library_and_their_stored_values(tmp_path):
    """One test for all, so that LibreOffice starts once however the tests are spread."""
    paths = []
    for number, name in enumerate(NAMES):
        case(name).model.export(tmp_path / f"{name}.xlsx")
        rows = case(name).frame.astype(object).to_numpy().tolist()
        paths.append(filled_down(tmp_path / f"{name}.xlsx", rows, tmp_path / f"{number}.xlsx"))
    for name, sheet in zip(NAMES, recalculated(paths, tmp_path), strict=True):
        case(name).check(*answers(sheet, 2), name)
        stored = first_sheet(tmp_path / f"{name}.xlsx")[1]
        numbers = {k: v for k, v in enumerate(stored) if isinstance(v, int | float)}
        assert {k: sheet[1][k] for k in numbers} == pytest.approx(numbers, rel=1e-8, abs=1e-8)


@pytest.mark.filterwarnings("ignore:Cell A3 is marked as a date")
def test_mistakes_give_no_number_and_seconds_serve_as_a_date(tmp_path):
    example, source = case("linear"), tmp_path / "m.xlsx"
    example.model.export(source)
    row = example.frame.iloc[0].tolist()
    rows = [[example.x[0, 0], *row[1:]], [*row[:2], "much", *row[3:]]]
    paths = [
        filled_down(source, rows, tmp_path / "typed.xlsx"),
        filled_down(source, [row], tmp_path / "part.xlsx", columns=len(row) + 2),
    ]
    whole, part = (answers(sheet, 2)[0] for sheet in recalculated(paths, tmp_path))
    assert whole == [pytest.approx(example.plain.predict(example.x[:1])[0]), "#VALUE!"]
    assert part == ["fill down the whole row"]


def test_names_point_at_an_example_and_its_stored_prediction(tmp_path):
    model = case("every layer").model
    model.export(tmp_path / "m.xlsx")
    book = openpyxl.load_workbook(tmp_path / "m.xlsx", data_only=True)
    cells = {
        name: book[sheet][place]
        for name, defined in book.defined_names.items()
        for sheet, place in defined.destinations
    }
    row = pd.DataFrame([[cell.value for cell in cells["inputs"][0]]], columns=model.inputs)
    assert cells["prediction"].value == pytest.approx(model.predict(row)[0])
    assert cells["prediction"].offset(-1, 0).value == "prediction"
    assert cells["outside"].value is bool(model.outside(row)[0])


def test_coefficients_keep_every_digit(tmp_path):
    example = case("every layer")
    example.model.export(tmp_path / "m.xlsx")
    sheet = openpyxl.load_workbook(tmp_path / "m.xlsx")["Coefficients"]
    assert set(example.plain.function.coefficients) <= {cell.value for cell in sheet["B"]}


def test_users_text_is_never_a_formula_or_a_link(tmp_path):
    model = case("awkward text").model
    model.export(tmp_path / "m.xlsx")
    book = openpyxl.load_workbook(tmp_path / "m.xlsx")
    cells = [cell for sheet in book for row in sheet.iter_rows() for cell in row]
    assert {(c.parent.title, c.row) for c in cells if c.data_type == "f"} == {("Predict", 2)}
    assert not any(cell.hyperlink for cell in cells)
    headings = [cell.value for cell in book["Predict"][1]]
    assert {name for name in model.inputs if name.isprintable()} <= set(headings)
    assert headings.index("prediction") == len(model.inputs)


@pytest.mark.parametrize("limit", ["MOST_COLUMNS", "MOST_ROWS", "MOST_FORMULA_CHARACTERS"])
def test_a_model_beyond_a_limit_is_refused(limit, tmp_path, monkeypatch):
    monkeypatch.setattr(workbook, limit, 20)
    with pytest.raises(basisfit.InputError, match=r"a spreadsheet allows 20\. Fit a smaller"):
        case("linear").model.export(tmp_path / "m.xlsx")
    assert not list(tmp_path.iterdir())
