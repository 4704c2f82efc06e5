"""`report.html`, one page that needs nothing beside it, and its figures as files."""

import re
import shlex
from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path

from basisfit.contest.results import Result, ResultPlots, Results
from basisfit.contest.running.folder import FIGURES, REPORT, REPORT_FILE
from basisfit.files import FileKind, check_replaceable, starting_with, write_text, writing
from basisfit.plot.canvas import house_style
from basisfit.plot.chapters import chapters
from basisfit.plot.panels import FigureSpec
from basisfit.plot.svg import image_address, panel_markup, tiled
from basisfit.report.markup import render

MOST_BYTES = 2_900_000
_BYTES_BESIDE_AN_IMAGE = 600


def _signature(name: str) -> str:
    """Opens a figure's file. It holds the name, so a copy that a user renamed is not ours."""
    return f"<!-- basisfit figure: {name} -->\n"


def _figure_kind(name: str) -> FileKind:
    return FileKind("a figure", starting_with(re.escape(_signature(name).strip().encode())))


def _remove_stale(place: Path, current: Collection[str]) -> None:
    for path in place.glob("*.svg"):
        with suppress(OSError, UnicodeError):
            if path.stem not in current and _figure_kind(path.stem).recognises(path):
                path.unlink()


def _draw(spec: FigureSpec, place: Path) -> list[str]:
    """Write a figure's file, and give each of its panels as the address of an inline image."""
    markups = [panel_markup(panel, spec.shape) for panel in spec.panels]
    content = _signature(spec.name) + tiled(spec, markups)
    write_text(place / f"{spec.name}.svg", content, _figure_kind(spec.name))
    return [image_address(markup, spec.shape) for markup in markups]


def _fitting(images: dict[str, list[str]], room: int) -> dict[str, list[str]]:
    """The first figures that the page has room for."""
    kept = {}
    for name, addresses in images.items():
        size = sum(len(address) + _BYTES_BESIDE_AN_IMAGE for address in addresses)
        if size <= room:
            kept[name], room = addresses, room - size
    return kept


def _export_command(result: Result) -> str | None:
    model = result.recommended_model
    return shlex.join(["basisfit", "export", model, "-o", "model.c"]) if model else None


def write_report(folder: Path, results: Results, plots: Sequence[ResultPlots]) -> None:
    check_replaceable(folder / REPORT, REPORT_FILE)
    with writing(folder / FIGURES):
        (folder / FIGURES).mkdir(exist_ok=True)
    parts = chapters(results, plots)
    # Rankings come first, so they are the last that a full page gives up.
    figures = [p for part in parts for p in part.rankings] + [p for c in parts for p in c.figures]
    for spec in figures:
        check_replaceable(folder / FIGURES / f"{spec.name}.svg", _figure_kind(spec.name))
    with house_style():
        images = {spec.name: _draw(spec, folder / FIGURES) for spec in figures}

    def page(shown: dict[str, list[str]]) -> str:
        values = {"results": results, "chapters": parts, "export_command": _export_command}
        return render("page.html", images=shown, **values)

    room = MOST_BYTES - len(page({}).encode())
    write_text(folder / REPORT, page(_fitting(images, room)), REPORT_FILE)
    _remove_stale(folder / FIGURES, images)
