"""The controls that decide a fit, kept in step with the `Choices` that it is made from."""

from dataclasses import replace
from typing import Any

from shiny import reactive, render, ui

from basisfit.api.first_look import FirstLook
from basisfit.api.laws import named_laws
from basisfit.app.choices import AUTOMATIC, BY, EACH_COLUMN, FORMULA, METHOD, NAMED, Choices
from basisfit.app.jobs import needed
from basisfit.app.markup import folded, hint, send_button, tags, text_field
from basisfit.app.panels.data import DataJob, table_of
from basisfit.app.spelling import LABELS
from basisfit.app.steering import Steering
from basisfit.app.tab import Tab

_NOISES = {
    "": "Default",
    "auto": "As the rows show it",
    "constant": "Constant",
    "proportional": "Proportional to the curve",
    "lognormal": "Lognormal",
    "poisson": "Counts (Poisson)",
    "binomial": "Successes (binomial)",
}
_METHODS = {
    "linear": "Linear in each input",
    "quadratic": "Quadratic (response surface)",
    "law": "Search for any short formula",
    "spline": "Smooth spline",
    "gp": "Gaussian process",
}
_NONE = {"": "None"}
_OF_NOISE = ("sigma", "input_sigma", "weights", "trials")
_LISTS = ("inputs", "curves")
_TEXTS = ("formula", "start", "derive")
# The hint under the formula names so many columns.
_MAX_NAMES_IN_HINT = 12


def _catalogue() -> dict[str, dict[str, str]]:
    """Return the laws by chapter. Each text has three lines, all of which a search looks in."""
    chapters: dict[str, dict[str, str]] = {}
    for law in named_laws():
        names = ", ".join([law["shape"], *law["fields"]])
        chapter = chapters.setdefault(f"Catalogue: {law['chapter']}", {})
        chapter[NAMED + law["name"]] = " | ".join([law["name"], names, law["formula"]])
    return chapters


def law_bar() -> ui.Tag:
    laws: dict[str, Any] = {
        "Type a name to search": {AUTOMATIC: "Find it for me", FORMULA: "Your own formula"},
        "General models": {METHOD + name: title for name, title in _METHODS.items()},
        **_catalogue(),
    }
    search: dict[str, Any] = {"render": ui.js_eval("lawRenderers"), "maxOptions": 1_000}
    return ui.div(
        ui.input_selectize("law", LABELS["method"], laws, remove_button=False, options=search),
        ui.div(text_field("formula", LABELS["formula"]), ui.output_ui("formula_hint")),
        class_="law-bar",
    )


def _column_select(name: str, label: str = "") -> ui.Tag:
    return ui.input_select(name, label or LABELS[name], [])


def settings_panel(*more: ui.Tag) -> ui.Tag:
    is_wide = f"input.split == '{EACH_COLUMN}'"
    has_constants = f"input.law == '{FORMULA}' || input.law.startsWith('{NAMED}')"
    return tags.aside(
        ui.panel_conditional(f"!({is_wide})", _column_select("target")),
        ui.panel_conditional(is_wide, ui.input_checkbox_group("curves", LABELS["curves"], [])),
        ui.panel_conditional(
            f"input.law != '{FORMULA}'", ui.input_checkbox_group("inputs", LABELS["inputs"], [])
        ),
        _column_select("split", LABELS["by"]),
        ui.output_ui("left_out"),
        folded(
            "Constants",
            ui.output_ui("constant_controls"),
            ui.panel_conditional(
                has_constants, text_field("start", LABELS["start"], "k = 2; a = -1")
            ),
            ui.panel_conditional("input.split", _column_select("reference")),
        ),
        folded(
            "Noise",
            ui.input_select("noise", LABELS["noise"], _NOISES),
            *map(_column_select, _OF_NOISE),
            ui.input_checkbox("robust", LABELS["robust"]),
        ),
        folded(
            LABELS["derive"],
            text_field("derive", "Name = expression", "half_life = log(2)/k"),
            hint(
                "Part several with a semicolon. Use the constants, or curve(x), slope(x), "
                "area(low, high), x_at(y) and x_at_max()."
            ),
        ),
        *more,
        aria_label="Settings of the fit",
    )


def _named(names: Any) -> dict[str, str]:
    return {name: name for name in names}


def _options(choices: Choices, table: FirstLook, curves: tuple[str, ...]) -> dict[str, Any]:
    """Return what each control offers, where that depends on the table."""
    others = [name for name in table.names if name != choices.target]
    splits = {"": "One fit to all rows"}
    if len(table.numeric) > 2:
        splits[EACH_COLUMN] = "One for each column"
    splits |= {BY + name: f"One for each {name}" for name in table.names if name in others}
    free = [name for name in table.names if name not in choices.taken]
    of_noise = _NONE | _named(name for name in table.numeric if name in others)
    return {
        "target": _named(table.numeric),
        "inputs": _named(free),
        "curves": _named(name for name in table.numeric if name not in choices.inputs),
        "split": splits,
        "reference": _NONE | _named([*curves, *filter(None, [choices.reference])]),
        **dict.fromkeys(_OF_NOISE, of_noise),
    }


def _shown_value(choices: Choices, name: str) -> Any:
    """Return a control's value. A formula that is not in use is remembered, but not shown."""
    return "" if name == "formula" and choices.law != FORMULA else getattr(choices, name)


def _update(name: str, value: Any, options: dict[str, str] | None) -> None:
    if name in _LISTS:
        ui.update_checkbox_group(name, choices=options, selected=list(value))
    elif name in _TEXTS:
        ui.update_text(name, value=value)
    elif name == "law":
        ui.update_selectize(name, selected=value)
    elif name == "robust":
        ui.update_checkbox(name, value=value)
    else:
        ui.update_select(name, choices=options, selected=value)


def run_settings(tab: Tab, data: DataJob) -> Steering:
    input = tab.input
    steering = Steering(tab, data.question, lambda: table_of(data))
    choices = steering.choices
    names = [name for name in vars(Choices()) if name not in ("fixed", "shared", "leave_out")]
    # What each control shows and offers. Only a difference is sent, which cannot undo an edit.
    shown = {name: _shown_value(Choices(), name) for name in names}
    offered: dict[str, Any] = {}

    def changed(name: str, value: Any) -> Choices:
        now = choices()
        if name == "formula":
            return now.with_formula(value)
        if name == "law" and value == FORMULA and not now.formula:
            summary = steering.fit.answer()
            now = replace(now, formula=summary.form if summary else "")
        return now.changed(name, value)

    def follow(name: str) -> None:
        @reactive.effect
        @reactive.event(input[name], ignore_init=True, ignore_none=False)
        def _change() -> None:
            value = input[name]()
            value = tuple(value or ()) if name in _LISTS else value
            # The list of laws is empty while a search is typed into it.
            is_chosen = value is not None and (name != "law" or value != "")
            if is_chosen and value != shown[name]:
                shown[name] = value
                choices.set(changed(name, value))

    for name in names:
        follow(name)

    @reactive.effect(priority=-1)
    def _show_choices() -> None:
        options = _options(choices(), needed(steering.table()), steering.curve_names())
        for name in names:
            value = _shown_value(choices(), name)
            are_new = options.get(name) != offered.get(name)
            if are_new or value != shown[name]:
                _update(name, value, options[name] if are_new else None)
            shown[name] = value
        offered.update(options)

    @reactive.effect
    @reactive.event(input.toggle_row)
    def _toggle_row() -> None:
        choices.set(choices().with_rows_toggled([input.toggle_row()]))

    @render.ui
    def formula_hint() -> ui.Tag:
        table, now = needed(steering.table()), choices()
        is_wide = now.split == EACH_COLUMN
        free = now.inputs if is_wide else [name for name in table.names if name not in now.taken]
        usable = [table.typed[name] for name in free if name in table.typed]
        numeric = (table.typed[name] for name in (*now.inputs, *free) if name in table.numeric)
        return hint(
            "Such as ",
            tags.code(f"a*exp(-k*{next(numeric, 'x')})"),
            f", then Enter. Columns: {', '.join(usable[:_MAX_NAMES_IN_HINT])}. "
            "Any other name is a constant.",
        )

    @render.ui
    def left_out() -> ui.Tag | None:
        if not steering.left_out():
            return None
        word = needed(steering.table()).line_word
        buttons = (
            send_button(
                f"{word} {row} \N{MULTIPLICATION SIGN}",
                "toggle_row",
                row,
                aria_label=f"Bring back {word} {row}",
                title="Bring it back",
            )
            for row in steering.left_out()
        )
        return ui.div(
            ui.p(LABELS["leave_out"], class_="control-label"), ui.div(*buttons, class_="buttons")
        )

    return steering
