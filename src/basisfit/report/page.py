"""`report.html`, one page that needs nothing beside it, and its figures as files."""

import re
import shlex
from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path

from basisfit.contest.results import Result, ResultPlots, Results
from basisfit.contest.running.folder import FIGURES, REPORT, REPORT_FILE
from basisfit.files import FileKind, check_replaceable, starting_with, write_text, writing
from basisfit.plot.chapters import chapters
from basisfit.plot.contest.panels import FigureSpec
from basisfit.plot.contest.svg import figure_document, panel_addresses
from basisfit.plot.style import house_style
from basisfit.report.markup import render

# A page stays under 3 MB, so that it can be mailed and opens at once.
MOST_BYTES = 2_900_000
# An upper bound on the tag and the alternative text around an image's address.
_BYTES_BESIDE_AN_IMAGE = 600


def _signature(name: str) -> str:
    """Return the mark of a figure's file. It holds the name, so a renamed copy is not ours."""
    return f"basisfit figure: {name}"


def _figure_kind(name: str) -> FileKind:
    signature = re.escape(_signature(name))
    in_metadata = rf"<\?xml.*?<dc:identifier>{signature}</dc:identifier>"
    # The figures in result folders of versions 1 and 2 open with a comment.
    in_comment = f"<!-- {signature} -->"
    return FileKind("a figure", starting_with(f"{in_metadata}|{in_comment}".encode()))


def _remove_stale(place: Path, current: Collection[str]) -> None:
    """Delete the figures that an earlier report wrote and this one lacks."""
    for path in place.glob("*.svg"):
        with suppress(OSError, UnicodeError):
            if path.stem not in current and _figure_kind(path.stem).recognises(path):
                path.unlink()


def _write_figure(spec: FigureSpec, place: Path) -> None:
    document = figure_document(spec, identifier=_signature(spec.name))
    write_text(place / f"{spec.name}.svg", document, _figure_kind(spec.name))


def _images_within(figures: Sequence[FigureSpec], room: int) -> dict[str, list[str]]:
    """Return the images of the panels of each figure, in order, that fits into `room` bytes."""
    images = {}
    for spec in figures:
        addresses = panel_addresses(spec)
        size = sum(len(address) + _BYTES_BESIDE_AN_IMAGE for address in addresses)
        if size <= room:
            images[spec.name] = addresses
            room -= size
    return images


def _export_command(result: Result) -> str | None:
    model = result.recommended_model
    return shlex.join(["basisfit", "export", model, "-o", "model.c"]) if model else None


def write_report(folder: Path, results: Results, plots: Sequence[ResultPlots]) -> None:
    """Write the page and the figures' files into a result folder, in place of any earlier ones."""
    place = folder / FIGURES
    check_replaceable(folder / REPORT, REPORT_FILE)
    with writing(place):
        place.mkdir(exist_ok=True)
    with house_style():
        parts = chapters(results, plots)
    # Rankings come first, so they are the last that a full page gives up.
    figures = [spec for chapter in parts for spec in chapter.rankings]
    figures += [spec for chapter in parts for spec in chapter.figures]
    for spec in figures:
        check_replaceable(place / f"{spec.name}.svg", _figure_kind(spec.name))
    for spec in figures:
        _write_figure(spec, place)

    def page(images: dict[str, list[str]]) -> str:
        return render(
            "page.html",
            results=results,
            chapters=parts,
            images=images,
            export_command=_export_command,
        )

    room = MOST_BYTES - len(page({}).encode())
    write_text(folder / REPORT, page(_images_within(figures, room)), REPORT_FILE)
    _remove_stale(place, current={spec.name for spec in figures})
