"""One page on many curves, around a table that sorts by any column."""

from importlib.resources import files

from basisfit.model.curves import Curves
from basisfit.model.model import ModelRecord
from basisfit.plot.fits import thumbnails
from basisfit.plot.fits.grouping import family_of
from basisfit.plot.fits.kinds import Request, curves_of, drawing_of_curves
from basisfit.plot.fits.measurements import Measurements
from basisfit.plot.fits.multiples import MAX_PANELS, one_by_one
from basisfit.report.cautions import cautions, routine_notes
from basisfit.report.curves_tables import common_tables, curve_table
from basisfit.report.curves_text import curves_summary
from basisfit.report.law_text import form_lines
from basisfit.report.markup import render_with_script
from basisfit.report.model_figures import (
    Illustration,
    agreement_illustration,
    curves_illustration,
    sample_to_draw,
)
from basisfit.wording import counted, listed

_WITHOUT_CONSTANTS = {
    "failed": "could not be fitted",
    "flat": "showed no response, and got no constants",
}


def _fates(curves: Curves) -> list[str]:
    """Name the curves that failed, and those that are flat."""
    sentences = []
    for status, fate in _WITHOUT_CONSTANTS.items():
        if names := [record.name for record in curves.records if record.status == status]:
            sentences.append(f"{counted(len(names), 'curve')} {fate}: {listed(names)}.")
    return sentences


def _pictures(
    model: ModelRecord, curves: Curves, rows: Measurements
) -> tuple[Illustration | None, list[thumbnails.Thumbnail]]:
    """Return the opening figure, and a thumbnail of each curve unless they have no panels."""
    family = family_of(model, rows) if len(curves.records) <= MAX_PANELS else None
    if family is None:
        return agreement_illustration(model, sample_to_draw(rows)) if len(rows) else None, []
    request = Request(model, rows)
    drawn = curves_of(request, family)
    small = [thumbnails.thumbnail(single) for single in one_by_one(drawn)]
    return curves_illustration(drawing_of_curves(request, drawn), has_rows=len(rows) > 0), small


def curves_page(model: ModelRecord, rows: Measurements, title: str | None) -> str:
    """Return the page on a model of many curves, with any rows."""
    curves = model.curves
    assert curves is not None
    opening, small = _pictures(model, curves, rows)
    return render_with_script(
        "curves.html",
        files(__package__).joinpath("templates/sorting.js").read_text("utf-8"),
        model=model,
        title=title or f"{counted(len(curves.records), 'curve')} of {model.target}",
        cautions=[*_fates(curves), *cautions(model)],
        opening=opening,
        form=form_lines(model),
        summary=curves_summary(model, curves),
        table=curve_table(model, curves.records),
        thumbnails=small,
        thumbnail_box=f"0 0 {thumbnails.WIDTH} {thumbnails.HEIGHT}",
        common_tables=common_tables(model),
        routine_notes=routine_notes(model.provenance.notes),
    )
