"""The script of a page's profiler, which moves the inputs of a model."""

from importlib.resources import files
from typing import Any

from jinja2.utils import htmlsafe_json_dumps

from basisfit.model.model import ModelRecord
from basisfit.plot.fits.inputs import Input, all_inputs, held_row
from basisfit.plot.fits.scale_choice import is_spaced_by_ratios
from basisfit.wording import printable


def _slider(moving: Input) -> dict[str, Any]:
    """Return what the profiler must know of an input."""
    codes = moving.values.tolist() if moving.is_category else []
    is_positive = moving.values[0] > 0 and not moving.is_count
    return {
        "column": moving.index,
        "name": printable(moving.title),
        "kind": moving.column.kind,
        "seen": moving.values[[0, -1]].tolist(),
        "logarithmic": bool(is_positive and is_spaced_by_ratios(moving)),
        "whole": moving.is_count,
        "labels": [printable(moving.text(code)) for code in codes],
        "codes": codes,
    }


def profiler_script(model: ModelRecord, module: str) -> str:
    """Return the page's one script: the model's JavaScript `module`, and then the profiler."""
    movable = [each for each in all_inputs(model) if each.is_category or len(each.values) > 1]
    setup = {"row": held_row(model).tolist(), "sliders": [_slider(each) for each in movable]}
    profiler = files(__package__).joinpath("templates/profiler.js").read_text("utf-8")
    return f"{module}\n{{\nconst setup = {htmlsafe_json_dumps(setup)};\n{profiler}}}\n"
