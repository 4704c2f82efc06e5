"""What the user has chosen on the page, and the arguments of `basisfit.fit` that this means."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

from basisfit.api.first_look import FirstLook
from basisfit.app.questions import Fit, Read

# The values of `Choices.law`. A law of the catalogue or a method has its name after the prefix.
AUTOMATIC = "auto"
FORMULA = "formula"
NAMED = "law:"
METHOD = "method:"
# The values of `Choices.split`, which is empty for one curve. A column's name follows the prefix.
EACH_COLUMN = "columns"
BY = "by:"


def _number(text: str) -> float | str:
    """Return a typed number, or else the text itself for the library to refuse."""
    try:
        return float(text.replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        return text


def _parts(text: str) -> list[str]:
    return [part.strip() for part in text.split(";") if part.strip()]


@dataclass(frozen=True)
class Choices:
    """The state of the controls that decide a fit. An empty text leaves an option out."""

    target: str = ""
    inputs: tuple[str, ...] = ()
    split: str = ""
    curves: tuple[str, ...] = ()
    law: str = AUTOMATIC
    formula: str = ""
    noise: str = ""
    sigma: str = ""
    input_sigma: str = ""
    weights: str = ""
    trials: str = ""
    robust: bool = False
    start: str = ""
    derive: str = ""
    reference: str = ""
    fixed: dict[str, str] = field(default_factory=dict)
    shared: tuple[str, ...] = ()
    leave_out: tuple[str, ...] = ()

    @classmethod
    def guessed(cls, table: FirstLook) -> Self:
        guess = table.guess
        split = EACH_COLUMN if guess.curves else guess.by and BY + guess.by
        return cls(
            target=guess.target or next(reversed(table.numeric), ""),
            inputs=guess.inputs,
            split=split,
            curves=guess.curves or tuple(n for n in table.numeric if n not in guess.inputs[:1]),
            sigma=guess.sigma,
            input_sigma=guess.input_sigma,
            trials=guess.trials,
        )

    @property
    def by(self) -> str:
        return self.split.removeprefix(BY) if self.split.startswith(BY) else ""

    @property
    def has_constants(self) -> bool:
        """Whether it is settled before the fit which constants there are."""
        return self.law == FORMULA or self.law.startswith(NAMED)

    @property
    def taken(self) -> set[str]:
        """The columns that have a part of their own, and so cannot be inputs."""
        target = "" if self.split == EACH_COLUMN else self.target
        return {target, self.by, self.sigma, self.input_sigma, self.weights, self.trials}

    def changed(self, name: str, value: Any) -> Self:
        """Return the choices with one control changed, and the others still making sense."""
        if getattr(self, name) == value:
            return self
        new = replace(self, **{name: value})
        if name == "target" and value in self.inputs:
            swapped = (self.target if each == value else each for each in self.inputs)
            new = replace(new, inputs=tuple(swapped))
        if name == "split":
            new = self._split_anew(new)
        if name == "target":
            new = replace(new, leave_out=())
        if name == "law":
            new = replace(new, fixed={}, shared=(), start="")
        return replace(new, inputs=tuple(each for each in new.inputs if each not in new.taken))

    def _split_anew(self, new: Self) -> Self:
        if EACH_COLUMN in (self.split, new.split):
            # Other cells are measured now, and columns of curves run along one input.
            new = replace(new, leave_out=(), inputs=new.inputs[:1])
        return replace(new, shared=new.shared if new.split else (), reference="")

    def with_formula(self, text: str) -> Self:
        """Return the choices with a typed formula, whose constants keep what was said of them."""
        names = set(re.findall(r"\w+", text))
        return replace(
            self,
            law=FORMULA,
            formula=text,
            fixed={name: value for name, value in self.fixed.items() if name in names},
            shared=tuple(name for name in self.shared if name in names),
        )

    def with_found_form(self, form: str, noise: str) -> Self:
        """Return the choices with the form of a law as the formula, under that law's noise."""
        is_implied = self.noise or self.trials or noise == "constant"
        return replace(self.with_formula(form), noise=self.noise if is_implied else noise)

    def is_left_out(self, row: str) -> bool:
        return row in self.leave_out or row.partition(":")[0] in self.leave_out

    def with_rows_toggled(self, rows: Sequence[str]) -> Self:
        """Leave out some rows, or bring them back if all of them are left out."""
        if all(map(self.is_left_out, rows)):
            back = {*rows, *(row.partition(":")[0] for row in rows)}
            names = set(self.leave_out) - back
        else:
            names = {*self.leave_out, *rows}
        in_order = sorted(names, key=lambda name: (int(name.partition(":")[0]), name))
        return replace(self, leave_out=tuple(in_order))

    def missing(self) -> str | None:
        """Say what must still be chosen before anything can be fitted."""
        if self.law == FORMULA and not self.formula:
            return "Type a formula, and press Enter."
        if self.split == EACH_COLUMN and not set(self.curves) - {*self.inputs, *self.taken}:
            return "Tick the columns that are curves."
        if not self.target:
            return "This table has no column of numbers. See under Data how it was read."
        if not self.inputs and self.law != FORMULA:
            return "Tick at least one column under X. If one is lacking, look under Data."
        return None

    def _roles(self, table: FirstLook) -> dict[str, Any]:
        # A formula names its own inputs.
        roles: dict[str, Any] = {"inputs": [] if self.law == FORMULA else list(self.inputs)}
        if self.split == EACH_COLUMN:
            free = [name for name in table.numeric if name not in {*self.inputs, *self.taken}]
            roles["curves"] = _as_range([name for name in free if name in self.curves], table.names)
        return roles | {"by": self.by}

    def _model(self) -> dict[str, Any]:
        model: dict[str, Any] = {}
        settings: dict[str, Any] = {}
        if self.law == FORMULA:
            model["formula"] = self.formula
        elif self.law.startswith(NAMED):
            model["method"] = "law"
            settings["name"] = self.law.removeprefix(NAMED)
        elif self.law.startswith(METHOD):
            model["method"] = self.law.removeprefix(METHOD)
        if self.has_constants and self.start.strip():
            pairs = (text.partition("=") for text in _parts(self.start))
            settings["start"] = {name.strip(): _number(value) for name, _, value in pairs}
        if self.fixed:
            settings["fixed"] = {name: _number(text) for name, text in self.fixed.items()}
        return model | {"settings": settings}

    def fit(self, read: Read, table: FirstLook) -> Fit:
        """Return the fit of a table, with only those options that differ from the defaults."""
        options = {
            **self._roles(table),
            **self._model(),
            "shared": list(self.shared),
            "reference": self.reference,
            "noise": self.noise,
            "sigma": self.sigma,
            "input_sigma": dict.fromkeys(
                self.inputs[:1] if self.input_sigma else (), self.input_sigma
            ),
            "weights": self.weights,
            "trials": self.trials,
            "robust": self.robust,
            "derive": _parts(self.derive),
            "leave_out": [int(row) if row.isdecimal() else row for row in self.leave_out],
        }
        given = {name: value for name, value in options.items() if value}
        target = None if self.split == EACH_COLUMN else self.target
        return Fit(read.source, target, read.options | given)


def _as_range(chosen: list[str], names: tuple[str, ...]) -> list[str]:
    """Return three or more columns that stand together as FIRST:LAST, and others as they are."""
    are_together = list(names[names.index(chosen[0]) :][: len(chosen)]) == chosen
    are_plain = not re.search("[,:]", chosen[0] + chosen[-1])
    return (
        [f"{chosen[0]}:{chosen[-1]}"] if len(chosen) > 2 and are_together and are_plain else chosen
    )
