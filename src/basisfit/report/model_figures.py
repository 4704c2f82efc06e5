"""The figures of the page on one model, each chart as an image of its own, so that they reflow."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from basisfit.model.experiment import ScreenedEffect
from basisfit.model.model import ModelRecord
from basisfit.plot.fits.contour import contour_chart, contour_inputs
from basisfit.plot.fits.diagnostics import (
    Predictions,
    agreement_chart,
    quantile_chart,
    residual_chart,
)
from basisfit.plot.fits.effects import effect_charts, held_settings, share_chart
from basisfit.plot.fits.grouping import family_of
from basisfit.plot.fits.half_normal import half_normal_chart
from basisfit.plot.fits.inputs import active_inputs
from basisfit.plot.fits.kinds import Request, adjustment, curves_of, drawing_of_curves
from basisfit.plot.fits.measurements import Measurements
from basisfit.plot.fits.multiples import MAX_PANELS_IN_FEW_COLUMNS, Multiples
from basisfit.plot.fits.saving import image_address
from basisfit.plot.fits.scale_choice import AxisWishes
from basisfit.plot.fits.series import CONFIDENCE_LEVEL, PREDICTION_LEVEL
from basisfit.plot.fits.sheet import Chart, PaperFigure, Sheet
from basisfit.plot.style import POINTS_PER_INCH
from basisfit.seeds import generator

# A larger table is drawn by a sample of this many rows, which keeps the page small.
_MAX_ROWS_DRAWN = 5_000
# The page has room for the effects of so many inputs, and names so many interactions.
_MAX_EFFECTS = 6
_MAX_INTERACTIONS = 3
# Two rows of panels make an image, so that a printed page can break between them.
_PANELS_PER_IMAGE = 8
BANDS = (
    f"The darker band should hold the true curve with {CONFIDENCE_LEVEL:.0%} confidence, and any "
    f"lighter one {PREDICTION_LEVEL:.0%} of new measurements."
)
_BY_THE_DATA = AxisWishes()


class Image(NamedTuple):
    """An inline image, with its size in points and a text for those who cannot see it."""

    address: str
    width: int
    height: int
    description: str

    @classmethod
    def of(cls, figure: PaperFigure, description: str) -> "Image":
        width, height = figure.get_size_inches() * POINTS_PER_INCH
        return cls(image_address(figure), round(width), round(height), description)


@dataclass(frozen=True)
class Illustration:
    """Images under one caption. Those that are `wide` take the whole width of the page."""

    title: str
    caption: str
    images: Sequence[Image]
    wide: bool = False


def illustration(title: str, caption: str, charts: Sequence[Chart]) -> Illustration:
    images = [Image.of(Sheet([chart]).figure(), chart.description) for chart in charts]
    return Illustration(title, caption, images)


def curves_illustration(drawing: Sheet | Multiples, has_rows: bool) -> Illustration:
    """Return the opening figure of curves along one input."""
    caption = f"Points are the measurements. {BANDS}" if has_rows else BANDS
    if isinstance(drawing, Sheet):
        return Illustration(
            "The fit", caption, [Image.of(drawing.figure(), drawing.charts[0].description)]
        )
    if len(drawing.curves.series) > MAX_PANELS_IN_FEW_COLUMNS:
        return illustration("The fits", "Each line is one curve.", [drawing.together])
    pages = replace(drawing, heading=lambda _: []).pages(_PANELS_PER_IMAGE)
    images = [Image.of(page, "A small panel for each curve") for page in pages]
    return Illustration("The fits", caption, images, wide=True)


def agreement_illustration(model: ModelRecord, rows: Measurements) -> Illustration:
    """Return the opening figure of a model that no curves can show."""
    chart = agreement_chart(Predictions.of_rows(model, rows), _BY_THE_DATA)
    caption = "Points are the measurements. A perfect model has them all on the diagonal."
    return illustration("The fit", caption, [chart])


def sample_to_draw(rows: Measurements) -> Measurements:
    """Return all rows, or of very many a sample. Those that were left out come first."""
    if len(rows) <= _MAX_ROWS_DRAWN:
        return rows
    shuffled = generator("dots").permutation(len(rows))
    order = shuffled[np.argsort(~rows.left_out[shuffled], kind="stable")]
    return rows[np.sort(order[:_MAX_ROWS_DRAWN])]


def _effects(request: Request) -> Illustration:
    model = request.model
    settings = held_settings(model)
    caption = BANDS
    if len(settings) > 1:
        caption = f"{adjustment(request)} {', '.join(settings)}. {BANDS}"
    charts = effect_charts(model, request.measurements, _BY_THE_DATA, _MAX_EFFECTS)
    return illustration("What each input does", caption, charts)


def _shares(model: ModelRecord) -> Illustration:
    assert model.explanation is not None
    caption = "A bar is the share of the predictions' variance that an input explains by itself."
    for pair in model.explanation.interactions[:_MAX_INTERACTIONS]:
        caption += f" {' and '.join(pair.inputs)} explain a further {pair.share:.1%} together."
    return illustration("Which inputs matter", caption, [share_chart(model)])


def _contours(model: ModelRecord, rows: Measurements) -> Illustration:
    caption = "Lines join the settings that have one prediction. Hatching is outside the data."
    if settings := held_settings(model, moving=[each.index for each in contour_inputs(model)]):
        caption += f" The other inputs are held at {', '.join(settings)}."
    chart = contour_chart(model, rows, _BY_THE_DATA)
    return illustration("The two inputs that matter most", caption, [chart])


def _half_normal(effects: Sequence[ScreenedEffect]) -> Illustration:
    caption = "Effects that are only noise lie near the line. Active ones stand well above it."
    return illustration("Which effects are active", caption, [half_normal_chart(effects)])


class ModelFigures(NamedTuple):
    """The figure that opens a page, if there is any, and those on what the inputs do."""

    opening: Illustration | None
    on_inputs: list[Illustration]


def model_figures(model: ModelRecord, rows: Measurements) -> ModelFigures:
    """Return the figures of what a model predicts, with any rows."""
    request = Request(model, rows)
    inputs = active_inputs(model)
    family = family_of(model, rows)
    on_inputs = [_shares(model)] if len(inputs) > 1 else []
    if contour_inputs(model):
        on_inputs.append(_contours(model, rows))
    screened = model.explanation.screening if model.explanation else ()
    if family and not screened:
        drawing = drawing_of_curves(request, curves_of(request, family))
        opening = curves_illustration(drawing, has_rows=len(rows) > 0)
        return ModelFigures(opening, on_inputs)
    effects = [_effects(request)] if inputs else []
    if screened:
        return ModelFigures(_half_normal(screened), effects + on_inputs)
    if len(inputs) == 1 or not len(rows):
        return ModelFigures(effects[0] if effects else None, on_inputs)
    return ModelFigures(agreement_illustration(model, rows), effects + on_inputs)


def _errors(found: Predictions, title: str, about_rows: str) -> Illustration:
    caption = (
        f"{about_rows} Residuals should be an even cloud about zero: a curve is something that "
        "the model missed, and a funnel is error that grows. Normal errors make a straight line "
        "against their quantiles."
    )
    charts = [
        agreement_chart(found, _BY_THE_DATA),
        residual_chart(found, _BY_THE_DATA),
        quantile_chart(found),
    ]
    return illustration(title, caption, charts)


def error_figures(model: ModelRecord, new_rows: Measurements | None) -> list[Illustration]:
    """Return the figures of the errors on the model's held-out rows, and on any new ones."""
    found = []
    if held_out := Predictions.held_out(model):
        about = "Each point is a row, predicted by a fit that had not seen it."
        found.append(_errors(held_out, "Held-out rows", about))
    if new_rows:
        about = "Each point is a row of the table; any that the model was fitted to flatter it."
        found.append(_errors(Predictions.of_rows(model, new_rows), "The table's rows", about))
    return found
