"""The frame of the page: its four steps, with the state above them and the command below."""

from pathlib import Path

from shiny import ui

from basisfit.app.markup import tags
from basisfit.app.panels.data import data_panel
from basisfit.app.panels.export import export_panel
from basisfit.app.panels.figure import figure_options, figure_panel
from basisfit.app.panels.results import results_panel
from basisfit.app.panels.settings import law_bar, settings_panel
from basisfit.app.panels.status import command_bar, status_bar
from basisfit.app.panels.use import use_panel

STATIC = Path(__file__).resolve().with_name("static")


def _fit_panel() -> ui.Tag:
    outcome = ui.div(figure_panel(), results_panel(), class_="outcome")
    main = ui.div(law_bar(), ui.output_ui("fit_problem"), outcome, class_="fit-main")
    return ui.div(settings_panel(figure_options()), main, class_="fit-panel")


def page() -> ui.Tag:
    steps = ui.navset_underline(
        ui.nav_control(tags.h1("basisfit")),
        ui.nav_panel("Data", data_panel(), value="data"),
        ui.nav_panel("Fit", _fit_panel(), value="fit"),
        ui.nav_panel("Use", use_panel(), value="use"),
        ui.nav_panel("Export", export_panel(), value="export"),
        id="step",
    )
    return ui.page_bootstrap(
        ui.head_content(
            tags.link(rel="icon", href="data:,"),
            tags.link(rel="stylesheet", href="static/workbench.css"),
            tags.script(src="static/workbench.js", defer=True),
        ),
        ui.busy_indicators.use(spinners=False, pulse=False, fade=False),
        status_bar(),
        tags.main(steps),
        command_bar(),
        title="basisfit",
        lang="en",
    )
