"""Bringing a table, and correcting how it is read."""

import re
import shutil
from pathlib import Path
from typing import Any

from shiny import reactive, render, req, ui

from basisfit.api.first_look import FirstLook
from basisfit.app import guard
from basisfit.app.answers import Reading, Refusal
from basisfit.app.examples import EXAMPLES
from basisfit.app.jobs import Job, State
from basisfit.app.markup import folded, hint, listed, problem, send_button, tags, text_field
from basisfit.app.panels.grid import grid_panel
from basisfit.app.questions import Read, Source
from basisfit.app.spelling import LABELS
from basisfit.app.tab import Tab

DataJob = Job[Read, Reading]

PASTED_NAME = "pasted.txt"
_DETECT = {"": "Detect"}
_SELECTS = {
    "decimal": _DETECT | {"point": "Point: 1.5", "comma": "Comma: 1,5"},
    "thousands": _DETECT | {mark: mark.title() for mark in ("point", "comma", "space", "none")},
    "separator": _DETECT | {mark: mark.title() for mark in ("tab", "comma", "semicolon", "space")},
    "date_order": _DETECT | {"dmy": "Day first", "mdy": "Month first", "ymd": "Year first"},
}
_TEXTS = {
    "header_row": "Detect; 0 for none",
    "skip": "Detect",
    "skip_footer": "Detect",
    "missing": "such as -999",
}
# No system allows these in a file's name, or they would lead to another folder.
_UNSAFE_IN_NAME = re.compile(r'[\x00-\x1f/\\:*?"<>|]')
# Most file systems allow 255 bytes, of which a character takes up to four.
_MAX_NAME_LENGTH = 60


def table_of(data: DataJob) -> FirstLook | None:
    """Return the table as it was read, if it has been."""
    reading = data.answer()
    return reading.table if reading and isinstance(reading.table, FirstLook) else None


def _bringing() -> ui.Tag:
    paste = ui.input_text_area(
        "pasted",
        "Paste cells from a spreadsheet",
        placeholder="time\tsignal\n0\t5.02\n1\t3.55\n2\t2.60\n…",
        rows=7,
        width="100%",
        spellcheck="false",
        update_on="blur",
    )
    limit = f"{guard.MAX_UPLOAD_BYTES // guard.MEGABYTE} MB"
    examples = (send_button(each.title, "example", name) for name, each in EXAMPLES.items())
    return tags.section(
        tags.h2("Paste a table, see its law", class_="when-empty"),
        tags.h2("Another table", class_="when-loaded"),
        paste,
        send_button("Fit these cells", "use_pasted", class_="btn btn-sm btn-primary"),
        ui.input_file("upload", "Or drop a file anywhere on this page", width="100%"),
        hint(f"CSV, text, Excel or Parquet, up to {limit}. Nothing leaves this computer."),
        ui.output_ui("bringing_problem"),
        ui.p("Or open a simulated example", class_="control-label"),
        ui.div(*examples, class_="buttons"),
        class_="bringing",
        data_max_upload=str(guard.MAX_UPLOAD_BYTES),
        data_max_pasted=str(guard.MAX_PASTED_CHARACTERS),
    )


def _select(name: str) -> ui.Tag:
    return ui.input_select(name, LABELS[name], _SELECTS[name])


def _text(name: str) -> ui.Tag:
    return text_field(name, LABELS[name], _TEXTS[name])


def data_panel() -> ui.Tag:
    more = ui.div(
        _select("separator"),
        _select("thousands"),
        _select("date_order"),
        _text("missing"),
        _text("skip"),
        _text("skip_footer"),
        ui.input_checkbox("transpose", LABELS["transpose"]),
        class_="in-a-row",
    )
    reading = tags.section(
        tags.h2("The table as it was read"),
        ui.div(
            ui.input_select("sheet", LABELS["sheet"], _DETECT),
            _text("header_row"),
            _select("decimal"),
            class_="in-a-row",
        ),
        folded("More ways to read it", more),
        ui.output_ui("reading_notes"),
        grid_panel(),
        class_="reading when-loaded",
    )
    return ui.div(reading, _bringing(), class_="data-panel")


def _file_name(uploaded: str) -> str:
    name = _UNSAFE_IN_NAME.sub("_", uploaded)[-_MAX_NAME_LENGTH:]
    # A lone dash is standard input, and dots are folders.
    return name if name.strip("-. ") else "table"


def _option_value(name: str, shown: Any) -> Any:
    if name == "missing":
        return shown.split()
    is_count = name in _TEXTS and shown.strip().isdecimal()
    return int(shown) if is_count else shown


def run_data(tab: Tab, table: str | None) -> DataJob:
    """Return the job that reads whichever table the user brought last."""
    input = tab.input
    start = None if table is None else Read(Source(Path.cwd(), table), {})
    question = reactive.value(start)
    complaint = reactive.value("")
    data: DataJob = Job(tab, question, "Reading")

    def bring(source: Source) -> None:
        complaint.set("")
        question.set(Read(source, {}))
        ui.update_select("sheet", choices=_DETECT)
        for name in _SELECTS:
            ui.update_select(name, selected="")
        for name in _TEXTS:
            ui.update_text(name, value="")
        ui.update_checkbox("transpose", value=False)

    def bring_text(name: str, text: str) -> None:
        folder = tab.new_folder()
        (folder / name).write_text(text, "utf-8", errors="replace")
        bring(Source(folder, name))

    @reactive.effect
    @reactive.event(input.use_pasted)
    def _paste() -> None:
        text = input.pasted()
        if len(text) > guard.MAX_PASTED_CHARACTERS:
            complaint.set(guard.PASTE_TOO_LARGE)
        elif text.strip():
            bring_text(PASTED_NAME, text)
        else:
            complaint.set(
                "The box is empty. Copy the cells with their names, and paste them there."
            )

    @reactive.effect
    @reactive.event(input.example)
    def _open_example() -> None:
        bring_text(input.example(), EXAMPLES[input.example()].text())

    @reactive.effect
    @reactive.event(input.upload)
    def _upload() -> None:
        file = input.upload()[0]
        # A script in the page could put any path into this input.
        req(Path(file["datapath"]).resolve().is_relative_to(tab.folder.parent))
        source = Source(tab.new_folder(), _file_name(file["name"]))
        shutil.move(file["datapath"], source.folder / source.name)
        bring(source)

    @reactive.effect
    @reactive.event(input.too_large)
    def _refuse() -> None:
        is_file = input.too_large() == "file"
        complaint.set(guard.UPLOAD_TOO_LARGE if is_file else guard.PASTE_TOO_LARGE)
        ui.update_navset("step", "data")

    def follow(name: str) -> None:
        @reactive.effect
        @reactive.event(input[name], ignore_init=True, ignore_none=False)
        def _correct() -> None:
            if (read := question()) is None:
                return
            options = {key: value for key, value in read.options.items() if key != name}
            shown = input[name]()
            if shown and str(shown).strip():
                options[name] = _option_value(name, shown)
            question.set(Read(read.source, options))

    for name in ("sheet", "transpose", *_SELECTS, *_TEXTS):
        follow(name)

    arrived: list[Source] = []

    # This runs before a fit is asked for, which would be in vain if the table is turned.
    @reactive.effect(priority=4)
    @reactive.event(data.outcome)
    def _show_new_table() -> None:
        """Go on to the fit of a table that has just come. A correction stays where it is made."""
        read, reading = data.question(), data.answer()
        if read is None or isinstance(data.outcome(), State) or read.source in arrived:
            return
        arrived[:] = [read.source]
        sheets = reading.sheets if reading else ()
        ui.update_select("sheet", choices=_DETECT | {name: name for name in sheets})
        look = table_of(data)
        if look and look.runs_across:
            question.set(Read(read.source, read.options | {"transpose": True}))
            ui.update_checkbox("transpose", value=True)
        ui.update_navset("step", "fit" if look else "data")

    @render.ui
    def bringing_problem() -> ui.Tag | None:
        return problem(complaint()) if complaint() else None

    @render.ui
    def reading_notes() -> ui.Tag | None:
        reading = data.answer()
        outcome = reading.table if reading else data.refusal()
        if isinstance(outcome, Refusal):
            return tab.problem(outcome)
        if data.outcome() is State.CANCELLED:
            return ui.div(ui.p("The reading was cancelled."), class_="prompt")
        if outcome is None:
            return None
        details = [
            f"{key.replace('_', ' ')}: {value}".replace("header row: 0", "no line of names")
            for key, value in outcome.reading.items()
            if key != "sha256"
        ]
        return ui.div(hint(f"Read with {', '.join(details)}."), listed(tab.spelled(outcome.notes)))

    return data
