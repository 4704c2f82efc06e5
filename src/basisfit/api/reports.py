"""Writing the web page on one model, or that of a result folder."""

from pathlib import Path

from basisfit.api.options import Given, read_options
from basisfit.api.shown_rows import fitted_measurements, measurements_in_file
from basisfit.api.sources import Rows
from basisfit.contest.running.folder import REPORT, REPORT_FILE, read_results
from basisfit.errors import InputError
from basisfit.files import FORMAT_ENDINGS, check_destination, check_replaceable, write_text
from basisfit.messages import Note, Spelling
from basisfit.model import file
from basisfit.model.model import ModelRecord
from basisfit.plain import respelled
from basisfit.plot.fits.measurements import Measurements


def check_page_path(output: Path, *sources: Path | str) -> None:
    """Refuse a path to which a page cannot be written."""
    check_destination(output, *sources)
    if output.suffix.lower() in FORMAT_ENDINGS - {".html", ".htm"}:
        raise InputError(
            f"A report is a web page, which a browser can print. End {output} in .html.",
            code="wrong-ending",
        )
    check_replaceable(output, REPORT_FILE)


def _write_model_page(
    model: ModelRecord, rows: Measurements, output: Path, title: str | None
) -> tuple[Note, ...]:
    """Write the page on a model and any measured rows. The notes say what it cannot show."""
    from basisfit.export import javascript
    from basisfit.plot.fits.series import PREDICTION_LEVEL
    from basisfit.report.curves_page import curves_page
    from basisfit.report.model_page import model_page

    if model.curves:
        write_text(output, curves_page(model, rows, title), REPORT_FILE)
        return ()
    page, notes = model_page(model, rows, title, javascript.embedded(model, PREDICTION_LEVEL))
    write_text(output, page, REPORT_FILE)
    return notes


def write_page_of_fit(model: ModelRecord, rows: Rows, output: Path, title: str | None) -> None:
    """Write the page on a model and the rows that it has just been fitted to."""
    _write_model_page(model, fitted_measurements(model, rows), output, title)


def report_on_file(
    model_path: Path,
    table: str | None,
    options: Given,
    output: Path,
    title: str | None,
    spelling: Spelling,
) -> list[Note]:
    """Write the page on a saved model, with the rows of any `table`, and return the notes."""
    check_page_path(output, model_path, *([table] if table else []))
    model = respelled(file.load(model_path), spelling)
    rows, notes = measurements_in_file(model, table, read_options(options))
    return [*notes, *_write_model_page(model, rows, output, title)]


def redraw_folder(folder: Path) -> Path:
    """Draw the report of a result folder again, and return the page's path."""
    from basisfit.report.page import write_report

    write_report(folder, *read_results(folder))
    return folder / REPORT
