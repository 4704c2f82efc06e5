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
from basisfit.plot.canvas import house_style
from basisfit.plot.figures import model as figures
from basisfit.plot.figures.model import Rows
from basisfit.plot.panels import FigureSpec, with_unit
from basisfit.plot.svg import image_address, panel_markup
from basisfit.report.law_text import form_lines
from basisfit.report.markup import render
from basisfit.seeds import generator
from basisfit.use.drift import checked
from basisfit.use.region import Axis
from basisfit.wording import counted, figure, printable

LEVEL = 0.9
_MOST_DOTS = 1_000
_NO_HELD_OUT = Note(
    "no-held-out-predictions",
    "This model's file is of version 1, which lacks its held-out predictions. To show them, fit it "
    "again with ",
    Option("like", "MODEL"),
    ".",
)


def _range(axis: Axis) -> str:
    if axis.labels:
        return ", ".join(axis.labels)
    ends = (axis.shown(end) for end in axis.seen)
    return " to ".join(end if isinstance(end, str) else f"{end:.6g}" for end in ends)


def _how_well(model: ModelRecord) -> str:
    made, unit = model.provenance, f" {model.target_unit}" if model.target_unit else ""
    if not made.error_is_measured:
        return UNMEASURED
    text = (
        "Expect a new measurement to differ from the prediction by about "
        f"{figure(made.held_out_rmse, 2)}{unit}. That is the root mean square error on rows that "
        "were held out of the fit."
    )
    if made.held_out:
        low, high = made.held_out.measured.min(), made.held_out.measured.max()
        text += f" Their measurements ran from {low:.4g} to {high:.4g}."
    return text


def _is_its_own(model: ModelRecord, y: np.ndarray) -> bool:
    """Whether the model is known to have been fitted to these rows."""
    held_out, enough = model.provenance.held_out, len(y) >= model.provenance.rows
    return held_out is not None and enough and bool(np.isin(held_out.measured, y).all())


def _error_figures(model: ModelRecord, rows: Rows | None, is_own: bool) -> list[FigureSpec]:
    specs = []
    if held_out := model.provenance.held_out:
        about = "Each dot is a row, predicted by a fit that had not seen it."
        specs.append(
            figures.error_figure(
                model, held_out.measured, held_out.predicted, "Held-out rows", about
            )
        )
    if rows and not is_own:
        about = "Each dot is a row of the table; any that the model was fitted to flatter it."
        specs.append(
            figures.error_figure(model, rows[1], model.predict(rows[0]), "The table's rows", about)
        )
    return specs


def _sliders(model: ModelRecord) -> list[dict[str, Any]]:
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
        for column, axis in figures.ranked_axes(model)
        if axis.labels or axis.is_free
    ]


def model_page(
    model: ModelRecord, rows: Rows | None, title: str | None, module: str
) -> tuple[str, tuple[Note, ...]]:
    """The page, and notes for whoever asked for it. `module` is the model's JavaScript."""
    is_own = rows is not None and _is_its_own(model, rows[1])
    check = checked(model, *rows) if rows and not is_own else None
    if rows:
        known = generator("dots").permutation(np.flatnonzero(~np.isnan(rows[1])))[:_MOST_DOTS]
        rows = rows[0][known], rows[1][known]
    with house_style(), np.errstate(all="ignore"):
        sections = {
            "What it predicts": [
                figures.curve_figure(model, rows, LEVEL),
                figures.share_figure(model),
                figures.contour_figure(model, rows),
            ],
            "Its errors": _error_figures(model, rows, is_own),
        }
        images = {
            spec.name: [
                image_address(panel_markup(panel, spec.shape), spec.shape) for panel in spec.panels
            ]
            for specs in sections.values()
            for spec in specs
        }
    setup = htmlsafe_json_dumps({"row": typical_row(model).tolist(), "sliders": _sliders(model)})
    profiler = files(__package__).joinpath("templates/profiler.js").read_text("utf-8")
    script = f"{module}\n{{\nconst setup = {setup};\n{profiler}}}\n"
    notes = () if model.provenance.held_out else (_NO_HELD_OUT,)
    axes = [axis for _, axis in figures.ranked_axes(model)]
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
        ranges=[(with_unit(axis.name, axis.column.unit), _range(axis)) for axis in axes],
        form=form_lines(model),
        sections=sections,
        images=images,
        lacks=notes,
        script=Markup(script),
        script_hash=b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    return page, notes
