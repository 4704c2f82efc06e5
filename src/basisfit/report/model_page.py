"""One page on one model, for someone who was not there."""

import numpy as np

from basisfit.messages import Note, Option
from basisfit.model.explanation import UNMEASURED
from basisfit.model.model import ModelRecord
from basisfit.plot.fits.inputs import Input, all_inputs, target_title
from basisfit.plot.fits.measurements import Measurements
from basisfit.report.cautions import cautions, routine_notes
from basisfit.report.law_text import form_lines
from basisfit.report.markup import render_with_script
from basisfit.report.model_figures import error_figures, model_figures, sample_to_draw
from basisfit.report.profiler import profiler_script
from basisfit.use.drift import Check, checked
from basisfit.use.observed import Observed
from basisfit.wording import counted, figure

_NO_HELD_OUT = Note(
    "no-held-out-predictions",
    "This model's file is of version 1, which lacks its held-out predictions. To show them, fit it "
    "again with ",
    Option("like", "MODEL"),
    ".",
)


def _range_text(shown: Input) -> str:
    if shown.is_category:
        return ", ".join(map(shown.text, shown.values))
    return " to ".join(map(shown.text, shown.values[[0, -1]]))


def _how_well(model: ModelRecord) -> str:
    """Say how large an error to expect of the model."""
    provenance = model.provenance
    unit = f" {model.target_unit}" if model.target_unit else ""
    if not provenance.error_is_measured:
        return UNMEASURED
    text = (
        "Expect a new measurement to differ from the prediction by about "
        f"{figure(provenance.held_out_rmse, 2)}{unit}. That is the root mean square error on rows "
        "that were held out of the fit."
    )
    if provenance.held_out:
        measured = provenance.held_out.measured
        text += f" Their measurements ran from {measured.min():.4g} to {measured.max():.4g}."
    return text


def _was_fitted_to(model: ModelRecord, y: np.ndarray) -> bool:
    """Tell whether the model is known to have been fitted to the rows with these targets."""
    held_out = model.provenance.held_out
    if held_out is None or len(y) < model.provenance.rows:
        return False
    return bool(np.isin(held_out.measured, y).all())


def _check_of_new_rows(model: ModelRecord, rows: Measurements) -> Check | None:
    """Test the model on the rows, unless there are none or it was fitted to them."""
    if not len(rows) or _was_fitted_to(model, rows.y):
        return None
    trials, sigmas = (
        each if np.isfinite(each).all() else None for each in (rows.trials, rows.sigmas)
    )
    return checked(model, rows.x, Observed(rows.y, rows.censoring, trials, sigmas))


def model_page(
    model: ModelRecord, rows: Measurements, title: str | None, module: str
) -> tuple[str, tuple[Note, ...]]:
    """Return the page, and notes on what it cannot show. `module` is the model's JavaScript."""
    check = _check_of_new_rows(model, rows)
    drawn = sample_to_draw(rows)
    notes = () if model.provenance.held_out else (_NO_HELD_OUT,)
    failed_check = [check.text] if check and not check.holds else []
    figures = model_figures(model, drawn)
    page = render_with_script(
        "model.html",
        profiler_script(model, module),
        model=model,
        title=title or f"A model of {model.target}",
        target=target_title(model),
        size=counted(model.parameters, "parameter"),
        rows=counted(model.provenance.rows, "row"),
        sampled=(len(drawn), len(rows)) if len(drawn) < len(rows) else None,
        how_well=_how_well(model),
        promises=model.promises(str),
        check=check,
        cautions=[*failed_check, *cautions(model)],
        routine_notes=routine_notes(model.provenance.notes),
        ranges=[(each.title, _range_text(each)) for each in all_inputs(model)],
        form=form_lines(model),
        opening=figures.opening,
        on_inputs=figures.on_inputs,
        error_figures=error_figures(model, drawn if check else None),
        lacks=notes,
    )
    return page, notes
