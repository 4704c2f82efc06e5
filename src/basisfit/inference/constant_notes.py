"""What the user is told of constants and derived quantities that lack an error or an interval."""

import numpy as np

from basisfit.messages import Note, Option, Part
from basisfit.wording import joined_by_and

NO_SPARE_ROW = Note(
    "no-spare-row",
    "There are as many constants as rows, so none is left to give errors. Add rows.",
)


def aliased(names: list[str]) -> Note:
    """Return the note on constants that can change together, or on one that has no effect."""
    if len(names) == 1:
        return Note(
            "constant-without-effect",
            f"{names[0]} has no effect on these rows near its fitted value, so it is arbitrary "
            "and has no error bar. Fix it, or measure where it matters.",
        )
    return Note(
        "aliased-constants",
        f"The rows cannot separate {joined_by_and(names)}: other values give the same curve, so "
        "they have no error bars. Merge them, or write a value in place of one.",
    )


def at_limit(name: str, value: float) -> Note:
    return Note(
        "constant-at-limit",
        f"{name} is at its limit, {value:g}: the rows alone would take it further. It has no "
        "standard error, and those of the others take it as fixed.",
    )


def open_interval(name: str, lower: float, upper: float, *, may_be_limited: bool = False) -> Note:
    """Return the note on an interval of which at least one end is infinite.

    A constant `may_be_limited` by the user, and a derived quantity may not.
    """
    hint: list[Part] = []
    if np.isfinite(lower):
        lack = f"no upper end: these rows show only that {name} is above {lower:.4g}"
    elif np.isfinite(upper):
        lack = f"no lower end: these rows show only that {name} is below {upper:.4g}"
    else:
        lack = "no lower or upper end: these rows cannot bound it"
        if may_be_limited:
            limit = Option("settings", {"limits": {name.split("[")[0]: "0:"}})
            hint = [
                " If you know its sign, a limit such as ",
                limit,
                " may leave one end to report.",
            ]
    return Note(
        "open-interval",
        f"The interval of {name} has {lack}. Measure over a wider range, or use a formula with "
        "fewer constants.",
        *hint,
    )


def at_infinity(names: list[str]) -> Note:
    return Note(
        "constant-at-infinity",
        f"The best fit has {joined_by_and(names)} at infinity. Any such value that is shown is "
        "arbitrary, and merely far enough out to give the same curve: report only the interval.",
    )


def far_from_linear(names: list[str]) -> Note:
    return Note(
        "far-from-linear",
        f"The formula is so far from linear in {joined_by_and(names)} that a standard error would "
        "mislead. Go by the interval.",
    )


def any_phase(names: list[str]) -> Note:
    return Note(
        "any-phase",
        f"The phase {joined_by_and(names)} may be anywhere in its turn, so it has no interval. A "
        "phase is that at an input of 0: if the rows are far from there, count the input from "
        "among them, as in (t - 2000).",
    )


def jump_place(names: list[str]) -> Note:
    return Note(
        "jump-place",
        f"{joined_by_and(names)} is the place of a jump, and fits as well anywhere between two "
        "rows. It has an interval, but no standard error.",
    )
