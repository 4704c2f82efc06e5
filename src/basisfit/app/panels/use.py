"""Using the model: sliders and the best setting, predictions, and unknowns off a curve."""

from itertools import count
from typing import NamedTuple

from shiny import reactive, render, req, ui

from basisfit.app.answers import Best, Calculation, Prediction, Slider
from basisfit.app.jobs import Job, needed
from basisfit.app.markup import copyable, hint, listed, send_button, table_tag, tags
from basisfit.app.panels.results import CurveJob
from basisfit.app.questions import PREDICTION_LEVEL, Calculate, Optimize, Try
from basisfit.app.spelling import optimize_command
from basisfit.app.steering import FitJob
from basisfit.app.tab import Tab

ListJob = Job[Calculate, Calculation]


class _Controls(NamedTuple):
    """One set of sliders. Each set has its own `number`, so that none inherits an old value."""

    number: int
    sliders: list[Slider]

    def named(self) -> dict[str, Slider]:
        return {f"held_{self.number}_{k}": slider for k, slider in enumerate(self.sliders)}


def _list_section(name: str, title: str, label: str) -> ui.Tag:
    box = ui.input_text_area(f"{name}_text", label, rows=4, width="100%", spellcheck="false")
    return tags.section(tags.h2(title), box, ui.output_ui(f"{name}_hint"), ui.output_ui(name))


def use_panel() -> ui.Tag:
    exploring = tags.section(
        ui.output_ui("sliders"),
        ui.output_ui("prediction", aria_live="polite"),
        tags.h2("Best setting"),
        ui.div(
            send_button("Find the highest", "aim", "maximize"),
            send_button("Find the lowest", "aim", "minimize"),
            class_="buttons",
        ),
        ui.output_ui("best"),
    )
    columns = ui.div(
        exploring,
        _list_section("predictions", "Predict", "Values of X, one on each line"),
        _list_section("readings", "Read unknowns off the curve", "Values of Y, one on each line"),
        class_="columns needs-fit",
    )
    return ui.div(ui.output_ui("use_lacks_fit"), columns, class_="plain-panel")


def _control(name: str, slider: Slider, curve: str | None) -> ui.Tag:
    if slider.labels:
        options = {repr(code): label for code, label in slider.labels.items()}
        opened = (code for code, label in options.items() if label == curve)
        return ui.input_select(
            name, slider.title, options, selected=next(opened, repr(slider.start))
        )
    return ui.input_slider(
        name, slider.title, slider.low, slider.high, slider.start, step=slider.step, sep=""
    )


def _run_list(tab: Tab, name: str, job: ListJob, controls: reactive.Value[_Controls]) -> None:
    @tab.session.output(id=f"{name}_hint")
    @render.ui
    def _hint() -> ui.Tag:
        names = [slider.name for slider in controls().sliders if not slider.labels]
        text = "A sample's name may stand before its value."
        if names:
            text += f" {'The unknown' if name == 'readings' else 'A lone value'} is {names[0]}."
        if controls().sliders:
            text += " An input that you do not give is as set under Inputs."
        return hint(text)

    @tab.session.output(id=name, suspend_when_hidden=False)
    @render.ui
    def _answers() -> ui.Tag:
        if refusal := job.refusal():
            return tab.problem(refusal)
        found = needed(job.answer())
        download = send_button(f"Download the {name} as CSV", "take", name)
        return ui.div(table_tag(found.table), listed(tab.spelled(found.notes)), download)


def run_use(tab: Tab, fit: FitJob, opened: CurveJob) -> dict[str, ListJob]:
    """Return the jobs for the lists of predictions and of readings."""
    input = tab.input
    numbers = count(1)
    controls = reactive.value(_Controls(0, []))
    aimed: reactive.Value[Optimize | None] = reactive.value(None)

    @reactive.effect(priority=3)
    def _renew_controls() -> None:
        summary = fit.answer()
        opened.question()
        controls.set(_Controls(next(numbers), summary.sliders if summary else []))

    def held() -> dict[str, float] | None:
        """Return the raw value of each control, once the page shows those of the present fit."""
        named = controls().named()
        if fit.answer() is None or not all(name in input for name in named):
            return None
        return {s.name: s.origin + s.unit * float(input[name]()) for name, s in named.items()}

    def trial() -> Try | None:
        question, values = fit.question(), held()
        return None if question is None or values is None else Try(question, values)

    def list_job(name: str) -> ListJob:
        def question() -> Calculate | None:
            asked, text = trial(), input[f"{name}_text"]().strip()
            if asked is None or not text:
                return None
            return Calculate(asked.fit, asked.held, text, are_readings=name == "readings")

        return Job(tab, question)

    def aim() -> Optimize | None:
        question = aimed()
        return question if question and question.fit == fit.question() else None

    trying: Job[Try, Prediction] = Job(tab, trial)
    optimizing: Job[Optimize, Best] = Job(tab, aim, "Searching")
    lists = {name: list_job(name) for name in ("predictions", "readings")}
    for name, job in lists.items():
        _run_list(tab, name, job, controls)

    @render.ui
    def sliders() -> ui.Tag:
        curve = opened.question()
        name = None if curve is None else curve.name
        shown = req([_control(*each, name) for each in controls().named().items()])
        return ui.div(tags.h2("Inputs"), *shown)

    @tab.kept_current
    @render.ui
    def prediction() -> ui.Tag:
        req(any(not slider.labels for slider in controls().sliders))
        if refusal := trying.refusal():
            return tab.problem(refusal)
        found, summary = needed(trying.answer()), needed(fit.answer())
        warning = "This setting is outside the data, so the prediction is a guess."
        return ui.div(
            ui.p(f"{summary.target} = ", tags.strong(found.value), class_="readout"),
            hint(f"{PREDICTION_LEVEL:.0%} of new measurements: {found.lower} to {found.upper}"),
            listed([warning] if found.is_outside else [], "cautions"),
        )

    @reactive.effect
    @reactive.event(input.aim)
    def _aim() -> None:
        values = needed(held())
        labelling = (each for each in controls().sliders if each.names_curves)
        curve = {each.name: each.labels[values[each.name]] for each in labelling}
        aimed.set(Optimize(needed(fit.question()), input.aim(), curve))
        if optimizing.question() == aimed():
            optimizing.start()

    @reactive.effect
    @reactive.event(optimizing.answer)
    def _move_controls() -> None:
        found = needed(optimizing.answer())
        for name, slider in controls().named().items():
            value = found.held.get(slider.name)
            if value is not None and slider.labels:
                ui.update_select(name, selected=repr(value))
            elif value is not None:
                ui.update_slider(name, value=(value - slider.origin) / slider.unit)

    @tab.kept_current
    @render.ui
    def best() -> ui.Tag:
        if refusal := optimizing.refusal():
            return tab.problem(refusal)
        found, question = needed(optimizing.answer()), needed(optimizing.question())
        command = copyable("Command", optimize_command(question, tab.as_flag), "optimize_command")
        return ui.div(ui.p(found.text), *map(table_tag, found.tables), command)

    return lists
