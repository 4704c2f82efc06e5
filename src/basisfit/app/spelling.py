"""An option as the page names it, and a fit as a command and as a call in Python."""

import re
from collections.abc import Iterator
from pathlib import PurePath
from typing import Any

from basisfit.app.questions import Fit, Optimize
from basisfit.messages import Note, Option, Spelling, as_keyword

# The label of the control that sets each option.
LABELS = {
    "target": "Y",
    "inputs": "X",
    "by": "Curves",
    "curves": "Y columns",
    "method": "Law",
    "formula": "Formula",
    "start": "Starting values",
    "noise": "Scatter",
    "sigma": "Error bars of Y (SD)",
    "input_sigma": "Error bars of X (SD)",
    "weights": "Weights",
    "trials": "Out of (trials)",
    "robust": "Leave out outliers",
    "derive": "Derived quantities",
    "shared": "Shared",
    "reference": "Ratios to",
    "leave_out": "Left out",
    "sheet": "Sheet",
    "header_row": "Line of the names",
    "decimal": "Decimal mark",
    "thousands": "Thousands mark",
    "separator": "Separator",
    "date_order": "Order of dates",
    "missing": "Missing values",
    "skip": "Lines to skip at the top",
    "skip_footer": "Rows to drop at the end",
    "transpose": "Series run across",
}
_READING = list(LABELS)[list(LABELS).index("sheet") :]


def for_page(text: str, as_flag: Spelling) -> str:
    """Return a message with each option as its control, or as its flag if the page has none."""

    def as_control(option: Option) -> str:
        if option.name == "settings" and list(option.value or ()) == ["start"]:
            starts = (f"{name} = {value}" for name, value in option.value["start"].items())
            option = Option("start", "; ".join(starts))
        if option.name == "settings" and list(option.value or ()) == ["name"]:
            option = Option("method", option.value["name"])
        if option.name not in LABELS:
            return f"{as_flag(option)} (on the command line)"
        place = " under Data" if option.name in _READING else ""
        value = option.value
        is_named = isinstance(value, str | int) and not isinstance(value, bool)
        setting = f": {value}" if is_named else ""
        return f"“{LABELS[option.name]}{setting}”{place}"

    return str(text.spelled(as_control)) if isinstance(text, Note) else text


def _flags(name: str, value: Any) -> Iterator[Option]:
    if name == "derive":
        # An expression has commas of its own, so each needs a flag.
        yield from (Option(name, text) for text in value)
    elif name == "leave_out":
        yield Option(name, list(map(str, value)))
    else:
        yield Option(name, value)


def command_of(fit: Fit, as_flag: Spelling) -> str:
    """Return the command that gives the same result."""
    name = fit.source.name
    # A name with a dash in front would be taken for a flag.
    path = f"./{name}" if name.startswith("-") else name
    # The path is quoted as the argument of any flag is.
    _, quoted = as_flag(Option("table", path)).split(" ", 1)
    options = ({"target": fit.target} if fit.target else {}) | fit.options
    flags = [as_flag(flag) for option in options.items() for flag in _flags(*option)]
    return " ".join(["basisfit fit", quoted, *flags])


def call_of(fit: Fit) -> str:
    """Return the statement in Python that gives the same result."""
    arguments = [repr(each) for each in (fit.source.name, fit.target) if each]
    arguments += [
        f"{name}={value!r}" if isinstance(value, list) else as_keyword(Option(name, value))
        for name, value in fit.options.items()
    ]
    return f"result = basisfit.fit({', '.join(arguments)})"


def file_name(fit: Fit, kind: str, ending: str) -> str:
    """Return the name under which a file of some kind is downloaded."""
    table = PurePath(fit.source.name)
    if kind == "data":
        return table.name
    if kind == "code":
        # Python can import such a name.
        return re.sub(r"\W+", "_", f"model_{table.stem}") + ending
    return f"{table.stem}{ending}" if kind == "model" else f"{table.stem}-{kind}{ending}"


def optimize_command(question: Optimize, as_flag: Spelling) -> str:
    """Return the command that finds the same setting from the downloaded model."""
    model = file_name(question.fit, "model", ".basisfit")
    options = [Option(question.aim, model), Option("fix", question.curve)]
    return " ".join(["basisfit optimize", *(as_flag(each) for each in options if each.value)])
