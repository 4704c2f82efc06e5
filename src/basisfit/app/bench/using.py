"""Using a model: its sliders, its predictions, its readings and its best setting."""

import math
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from basisfit.api import typed_rows
from basisfit.api.model import record_of
from basisfit.api.optimization import optimize
from basisfit.api.result import FitResult
from basisfit.app.answers import Best, Calculation, Prediction, Slider
from basisfit.app.bench.results import result_of
from basisfit.app.questions import PREDICTION_LEVEL, Calculate, Optimize, Try
from basisfit.errors import InputError
from basisfit.plot.fits.inputs import Input, active_inputs, all_inputs, held_row
from basisfit.report.tables import Row, Table
from basisfit.wording import figure

# A slider has between this many steps and ten times as many.
_MIN_STEPS = 100
_SECONDS_PER_DAY = 86_400
# As in the command's text on a best setting.
_DIGITS = 5
_MAX_ROWS_SHOWN = 1_000
_LEVEL = f"{PREDICTION_LEVEL:.0%}"


def _slider(moving: Input, start: float) -> Slider:
    if moving.is_category:
        labels = {code: moving.text(code) for code in moving.values.tolist()}
        return Slider(moving.name, moving.title, start, labels=labels)
    low, high = moving.values[[0, -1]].tolist()
    title, origin, unit = moving.title, 0.0, 1.0
    if moving.column.kind == "date":
        title, origin, unit = f"{title}, in days from {moving.text(low)}", low, _SECONDS_PER_DAY
    low, high, start = ((each - origin) / unit for each in (low, high, start))
    decimals = -math.floor(math.log10((high - low or 1) / _MIN_STEPS))
    if 0 < low < 10.0**-decimals:
        # An input that spans decades must still reach its lowest.
        decimals = -math.floor(math.log10(low))
    if moving.is_count:
        decimals = min(decimals, 0)
    step = 10.0**-decimals
    # The ends are round, but stay within the data.
    low = round(math.ceil(round(low / step, 6)) * step, decimals)
    high = round(math.floor(round(high / step, 6)) * step, decimals)
    start = min(max(round(start, decimals), low), high)
    return Slider(moving.name, title, start, low, high, step, origin=origin, unit=unit)


def sliders_of(result: FitResult) -> list[Slider]:
    """Return a slider for each input that the model uses, in the order of the table."""
    model = record_of(result)
    row = held_row(model)
    inputs = sorted(active_inputs(model), key=lambda each: each.index)
    # The values of a lone number are better typed, and its figure shows them all.
    if sum(not each.is_category for each in inputs) == 1:
        inputs = [each for each in inputs if each.is_category]
    labelling = model.curves.columns if model.curves else ()
    return [
        _slider(each, float(row[each.index]))._replace(names_curves=each.index in labelling)
        for each in inputs
    ]


def _cell(value: Any) -> str:
    if isinstance(value, bool):
        return "outside the data" if value else ""
    if isinstance(value, float):
        return "-" if math.isnan(value) else figure(value, _DIGITS)
    return "" if value is None else str(value)


def prediction_at(question: Try) -> Prediction:
    model = record_of(result_of(question.fit))
    x = held_row(model)[None]
    for name, value in question.held.items():
        x[0, model.schema.names.index(name)] = value
    numbers = (model.predict(x), *model.interval(x, PREDICTION_LEVEL))
    middle, lower, upper = (_cell(each.item()) for each in numbers)
    return Prediction(middle, lower, upper, is_outside=model.outside(x).item())


def _raw(moving: Input, value: float | str) -> float:
    if not isinstance(value, str):
        return value
    if moving.is_category:
        return moving.column.codes[moving.column.labels.index(value)]
    return datetime.fromisoformat(value).replace(tzinfo=UTC).timestamp()


def best_setting(question: Optimize) -> Best:
    result = result_of(question.fit)
    aim: dict[str, Any] = {question.aim: result}
    best = optimize(**aim, fix=question.curve, level=PREDICTION_LEVEL)
    settings = [
        Row(name, [value if isinstance(value, str) else f"{value:.7g}"])
        for name, value in best.inputs.items()
    ]
    predictions = [
        Row(name, [_cell(each.value), _cell(each.lower), _cell(each.upper)])
        for name, each in best.predictions.items()
    ]
    tables = [
        Table(["input", "setting"], settings),
        Table(["target", "prediction", f"lower {_LEVEL}", f"upper {_LEVEL}"], predictions),
    ]
    inputs = (each for each in active_inputs(record_of(result)) if each.name in best.inputs)
    return Best(
        best.text, tables, {each.name: _raw(each, best.inputs[each.name]) for each in inputs}
    )


def answered_rows(question: Calculate) -> typed_rows.Answered:
    model = record_of(result_of(question.fit))
    numbers = [each for each in active_inputs(model) if not each.is_category]
    if not numbers:
        raise InputError("This model has no input of numbers.", code="no-inputs")
    main = min(numbers, key=lambda each: each.index).name
    row = held_row(model)
    held = {each.name: float(row[each.index]) for each in all_inputs(model)} | question.held
    calculate = typed_rows.readings if question.are_readings else typed_rows.predictions
    with TemporaryDirectory() as folder:
        path = Path(folder, "values")
        path.write_text(question.text + "\n", "utf-8")
        return calculate(model, path, main, held, PREDICTION_LEVEL)


def calculation(question: Calculate) -> Calculation:
    answered = answered_rows(question)
    columns = {
        name: [f"{cell:.10g}" if isinstance(cell, float) else _cell(cell) for cell in cells]
        for name, cells in answered.columns().items()
    }
    titles = {"lower": f"lower {_LEVEL}", "upper": f"upper {_LEVEL}", "outside": "remark"}
    for name, cells in answered.added.items():
        # A reading's own remark comes later, says more, and so takes the place of `outside`.
        columns[titles.get(name, name)] = [_cell(cell) for cell in cells.tolist()]
    rows = [Row(first, rest) for first, *rest in zip(*columns.values(), strict=True)]
    is_cut = len(rows) > _MAX_ROWS_SHOWN
    key = f"These are the first {_MAX_ROWS_SHOWN:,} rows. The file has all." if is_cut else ""
    return Calculation(Table(list(columns), rows[:_MAX_ROWS_SHOWN], key), list(answered.notes))
