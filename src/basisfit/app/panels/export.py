"""Taking it away. A file is written first and fetched then, so that a refusal can be shown."""

from pathlib import PurePath

from shiny import reactive, render, req, ui

from basisfit.app.answers import Written
from basisfit.app.jobs import Job, needed
from basisfit.app.markup import hint, listed, send_button, tags
from basisfit.app.panels.figure import DrawJob
from basisfit.app.panels.use import ListJob
from basisfit.app.questions import Calculate, Draw, Fit, Write
from basisfit.app.spelling import file_name
from basisfit.app.steering import FitJob
from basisfit.app.tab import Tab

# Each kind of file, with its title, what it is for, and its formats by their endings.
_OFFERS = {
    "figure": (
        "Figure",
        "As it is shown under Fit, at the width of a journal's column or page.",
        {".svg": "SVG", ".pdf": "PDF", ".png": "PNG"},
    ),
    "results": (
        "Results table",
        "The estimates with their errors and intervals, in all their digits.",
        {".xlsx": "Excel", ".csv": "CSV"},
    ),
    "report": (
        "Report",
        "One web page for a colleague, with the figures, warnings and rows that were left out.",
        {".html": "Web page"},
    ),
    "model": (
        "Model",
        "For basisfit predict, optimize and check, and for basisfit.load in Python.",
        {".basisfit": "Model file"},
    ),
    "code": (
        "Code",
        "Gives the predictions without basisfit.",
        {".xlsx": "Excel", ".py": "Python", ".c": "C", ".js": "JavaScript", ".onnx": "ONNX"},
    ),
    "data": (
        "Data",
        "The table under the name that the command below reads. Keep it if you pasted it.",
        {"": "Table"},
    ),
}


def _offer(kind: str) -> ui.Tag:
    title, purpose, formats = _OFFERS[kind]
    buttons = (
        send_button(label, "take", kind + ending, aria_label=f"{title}: {label}")
        for ending, label in formats.items()
    )
    return tags.section(
        ui.div(tags.h2(title), hint(purpose)), ui.div(*buttons, class_="buttons"), class_="offer"
    )


def export_panel() -> ui.Tag:
    offers = ui.div(*map(_offer, _OFFERS), class_="offers needs-fit")
    state = ui.output_ui("export_state", aria_live="polite")
    return ui.div(ui.output_ui("export_lacks_fit"), offers, state, class_="plain-panel narrow")


def run_export(tab: Tab, fit: FitJob, drawing: DrawJob, lists: dict[str, ListJob]) -> None:
    wanted: reactive.Value[Write | None] = reactive.value(None)
    writing: Job[Write, Written] = Job(tab, wanted, "Writing")

    @reactive.effect
    @reactive.event(tab.input.take)
    def _take() -> None:
        asked = PurePath(tab.input.take())
        kind, ending = asked.stem, asked.suffix
        question = needed(fit.question())
        subject: Fit | Draw | Calculate
        if kind in lists:
            subject, ending = needed(lists[kind].question()), ".csv"
        else:
            req(ending in _OFFERS[kind][2])
            subject = question
        if kind == "figure":
            # A curve that failed has no figure of its own.
            subject = drawing.question() or Draw(question)
        wanted.set(Write(subject, kind, tab.new_folder(), file_name(question, kind, ending)))

    @reactive.effect
    @reactive.event(fit.question)
    def _forget() -> None:
        wanted.set(None)

    @reactive.effect
    @reactive.event(writing.answer)
    async def _fetch() -> None:
        await tab.session.send_custom_message("download", {})

    @tab.kept_current
    @render.download_link()
    def download() -> str:
        return str(needed(writing.answer()).path)

    @tab.kept_current
    @render.ui
    def export_state() -> ui.Tag:
        if refusal := writing.refusal():
            return tab.problem(refusal)
        found = needed(writing.answer())
        return ui.div(hint(f"Downloaded {found.path.name}."), listed(tab.spelled(found.notes)))
