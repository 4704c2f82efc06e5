"""Which charts make up each kind of figure on one model."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from basisfit.errors import InputError
from basisfit.messages import Option
from basisfit.model.experiment import ScreenedEffect
from basisfit.model.model import ModelRecord
from basisfit.plot.fits.contour import contour_chart, contour_inputs
from basisfit.plot.fits.curves import Curves, curve_chart
from basisfit.plot.fits.diagnostics import (
    Predictions,
    agreement_chart,
    quantile_chart,
    residual_chart,
    table_residual_charts,
)
from basisfit.plot.fits.effects import effect_charts, held_settings
from basisfit.plot.fits.grouping import family_of, is_ordered
from basisfit.plot.fits.half_normal import half_normal_chart
from basisfit.plot.fits.inputs import active_inputs, target_title
from basisfit.plot.fits.law import as_text, in_lines, law_lines
from basisfit.plot.fits.looks import MAX_GROUPS, looks_of
from basisfit.plot.fits.measurements import Measurements
from basisfit.plot.fits.multiples import MAX_PANELS, Multiples, check_panel_count, differ_in_size
from basisfit.plot.fits.rivals import rivals_chart, rivals_of
from basisfit.plot.fits.scale_choice import AxisWishes
from basisfit.plot.fits.series import Series
from basisfit.plot.fits.sheet import Chart, Sheet

# The overview of several inputs has at most two rows of three charts, and the effects four rows.
_MAX_EFFECTS_IN_OVERVIEW = 4
_MAX_EFFECTS = 12
# So many charts would leave a gap in their grid, which the residuals then fill.
_CHARTS_WITH_A_GAP = 5
_MAX_INPUTS_OF_RESIDUALS = 3
# The heading names so many of the settings at which inputs are held.
_MAX_SETTINGS_NAMED = 12

Drawing = Sheet | Multiples


class Request(NamedTuple):
    """A model, the measurements to show with it, which may be none, and the user's wishes."""

    model: ModelRecord
    measurements: Measurements
    wishes: AxisWishes = AxisWishes()
    shows_law: bool = True


def _heading(request: Request, opening: str, settings: Sequence[str], room: float) -> list[str]:
    """Return the law, and a sentence that goes on from `opening` to name any held settings."""
    lines = law_lines(request.model, room) if request.shows_law else []
    if not settings:
        return lines
    named = list(settings[:_MAX_SETTINGS_NAMED])
    if len(settings) > len(named):
        named.append(f"and {len(settings) - len(named)} more")
    pieces = [*opening.split(" "), *(f"{each}," for each in named[:-1]), f"{named[-1]}."]
    return lines + in_lines([as_text(piece, room) for piece in pieces], room, " ")


def _with_law(request: Request, charts: Sequence[Chart]) -> Sheet:
    return Sheet(charts, partial(_heading, request, "", ()))


def adjustment(request: Request) -> str:
    """Return the words that open the list of the settings at which inputs are held."""
    if len(request.measurements):
        return "The other inputs are held at these values, to which the points are adjusted:"
    return (
        "Along each input, the others are held at these values, to which the points are adjusted:"
    )
    return "The other inputs are held at:"


def _with_settings(request: Request, charts: Sequence[Chart]) -> Sheet:
    settings = held_settings(request.model)
    shown = settings if len(settings) > 1 else []
    return Sheet(charts, partial(_heading, request, adjustment(request), shown))


def _predictions(request: Request) -> Predictions | None:
    """Return the table's rows with their predictions, or without a table the held-out ones."""
    if len(request.measurements):
        return Predictions.of_rows(request.model, request.measurements)
    return Predictions.held_out(request.model)


def _needs_table() -> InputError:
    return InputError(
        "This model's file holds no rows to draw. Give the table that it was fitted to.",
        code="no-rows",
    )


def _screened_effects(model: ModelRecord) -> Sequence[ScreenedEffect]:
    return model.explanation.screening if model.explanation else ()


def _overview(request: Request) -> Sheet:
    """Return measured against predicted, the main effects, and the contours or the residuals."""
    model, measurements, wishes, _ = request
    inputs = active_inputs(model)
    effects = effect_charts(model, measurements, wishes, _MAX_EFFECTS_IN_OVERVIEW) if inputs else []
    if screened := _screened_effects(model):
        return _with_settings(request, [half_normal_chart(screened), *effects])
    if len(inputs) == 1:
        return _with_law(request, effects)
    found = _predictions(request)
    charts = [agreement_chart(found, wishes), *effects] if found else effects
    if not charts:
        raise _needs_table()
    contours = [contour_chart(model, measurements, wishes)] if contour_inputs(model) else []
    if found and len(charts) + len(contours) == _CHARTS_WITH_A_GAP:
        charts.append(residual_chart(found, wishes))
    charts += contours
    return _with_settings(request, charts)


def curves_of(request: Request, family: Sequence[Series]) -> Curves:
    """Return a family of curves on the scales that suit them, or that the user wants."""
    check_panel_count(len(family), MAX_PANELS)
    return Curves.of(family, target_title(request.model), request.wishes)


def drawing_of_curves(request: Request, curves: Curves) -> Drawing:
    """Return curves along one input: a few together, or many in a panel each."""
    count = len(curves.series)
    if count > MAX_GROUPS or (request.model.curves and differ_in_size(curves)):
        return Multiples(curves, partial(_heading, request, "", ()))
    looks = looks_of(count, ordered=is_ordered(request.model))
    return _with_law(request, [curve_chart(curves, looks)])


def _fit(request: Request) -> Drawing:
    if _screened_effects(request.model):
        return _overview(request)
    family = family_of(request.model, request.measurements)
    return drawing_of_curves(request, curves_of(request, family)) if family else _overview(request)


def _residuals(request: Request) -> Sheet:
    model, measurements, wishes, _ = request
    if len(measurements):
        return Sheet(table_residual_charts(model, measurements, wishes, _MAX_INPUTS_OF_RESIDUALS))
    found = Predictions.held_out(model)
    if found is None:
        raise _needs_table()
    return Sheet([residual_chart(found, wishes), quantile_chart(found)])


def _unsuitable(reason: str) -> InputError:
    return InputError(f"{reason} Use ", Option("kind", "fit"), ".", code="unsuitable-kind")


def _effects(request: Request) -> Sheet:
    model, measurements, wishes, _ = request
    if not active_inputs(model):
        raise _unsuitable("No input of this model varies, so it has no effects to draw.")
    return _with_settings(request, effect_charts(model, measurements, wishes, _MAX_EFFECTS))


def _contour(request: Request) -> Sheet:
    model, measurements, wishes, _ = request
    inputs = contour_inputs(model)
    if not inputs:
        raise _unsuitable("Contours need a model that depends on two numeric inputs.")
    settings = held_settings(model, moving=[each.index for each in inputs])
    heading = partial(_heading, request, "Held at:", settings)
    return Sheet([contour_chart(model, measurements, wishes)], heading)


def _laws(request: Request) -> Sheet:
    model, measurements, wishes, _ = request
    numbers = [each for each in active_inputs(model) if not each.is_category]
    if not (numbers and rivals_of(model)):
        raise _unsuitable("No other law is listed beside this model, as only a search lists any.")
    along = numbers[0]
    settings = held_settings(model, moving=[along.index])

    def heading(room: float) -> list[str]:
        held = _heading(request._replace(shows_law=False), adjustment(request), settings, room)
        return [*held, "The laws, each with its weight of evidence:"]

    return Sheet([rivals_chart(model, measurements, wishes, along)], heading)


KINDS: dict[str, Callable[[Request], Drawing]] = {
    "fit": _fit,
    "residuals": _residuals,
    "effects": _effects,
    "contour": _contour,
    "laws": _laws,
}
