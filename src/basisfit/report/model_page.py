"""One page on one model, for someone who was not there."""

import hashlib
from base64 import b64encode
from importlib.resources import files
from typing import Any

import numpy as np
from jinja2.utils import htmlsafe_json_dumps
from markupsafe import Markup

from basisfit.messages import Note, Option
from basisfit.model.explanation import UNMEASURED
from basisfit.model.model import ModelRecord
from basisfit.model.probes import typical_row
from basisfit.plot.figures import model as figures
from basisfit.plot.figures.model import Rows
from basisfit.plot.panels import FigureSpec, with_unit
from basisfit.plot.svg import panel_addresses
from basisfit.report.law_text import form_lines
from basisfit.report.markup import render
from basisfit.seeds import generator
from basisfit.use.drift import checked
from basisfit.use.observed import Observed
from basisfit.use.region import Axis
from basisfit.wording import counted, figure, printable

# The level of the bands and of the profiler's interval.
LEVEL = 0.9
# A larger table is drawn by a sample of this many rows, which keeps the page small.
_MAX_ROWS_DRAWN = 1_000
_NO_HELD_OUT = Note(
    "no-held-out-predictions",
    "This model's file is of version 1, which lacks its held-out predictions. To show them, fit it "
    "again with ",
    Option("like", "MODEL"),
    ".",
)


def _range_text(axis: Axis) -> str:
    if axis.labels:
        return ", ".join(axis.labels)
    ends = (axis.shown(end) for end in axis.seen)
    return " to ".join(end if isinstance(end, str) else f"{end:.6g}" for end in ends)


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


def _sample_to_draw(rows: Rows) -> Rows:
    x, y = rows
    measured = np.flatnonzero(~np.isnan(y))
    sample = generator("dots").permutation(measured)[:_MAX_ROWS_DRAWN]
    return x[sample], y[sample]


def _error_figures(model: ModelRecord, new_rows: Rows | None) -> list[FigureSpec]:
    """Return the figures of the errors on the model's held-out rows, and on any new ones."""
    specs = []
    held_out = model.provenance.held_out
    if held_out:
        about = "Each dot is a row, predicted by a fit that had not seen it."
        specs.append(
            figures.error_figure(
                model,
                held_out.measured,
                held_out.predicted,
                title="Held-out rows",
                about_rows=about,
            )
        )
    if new_rows:
        x, y = new_rows
        about = "Each dot is a row of the table; any that the model was fitted to flatter it."
        specs.append(
            figures.error_figure(
                model, y, model.predict(x), title="The table's rows", about_rows=about
            )
        )
    return specs


def _sliders(model: ModelRecord) -> list[dict[str, Any]]:
    """Return what the profiler must know of each input that it can move."""
    return [
        {
            "column": column,
            "name": printable(with_unit(axis.name, axis.column.unit)),
            "kind": axis.column.kind,
            "seen": axis.seen,
            "logarithmic": axis.is_logarithmic,
            "labels": [*map(printable, axis.labels)],
            "codes": axis.codes,
        }
        for column, axis in figures.ranked_inputs(model)
        if axis.labels or axis.is_free
    ]


def _script(model: ModelRecord, module: str) -> str:
    """Return the page's one script: the model's JavaScript `module`, and then the profiler."""
    setup = htmlsafe_json_dumps({"row": typical_row(model).tolist(), "sliders": _sliders(model)})
    profiler = files(__package__).joinpath("templates/profiler.js").read_text("utf-8")
    return f"{module}\n{{\nconst setup = {setup};\n{profiler}}}\n"


def model_page(
    model: ModelRecord, rows: Rows | None, title: str | None, module: str
) -> tuple[str, tuple[Note, ...]]:
    """Return the page, and notes on what it cannot show. `module` is the model's JavaScript."""
    are_new = rows is not None and not _was_fitted_to(model, rows[1])
    check = checked(model, rows[0], Observed.exact(rows[1])) if rows and are_new else None
    drawn = _sample_to_draw(rows) if rows else None
    with np.errstate(all="ignore"):
        sections = {
            "What it predicts": [
                figures.curve_figure(model, drawn, LEVEL),
                figures.share_figure(model),
                figures.contour_figure(model, drawn),
            ],
            "Its errors": _error_figures(model, drawn if are_new else None),
        }
        images = {spec.name: panel_addresses(spec) for specs in sections.values() for spec in specs}
    script = _script(model, module)
    notes = () if model.provenance.held_out else (_NO_HELD_OUT,)
    axes = [axis for _, axis in figures.ranked_inputs(model)]
    page = render(
        "model.html",
        model=model,
        title=title or f"A model of {model.target}",
        target=with_unit(model.target, model.target_unit),
        size=counted(model.parameters, "parameter"),
        rows=counted(model.provenance.rows, "row"),
        how_well=_how_well(model),
        promises=model.promises(str),
        check=check,
        ranges=[(with_unit(axis.name, axis.column.unit), _range_text(axis)) for axis in axes],
        form=form_lines(model),
        sections=sections,
        images=images,
        lacks=notes,
        script=Markup(script),
        script_hash=b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    return page, notes
