import pandas as pd
import pytest

import basisfit

from .cases import EVERYTHING, NAMES, case
from .readers import filled_down, first_sheet, recalculated, sheet_answers

pytestmark = pytest.mark.usefixtures("one_fold")

openpyxl = pytest.importorskip("openpyxl")
workbook = pytest.importorskip("basisfit.export.xlsx.workbook")


@pytest.mark.slow
def test_recalculated_workbooks_match_the_library_and_their_stored_values(tmp_path):
    """One test for all, so that LibreOffice starts once however the tests are spread."""
    paths = []
    for number, name in enumerate(NAMES):
        case(name).model.export(tmp_path / f"{name}.xlsx", **EVERYTHING)
        rows = case(name).frame.astype(object).to_numpy().tolist()
        paths.append(filled_down(tmp_path / f"{name}.xlsx", rows, tmp_path / f"{number}.xlsx"))
    for name, sheet in zip(NAMES, recalculated(paths, tmp_path), strict=True):
        case(name).check(sheet_answers(sheet, case(name).plain.schema), name)
        stored = first_sheet(tmp_path / f"{name}.xlsx")[1]
        numbers = {k: v for k, v in enumerate(stored) if isinstance(v, int | float)}
        # A nearly singular posterior magnifies rounding in the working, though not in the answers.
        assert {k: sheet[1][k] for k in numbers} == pytest.approx(numbers, rel=1e-8, abs=1e-5), name


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Cell A3 is marked as a date")
def test_mistakes_give_no_number_and_seconds_serve_as_a_date(tmp_path):
    example, source = case("spline"), tmp_path / "m.xlsx"
    example.model.export(source)
    row = example.frame.iloc[0].tolist()
    rows = [[example.x[0, 0], *row[1:]], [*row[:2], "much", *row[3:]]]
    paths = [
        filled_down(source, rows, tmp_path / "typed.xlsx"),
        filled_down(source, [row], tmp_path / "part.xlsx", columns=len(row) + 2),
    ]
    whole, part = ([r[len(row)] for r in sheet[2:]] for sheet in recalculated(paths, tmp_path))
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
    model.export(tmp_path / "m.xlsx", **EVERYTHING)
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
