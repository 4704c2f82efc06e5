"""`report.html`: one page that needs nothing beside it."""

from collections.abc import Sequence
from html import escape
from pathlib import Path

from basisfit.files import write_text
from basisfit.report.results_text import results_text
from basisfit.study.folder import REPORT
from basisfit.study.results import Gallery, Results


def write_report(folder: Path, results: Results, galleries: Sequence[Gallery]) -> None:
    page = f'<!doctype html><meta charset="utf-8"><pre>{escape(results_text(results))}</pre>'
    write_text(folder / REPORT, page)
