"""Pieces of the page. They are built as tags, which keeps every name and cell text."""

from collections.abc import Iterable
from typing import Any

from shiny import ui

from basisfit.report.tables import Table

tags = ui.tags


def table_tag(table: Table) -> ui.Tag | None:
    """Return a table with its key, or nothing if it has no rows."""
    if not table.rows:
        return None
    head = tags.tr(*(tags.th(heading, scope="col") for heading in table.headings))
    rows = [tags.tr(tags.th(row.name, scope="row"), *map(tags.td, row.cells)) for row in table.rows]
    # A box that may scroll must be reachable by the keyboard.
    box = ui.div(tags.table(tags.thead(head), tags.tbody(*rows)), class_="scrolls", tabindex="0")
    return ui.div(box, hint(table.key) if table.key else None, class_="numbers")


def hint(*content: Any) -> ui.Tag:
    return ui.p(*content, class_="hint")


def send_button(label: Any, event: str, value: str = "", **attributes: Any) -> ui.Tag:
    """Return a button that sends a value, for where the buttons are as many as the data say."""
    attributes = {"class_": "btn btn-sm btn-quiet"} | attributes
    return tags.button(label, type="button", data_send=event, data_value=value, **attributes)


def folded(title: str, *content: Any, **attributes: Any) -> ui.Tag:
    return tags.details(tags.summary(title), ui.div(*content), **attributes)


def listed(texts: Iterable[str], kind: str = "notes") -> ui.Tag | None:
    items = [tags.li(text) for text in texts]
    return tags.ul(*items, class_=kind) if items else None


def problem(text: str, *more: Any) -> ui.Tag:
    """Return a message. If it ends in a quoted formula with a pointer, that place is marked."""
    message, *quotation = text.split("\n")
    if len(quotation) != 2 or quotation[1].strip() != "^":
        return ui.div(ui.p(text), *more, class_="problem", role="alert")
    formula, at = quotation[0], quotation[1].index("^")
    marked = tags.code(formula[:at], tags.mark(formula[at : at + 1] or " "), formula[at + 1 :])
    return ui.div(ui.p(message), marked, *more, class_="problem", role="alert")


def text_field(name: str, label: Any, placeholder: str = "", value: str = "") -> ui.Tag:
    """Return a box whose text counts once the user presses Enter or leaves it."""
    field = ui.input_text(
        name, label, value, placeholder=placeholder, spellcheck="false", update_on="blur"
    )
    return field.add_class("applies")


def copyable(label: str, text: str, name: str) -> ui.Tag:
    """Return a line of code with a button that copies it."""
    button = tags.button(
        "Copy",
        type="button",
        class_="btn btn-sm btn-quiet",
        data_copy=name,
        aria_label=f"Copy: {label}",
    )
    return ui.div(ui.span(label), tags.code(text, id=name), button, class_="copyable")
