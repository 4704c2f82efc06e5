"""What is always in view: the table's name, any work in progress, and the command."""

from shiny import reactive, render, ui

from basisfit.app.jobs import needed
from basisfit.app.markup import copyable, tags
from basisfit.app.panels.data import DataJob, table_of
from basisfit.app.spelling import call_of, command_of
from basisfit.app.steering import FitJob
from basisfit.app.tab import Tab
from basisfit.wording import counted

# Shorter work needs no clock.
_SECONDS_BEFORE_CLOCK = 2


def status_bar() -> ui.Tag:
    cancel = ui.input_action_button("cancel", "Cancel", class_="btn-sm btn-quiet")
    return tags.header(
        ui.output_ui("progress", role="status"),
        cancel,
        ui.output_ui("table_name"),
        ui.download_link("download", "", hidden=True),
    )


def command_bar() -> ui.Tag:
    return tags.footer(ui.output_ui("commands"))


def run_status(tab: Tab, data: DataJob, fit: FitJob) -> None:
    @tab.kept_current
    @render.ui
    def table_name() -> ui.Tag:
        read, table = needed(data.question()), table_of(data)
        size = f"{counted(table.rows, 'row')}, {counted(table.columns, 'column')}" if table else ""
        return ui.p(tags.strong(read.source.name), " ", size, class_="loaded")

    @tab.kept_current
    @render.ui
    def progress() -> ui.Tag:
        job = needed(next((each for each in tab.long_jobs if each.is_working()), None))
        reactive.invalidate_later(1)
        clock = f"{job.seconds:.0f} s" if job.seconds >= _SECONDS_BEFORE_CLOCK else ""
        # A screen reader is not to read out every second.
        return ui.p(job.progress or f"{job.doing}…", " ", ui.span(clock, aria_hidden="true"))

    @reactive.effect
    @reactive.event(tab.input.cancel)
    def _cancel() -> None:
        for job in tab.long_jobs:
            job.cancel()

    @tab.kept_current
    @render.ui
    def commands() -> ui.Tag:
        question = needed(fit.question())
        return ui.div(
            copyable("Command", command_of(question, tab.as_flag), "command"),
            copyable("Python", call_of(question), "python_call"),
        )

    def lacks_fit() -> ui.Tag | None:
        if fit.answer():
            return None
        text = "The fit is on its way." if fit.is_working() else "This needs a fit. Go back to Fit."
        return ui.div(ui.p(text), class_="prompt lacks-fit")

    for name in ("use_lacks_fit", "export_lacks_fit"):
        tab.session.output(id=name, suspend_when_hidden=False)(render.ui(lacks_fit))
