"""One browser tab: a table, then the choices, then a fit, and all that follows from it."""

import shutil
from dataclasses import dataclass
from pathlib import Path
from tempfile import mkdtemp

from shiny import Inputs, Outputs, Session

from basisfit.app.panels.constants import run_constants
from basisfit.app.panels.data import run_data
from basisfit.app.panels.export import run_export
from basisfit.app.panels.figure import run_figure
from basisfit.app.panels.grid import run_grid
from basisfit.app.panels.results import run_results
from basisfit.app.panels.settings import run_settings
from basisfit.app.panels.status import run_status
from basisfit.app.panels.use import run_use
from basisfit.app.tab import Tab
from basisfit.app.worker import Workers
from basisfit.messages import Spelling


@dataclass(frozen=True)
class Setup:
    """What all tabs start from: any `table` on the command line, and a temporary `folder`."""

    table: str | None
    folder: Path
    workers: Workers
    as_flag: Spelling


def run_session(setup: Setup, input: Inputs, output: Outputs, session: Session) -> None:
    """Connect the panels of a new tab. Nothing that they make is shared with another."""
    tab = Tab(session, setup.workers.take(), Path(mkdtemp(dir=setup.folder)), setup.as_flag)

    @session.on_ended
    def _tidy_up() -> None:
        setup.workers.give_back(tab.worker)
        shutil.rmtree(tab.folder, ignore_errors=True)

    data = run_data(tab, setup.table)
    steering = run_settings(tab, data)
    run_grid(tab, steering)
    run_constants(tab, steering)
    opened = run_results(tab, steering, data.is_working)
    drawing = run_figure(tab, steering, opened)
    lists = run_use(tab, steering.fit, opened)
    run_export(tab, steering.fit, drawing, lists)
    run_status(tab, data, steering.fit)
