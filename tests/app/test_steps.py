"""What a user does on the page, in real Chromium. Its numbers are those of the command it shows."""

import csv
import io
import json
import os
import subprocess
import sys
import zipfile
from contextlib import chdir
from pathlib import Path

import numpy as np
import openpyxl
import pytest
from app.driving import Keys, Page
from PIL import Image

import basisfit
from basisfit.app.examples import EXAMPLES

pytestmark = pytest.mark.slow

ENZYME = EXAMPLES["enzyme.csv"].text().replace(",", "\t")
SATURATION = "Vmax*substrate/(Km + substrate)"
LOGISTIC = "Bottom + (Top - Bottom)/(1 + (dose/IC50)^Hill)"


def in_shell(command, folder):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": path}
    done = subprocess.run(
        ["sh", "-c", command], cwd=folder, env=environment, capture_output=True, encoding="utf-8"
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def in_python(page):
    """The result of the page's call, on the table that the page gives for it."""
    name = page.text("#table_name strong")
    if not (page.downloads / name).exists():
        page.click("Export")
        page.download("Data: Table", name)
        page.click("Fit")
    scope = {"basisfit": basisfit}
    with chdir(page.downloads):
        exec(page.text("#python_call"), scope)
    return scope["result"]


def assert_rows_are_printed(rows, printed):
    assert rows
    lines = [" ".join(line.split()) + " " for line in printed.splitlines()]
    for row in rows:
        assert any(line.startswith(" ".join(row) + " ") for line in lines), (row, printed)


def estimates(page):
    return page.until(lambda: page.rows("#estimates > .numbers"))


def assert_numbers_are_the_commands(page):
    rows, result = estimates(page), in_python(page)
    printed = in_shell(page.text("#command"), page.downloads)
    assert_rows_are_printed(rows, printed)
    assert printed.strip().replace("--table", "table=") == result.summary()
    return result


def with_formula(page, example, formula):
    page.click(example)
    page.type("Formula", formula)
    page.settled(formula)


def test_a_pasted_table_gives_its_law_without_a_click(page):
    page.paste(ENZYME)
    page.settled("pasted.txt")
    assert "menten" in page.text("#law_found h2").lower()
    is_on_screen = """
        return ['#picture img', '#estimates .numbers', '#command'].every(selector => {
            const box = document.querySelector(selector).getBoundingClientRect();
            return box.height > 0 && box.bottom <= innerHeight && box.right <= innerWidth;
        }) && document.querySelector('#picture img').naturalWidth > 0;
    """
    page.until(lambda: page.run(is_on_screen))
    result = assert_numbers_are_the_commands(page)
    assert result.constants["Km"].lower < 0.8 < result.constants["Km"].upper

    page.click(next(text for text in page.texts("summary") if text.startswith("Other laws")))
    before = page.text("#command")
    rival = page.wait_for(".rival code").splitlines()[0]
    page.until(lambda: page.browser.find_element("css selector", ".rival").click() or True)
    page.until(lambda: page.text("#command") != before)
    page.settled()
    assert rival in page.text("#law_found")

    page.choose_law("Freundlich")
    page.settled("name=power-law")
    assert_rows_are_printed(estimates(page), in_python(page).summary())

    loaded = page.run("return performance.getEntriesByType('resource').map(each => each.name)")
    assert len(loaded) > 5
    assert [url for url in loaded if not url.startswith(page.browser.current_url)] == []


def test_the_sheet_the_header_and_the_decimal_mark_can_be_corrected(page, tmp_path):
    book = openpyxl.Workbook()
    for sheet, slope in ((book.active, 2), (book.create_sheet("Later run"), 5)):
        sheet.append(["x", "y"])
        for x in range(1, 9):
            sheet.append([x, slope * x + 0.1 * (-1) ** x])
    book.save(tmp_path / "two runs.xlsx")
    original = (tmp_path / "two runs.xlsx").read_bytes()
    page.upload(tmp_path / "two runs.xlsx")
    page.type("Formula", "b*x")
    page.click("Data")
    page.wait_for("#reading_notes", "“Sheet” under Data chooses another")
    page.choose("Sheet", "Later run")
    page.wait_for("#cells", "40.1")
    page.click("Fit")
    page.settled('"two runs.xlsx" --target y --sheet "Later run" --formula "b*x"')
    assert float(estimates(page)[0][1]) == pytest.approx(5, abs=0.01)
    assert (tmp_path / "two runs.xlsx").read_bytes() == original

    page.click("Data")
    page.control("Paste cells from a spreadsheet").click()
    page.paste("t\tlevel\n1\t1,250\n2\t2,510\n3\t3,740\n4\t5,020\n")
    page.settled("pasted.txt")
    assert "“Decimal mark" in page.text("#fit_problem")
    page.click("Data")
    page.choose("Decimal mark", "Comma: 1,5")
    page.until(lambda: page.rows("#cells")[:1] == [["2", "1", "1.25"]])
    page.type("Line of the names", "2")
    page.wait_for("#table_name", "3 rows")
    page.wait_for("#command", "--decimal comma --header-row 2")


def test_a_dropped_file_is_read_and_one_that_is_no_table_is_explained(page):
    drop = """
        const dataTransfer = new DataTransfer();
        dataTransfer.items.add(new File([arguments[0] ?? new Uint8Array(1e8 + 1)], arguments[1]));
        document.querySelector('h1').dispatchEvent(
            new DragEvent('drop', {dataTransfer, bubbles: true, cancelable: true}));
    """
    page.run(drop, "PK\x03\x04 and nothing more", "broken.xlsx")
    page.wait_for("#reading_notes .problem", "broken.xlsx")
    page.run(drop, None, "huge.csv")
    page.wait_for("#bringing_problem", "larger than 100 MB")
    page.run(drop, ENZYME, "-run 1.txt")
    page.settled('basisfit fit "./-run 1.txt" --target rate')
    assert estimates(page)


def test_a_formula_is_steered_and_its_mistakes_are_marked(page):
    with_formula(page, "Enzyme kinetics", "Vmax*substrate/(Km + substrate) 2")
    assert page.text("#fit_problem mark") == "2"
    assert page.texts("#estimates table, #picture img") == []
    page.control("Formula").send_keys(Keys.BACKSPACE * 2, " + c", Keys.ENTER)
    page.settled(f"{SATURATION} + c")
    page.click("Constants")
    page.type("Fix c", "none")
    page.settled("fixed.c=none")
    assert page.text("#fit_problem .problem")
    assert page.control("Fix c").get_property("value") == "none"
    page.type("Fix c", "-1.5")
    page.click("Noise")
    page.choose("Scatter", "Proportional to the curve")
    page.click("Derived quantities")
    page.type("Name = expression", "efficiency = Vmax/Km; area(0, 5)")
    page.settled("area(0, 5)")
    all_rows = estimates(page)
    assert [row[0] for row in all_rows] == ["Vmax", "Km", "c", "efficiency", "area(0, 5)"]

    point = f"Leave out line 12 (rate {float(ENZYME.splitlines()[11].split()[1]):g})"
    page.click_point(point)
    page.settled("--leave-out 12")
    result = assert_numbers_are_the_commands(page)
    assert (result.constants["c"].value, result.to_dict()["noise"]["kind"]) == (
        -1.5,
        "proportional",
    )
    assert np.flatnonzero(np.isnan(result.residuals)).tolist() == [10]
    page.click("Export")
    report = page.download("Report: Web page", "enzyme-report.html")
    assert "on request: line 12" in report.read_text("utf-8")
    page.click("Fit")
    page.click_point(point.replace("Leave out", "Bring back"))
    page.until(lambda: page.rows("#estimates > .numbers") == all_rows)


def test_a_found_law_is_held_edited_and_redrawn(page):
    page.click("Enzyme kinetics")
    page.settled("enzyme.csv")
    page.click("Constants")
    page.type("Fix Vmax", "120")
    page.settled("--method law --set name=michaelis-menten --set fixed.Vmax=120")
    page.click("Data")
    page.click("19")
    page.click("Leave out the selected rows, or bring them back")
    page.wait_for("#cells .left-out", "19")
    page.click("Fit")
    page.settled("--leave-out 19")
    assert_rows_are_printed(estimates(page), in_python(page).summary())
    page.click("Bring back line 19")
    page.type("Fix Vmax", "")
    page.until(lambda: page.text("#command").endswith("name=michaelis-menten"))
    page.settled()
    page.click("Edit this formula")
    page.settled(f'--formula "{SATURATION}"')
    assert page.control("Formula").get_property("value") == SATURATION

    page.click("Figure")
    page.choose("Show", "Contours")
    page.wait_for("#figure_state .problem", "two numeric inputs")
    page.choose("Show", "Residuals")
    page.wait_for("figure.wide")


def test_a_failed_curve_tells_why_and_the_others_have_ratios(page):
    page.paste(EXAMPLES["doses.csv"].text() + "E,1,50\n")
    page.wait_for("#law_found .cautions", "Failed: E")
    page.click("Constants")
    page.choose("Ratios to", "A")
    page.settled("--reference A")
    page.wait_for("#estimates", "Ratios to A")
    page.click("E")
    page.wait_for(".opened h3", "E")
    assert page.wait_for("#estimates .cautions") == in_python(page).curves["E"].reason
    assert page.texts("#picture img") == []


def test_each_button_lies_over_its_point(page):
    page.click("Standard curve")
    page.type("Formula", "a + b*log(conc)")
    page.settled("a + b*log")
    page.until(lambda: page.run("return document.querySelector('#picture img').complete"))
    centres = page.run("""
        return [...document.querySelectorAll('.point')].map(each => each.getBoundingClientRect())
            .map(box => [box.x + box.width / 2, box.y + box.height / 2]);
    """)
    screen = Image.open(io.BytesIO(page.browser.get_screenshot_as_png())).convert("L")
    assert len(centres) == 2 * 18
    # A point may hide the middle of its replicate behind its pale rim.
    darkest = [screen.crop((x - 2, y - 2, x + 2, y + 2)).getextrema()[0] for x, y in centres]
    assert max(darkest) < 70


def test_it_works_by_keyboard_and_its_controls_have_names(page):
    def tab_to(is_there):
        def step():
            page.press(Keys.TAB)
            return page.run(f"const it = document.activeElement; return {is_there}")

        page.until(step)

    tab_to("it.textContent == 'Enzyme kinetics'")
    page.press(Keys.ENTER)
    page.wait_for("#formula_hint")
    tab_to("it.id == 'formula'")
    page.press(SATURATION, Keys.ENTER)
    page.settled(SATURATION)
    tab_to("it.matches('.point')")
    page.press(Keys.RIGHT, Keys.RIGHT)
    line = page.run("return document.activeElement.dataset.value")
    page.press(Keys.SPACE)
    page.settled(f"--leave-out {line}")
    page.until(lambda: page.run("return document.activeElement.title").startswith("Bring back"))
    nameless = """
        return [...document.querySelectorAll('input, select, textarea, button, img')]
            .filter(it => !(it.labels?.length || it.ariaLabel || it.alt || it.textContent.trim()))
            .map(it => it.outerHTML);
    """
    assert page.run(nameless) == []


@pytest.mark.filterwarnings("ignore:Column 'reason' has no values")
def test_many_curves_are_sorted_opened_and_shared(page):
    with_formula(page, "Four dose-response curves", LOGISTIC)
    result = in_python(page)
    rows = page.until(lambda: page.rows("#curve_table"))
    column = page.text("#curve_table thead").split().index("Hill")
    slopes = {name: curve.constants["Hill"].value for name, curve in result.curves.items()}
    assert {row[0]: float(row[column]) for row in rows} == pytest.approx(slopes, rel=1e-3)

    page.click("Hill")
    rising = sorted(slopes, key=slopes.get)
    page.until(lambda: [row[0] for row in page.rows("#curve_table")] in (rising, rising[::-1]))
    page.click("D")
    page.wait_for(".opened h3", "D")
    page.settled()
    assert_rows_are_printed(estimates(page), result.curves["D"].summary())
    lines = page.run("return [...document.querySelectorAll('.point')].map(p => +p.dataset.value)")
    assert set(lines) == set(range(62, 82))

    page.click("Show all curves")
    page.click("Constants")
    page.tick("Shared Top")
    page.settled("--shared Top")
    shared = in_python(page).curves
    rising = sorted(shared, key=lambda name: shared[name].constants["Hill"].value)
    assert list(shared) not in (rising, rising[::-1])
    page.until(lambda: [row[0] for row in page.rows("#curve_table")] in (rising, rising[::-1]))
    assert_numbers_are_the_commands(page)
    page.click("Use")
    page.choose("compound", "C")
    page.click("Find the lowest")
    page.wait_for("#optimize_command", "--minimize doses.basisfit --fix compound=C")
    assert ["dose", "100"] in page.rows("#best")
    page.click("Export")
    table = basisfit.read_table(page.download("Results table: Excel", "doses-results.xlsx"))
    assert (table["compound"].to_list(), table["Top"].n_unique()) == (list("ABCD"), 1)


def test_one_cell_of_a_wide_table_is_left_out(page):
    wells = ["time\tA1\tA2\tA3"]
    for time in range(8):
        levels = (9 * np.exp(-rate * time) + 0.05 * (-1) ** time for rate in (0.2, 0.3, 0.5))
        wells.append("\t".join([str(time), *(f"{level:.3f}" for level in levels)]))
    page.paste("\n".join(wells))
    page.type("Formula", "a*exp(-k*time)")
    page.settled('--curves A1:A3 --formula "a*exp(-k*time)"')
    page.click("A2")
    page.wait_for(".opened h3", "A2")
    page.settled()
    page.click_point("Leave out line 4:A2 (value 4.989)")
    page.settled("--leave-out 4:A2")
    result = in_python(page)
    assert result.table()["rows"].to_list() == [8, 7, 8]
    assert_rows_are_printed(estimates(page), result.curves["A2"].summary())


def test_a_standard_curve_predicts_and_reads_unknowns(page):
    with_formula(page, "Standard curve", "Bottom + (Top - Bottom)/(1 + (EC50/conc)^Hill)")
    result = in_python(page)
    page.click("Use")
    page.type("Values of X, one on each line", "2\n1000", end="")
    page.wait_for("#predictions", "outside the data")
    shown = np.array([row[1:4] for row in page.rows("#predictions")], float).T
    expected = [result.predict([2, 1000]), *result.predict_interval([2, 1000])]
    np.testing.assert_allclose(shown, expected, rtol=1e-4)

    page.type("Values of Y, one on each line", "S1 0.5\nS2 9", end="")
    page.wait_for("#readings", "above the curve")
    answer = basisfit.optimize(hit={result: 0.5})
    first = page.rows("#readings")[0]
    assert first[0] == "S1"
    expected = [answer.inputs["conc"], *answer.input_interval]
    np.testing.assert_allclose(np.array(first[2:5], float), expected, rtol=1e-4)
    saved = page.download("Download the readings as CSV", "standards-readings.csv")
    assert basisfit.read_table(saved)["conc"][0] == pytest.approx(expected[0], rel=1e-6)


def test_sliders_move_the_prediction_and_find_the_best_setting(page):
    page.click("Two factors")
    page.choose_law("response surface")
    page.settled("--method quadratic")
    result = in_python(page)
    assert_rows_are_printed(estimates(page), result.summary())
    page.click("Use")
    before = page.wait_for(".readout")

    def slider():
        return page.browser.find_element("css selector", "[role=slider][aria-label=time]")

    slider().send_keys(Keys.LEFT * 12)

    def is_prediction_of_sliders():
        values = page.run(
            "return [...document.querySelectorAll('#sliders input')].map(i => +i.value)"
        )
        shown = page.text(".readout")
        return shown != before and shown.endswith(f"{result.predict([values])[0]:#.5g}")

    page.until(is_prediction_of_sliders)
    page.click("Find the highest")
    command = page.wait_for("#optimize_command")
    rows = page.rows("#best")
    page.until(
        lambda: abs(float(slider().get_attribute("aria-valuenow")) - float(rows[1][1])) < 0.1
    )
    page.click("Export")
    page.download("Model: Model file", "reactor.basisfit")
    assert_rows_are_printed(rows, in_shell(command, page.downloads))


def test_everything_can_be_taken_away(page):
    with_formula(page, "Enzyme kinetics", SATURATION)
    result = in_python(page)
    page.click("Export")
    for label, ending, start in (
        ("SVG", "svg", b"<?xml"),
        ("PDF", "pdf", b"%PDF"),
        ("PNG", "png", b"\x89PNG"),
    ):
        assert (
            page.download(f"Figure: {label}", f"enzyme-figure.{ending}")
            .read_bytes()
            .startswith(start)
        )
    with page.download("Results table: CSV", "enzyme-results.csv").open() as stream:
        rows = {row["name"]: row for row in csv.DictReader(stream)}
    for field in ("value", "std_error", "lower", "upper"):
        assert float(rows["Km"][field]) == pytest.approx(result.constants["Km"][field], rel=1e-9)
    model = basisfit.load(page.download("Model: Model file", "enzyme.basisfit"))
    assert model.predict([1.5]) == pytest.approx(result.predict([1.5]))

    page.download("Code: Python", "model_enzyme.py")
    program = "import model_enzyme as m; print(m.predict([[1.5]]).tolist())"
    printed = in_shell(f"python -c '{program}'", page.downloads)
    assert json.loads(printed) == pytest.approx(result.predict([1.5]))
    with zipfile.ZipFile(page.download("Code: C", "model_enzyme-c.zip")) as archive:
        assert archive.namelist() == ["model_enzyme.c", "model_enzyme.h"]
    for label, ending in (("Excel", "xlsx"), ("JavaScript", "js"), ("ONNX", "onnx")):
        result.export(page.downloads / f"own.{ending}")
        size = page.download(f"Code: {label}", f"model_enzyme.{ending}").stat().st_size
        assert size == pytest.approx((page.downloads / f"own.{ending}").stat().st_size, rel=0.05)


def test_names_and_cells_stay_text(page, tmp_path):
    target = "<img src=x onerror=window.ran=1> it's $HOME"
    label = "<b>=1+1</b>"
    with (tmp_path / "a&b's $x.csv").open("w", newline="", encoding="utf-8") as stream:
        rows = [
            (name, x, k * x + 0.1 * (-1) ** x)
            for k, name in enumerate([label, "=A1"], 1)
            for x in range(6)
        ]
        csv.writer(stream).writerows([("<i>lot</i>", 'dose, "µg"', target), *rows])
    page.upload(tmp_path / "a&b's $x.csv")
    page.type("Formula", 'a + b*`dose, "µg"`')
    page.settled("a + b*")
    assert page.rows("#curve_table")[0][0] == label
    result = in_python(page)
    assert (result.target, list(result.curves)) == (target, [label, "=A1"])
    assert (
        in_shell(page.text("#command"), page.downloads).replace("--table", "table=").strip()
        == result.summary()
    )
    assert [row[0] for row in estimates(page)][:2] == [f"a[{label}]", f"b[{label}]"]
    page.click("Use")
    page.wait_for("#sliders", "<i>lot</i>")
    page.click("Data")
    page.wait_for("#cells", target)
    assert page.run("return [window.ran, document.querySelector('b, i, img[src=x]')]") == [
        None,
        None,
    ]


def test_a_long_fit_hides_the_old_result_spares_another_tab_and_is_cancelled(
    page, served, tmp_path
):
    x = np.random.default_rng(0).random((60_000, 8))
    table = np.column_stack(
        [x, np.sin(9 * x[:, 0] * x[:, 1]) + np.abs(x[:, 2:] - 0.5).prod(axis=1)]
    )
    np.savetxt(tmp_path / "big.csv", table, "%.5f", ",", header="a,b,c,d,e,f,g,h,y", comments="")
    with_formula(page, "Enzyme kinetics", SATURATION)
    rows = estimates(page)
    page.control("Formula").send_keys(" + ")
    assert "blur" in page.run("return getComputedStyle(document.querySelector('.results')).filter")
    page.control("Formula").send_keys(Keys.BACKSPACE * 3)
    assert page.run("return getComputedStyle(document.querySelector('.results')).filter") == "none"

    first = page.browser.current_window_handle
    page.browser.switch_to.new_window("tab")
    other = Page(page.browser, served.address, tmp_path)
    second = page.browser.current_window_handle
    other.upload(tmp_path / "big.csv")
    other.choose_law("Linear in each input")
    other.settled("--method linear")
    other.choose_law("Find it for me")
    other.wait_for("#law_found", "Looking for the law")
    assert other.texts("#estimates table") == []
    other.wait_for("#progress span", " s")

    page.browser.switch_to.window(first)
    assert estimates(page) == rows
    page.type("Formula", "slope*substrate")
    page.wait_for("#estimates", "slope")

    page.browser.switch_to.window(second)
    other.click("Cancel")
    other.wait_for("#fit_problem", "cancelled")
    assert other.texts("#estimates table, #picture img") == []
    other.type("Formula", "k*a")
    other.settled("k*a")
    assert [row[0] for row in estimates(other)] == ["k"]
    page.browser.close()
    page.browser.switch_to.window(first)
