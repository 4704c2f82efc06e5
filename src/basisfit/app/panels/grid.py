"""The table's cells, from which rows can be left out too."""

from typing import Any

import polars as pl
from shiny import reactive, render, ui

from basisfit.api.first_look import FirstLook
from basisfit.app.jobs import needed
from basisfit.app.markup import hint
from basisfit.app.steering import Steering
from basisfit.app.tab import Tab


def grid_panel() -> ui.Tag:
    return ui.div(ui.output_data_frame("cells"), ui.output_ui("under_cells"), class_="cells")


def _with_lines(table: FirstLook) -> pl.DataFrame:
    heading = table.line_word
    while heading in table.cells:
        heading += " "
    return pl.DataFrame([pl.Series(heading, table.lines), *table.cells])


def run_grid(tab: Tab, steering: Steering) -> None:
    @render.data_frame
    def cells() -> render.DataGrid | None:
        table = steering.table()
        if table is None:
            return None
        left_out = steering.left_out()
        crossed = [row for row, line in enumerate(table.lines) if str(line) in left_out]
        styles: Any = [{"cols": [0], "class": "line"}, {"rows": crossed, "class": "left-out"}]
        return render.DataGrid(
            _with_lines(table), selection_mode="rows", summary=False, styles=styles, height=None
        )

    @render.ui
    def under_cells() -> ui.Tag:
        table = needed(steering.table())
        rows, columns = table.cells.shape
        is_cut = (rows, columns) != (table.rows, table.columns)
        cut = f"Shown are the first {rows:,} rows and {columns} columns. A fit has them all."
        button = ui.input_action_button(
            "toggle_selected",
            "Leave out the selected rows, or bring them back",
            class_="btn-sm btn-quiet",
        )
        return ui.div(button, hint(cut) if is_cut else None)

    @reactive.effect
    @reactive.event(tab.input.toggle_selected)
    def _toggle() -> None:
        table = needed(steering.table())
        rows = [str(table.lines[row]) for row in cells.cell_selection()["rows"]]
        if rows:
            steering.choices.set(steering.choices().with_rows_toggled(rows))
