"""The figure, with a button over each point that leaves it out or brings it back."""

from shiny import reactive, render, ui

from basisfit.app.answers import Picture, Point
from basisfit.app.choices import Choices
from basisfit.app.jobs import Job, State, needed
from basisfit.app.markup import folded, hint, send_button, tags
from basisfit.app.panels.results import CurveJob
from basisfit.app.questions import Draw
from basisfit.app.steering import Steering
from basisfit.app.tab import Tab

DrawJob = Job[Draw, Picture]

_KINDS = {
    "fit": "The fit",
    "residuals": "Residuals",
    "effects": "Effects",
    "contour": "Contours",
    "laws": "Rival laws",
}
_SCALES = {"": "Automatic", "linear": "Linear", "log": "Logarithmic"}
# A figure that is wider than this, in inches, has several charts side by side.
_WIDTH_OF_ONE_CHART = 4


def figure_options() -> ui.Tag:
    return folded(
        "Figure",
        ui.input_select("figure_kind", "Show", _KINDS),
        ui.input_select("x_scale", "X axis", _SCALES),
        ui.input_select("y_scale", "Y axis", _SCALES),
        ui.input_checkbox("figure_law", "Write the law on it"),
    )


def figure_panel() -> ui.Tag:
    return tags.section(
        ui.output_ui("figure_state"),
        ui.output_ui("picture"),
        class_="figure-panel",
        aria_label="Figure",
    )


def _is_log(scale: str) -> bool | None:
    return scale == "log" if scale else None


def _point(point: Point, word: str, choices: Choices, is_first: bool) -> ui.Tag:
    action = "Bring back" if choices.is_left_out(point.name) else "Leave out"
    label = f"{action} {word} {point.name} ({point.value})"
    return send_button(
        None,
        "toggle_row",
        point.name,
        class_="point",
        style=f"left: {point.left:.2f}%; top: {point.top:.2f}%",
        title=label,
        aria_label=label,
        # Tab reaches the first point, and the arrow keys the others.
        tabindex="0" if is_first else "-1",
    )


def _figure(picture: Picture, word: str, choices: Choices) -> ui.Tag:
    points = [_point(each, word, choices, k == 0) for k, each in enumerate(picture.points)]
    image = tags.img(src=picture.address, alt=picture.description)
    shape = f"--shape: {picture.width / picture.height:.4f}; --inches: {picture.width:.2f}"
    canvas = ui.div(image, *points, class_="canvas", style=shape)
    caption = "Click a point to leave it out, and again to bring it back." if points else ""
    width = "wide" if picture.width > _WIDTH_OF_ONE_CHART else "narrow"
    return tags.figure(ui.div(canvas, class_="easel"), tags.figcaption(hint(caption)), class_=width)


def run_figure(tab: Tab, steering: Steering, opened: CurveJob) -> DrawJob:
    input, fit = tab.input, steering.fit

    def question() -> Draw | None:
        asked, curve = fit.question(), opened.question()
        shown = (fit if curve is None else opened).answer()
        if asked is None or shown is None or not shown.has_model:
            return None
        name = None if curve is None else curve.name
        scales = _is_log(input.x_scale()), _is_log(input.y_scale())
        return Draw(asked, name, input.figure_kind(), *scales, input.figure_law())

    drawing: DrawJob = Job(tab, question, "Drawing")
    # While the next figure is made, a blur of the last one keeps its place and the focus.
    latest: reactive.Value[Picture | None] = reactive.value(None)

    def is_coming() -> bool:
        return fit.is_working() or opened.is_working() or drawing.is_working()

    @reactive.effect
    def _keep_latest() -> None:
        if drawing.answer() or not is_coming():
            latest.set(drawing.answer())

    @reactive.effect
    @reactive.event(steering.table)
    def _reset_options() -> None:
        ui.update_select("figure_kind", selected="fit")

    @tab.kept_current
    @render.ui
    def figure_state() -> ui.Tag | None:
        if refusal := drawing.refusal():
            return tab.problem(refusal)
        if drawing.outcome() is State.CANCELLED:
            again = send_button("Draw it again", "draw_again")
            return ui.div(ui.p("The figure was cancelled."), again, class_="prompt")
        return ui.div(class_="is-coming") if is_coming() else None

    @reactive.effect
    @reactive.event(input.draw_again)
    def _draw_again() -> None:
        drawing.start()

    @tab.kept_current
    @render.ui
    @reactive.event(latest, ignore_none=False)
    def picture() -> ui.Tag:
        return _figure(needed(latest()), needed(steering.table()).line_word, steering.choices())

    return drawing
