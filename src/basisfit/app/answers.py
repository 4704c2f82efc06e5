"""What a worker answers: plain records, whose numbers the library has already put into words."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import polars as pl

from basisfit.api.first_look import FirstLook
from basisfit.messages import Note
from basisfit.report.tables import Table


@dataclass(frozen=True)
class Refusal:
    """The library's reason for giving no answer."""

    message: Note


@dataclass(frozen=True)
class Reading:
    """A file's sheets, which are known even if the chosen one cannot be read, and its table."""

    sheets: tuple[str, ...]
    table: FirstLook | Refusal


class Rival(NamedTuple):
    """Another form that was tried. `law` is its name in the catalogue, if it has one."""

    law: str | None
    title: str | None
    form: str
    weight: str
    error: str
    is_tied: bool


class Slider(NamedTuple):
    """An input that can be moved: over a range in steps, or among the codes of its `labels`.

    A position times `unit`, plus `origin`, is a raw value. Only a date's differs from it.
    """

    name: str
    title: str
    start: float
    low: float = 0
    high: float = 0
    step: float = 1
    labels: dict[float, str] = {}  # noqa: RUF012
    origin: float = 0
    unit: float = 1
    names_curves: bool = False


@dataclass(frozen=True, eq=False)
class Summary:
    """A fit, or one curve of it, in words and tables.

    `form` has named constants and can be typed as a formula, and `equation` has their values.
    `curves` has a row for each of many, in the order of `curve_names`.
    """

    title: str
    target: str = ""
    law: str | None = None
    form: str = ""
    equation: str = ""
    meanings: list[str] = field(default_factory=list)
    estimates: list[Table] = field(default_factory=list)
    quality: str = ""
    cautions: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    details: list[Table] = field(default_factory=list)
    rivals: list[Rival] = field(default_factory=list)
    rivals_remark: str = ""
    constants: tuple[str, ...] = ()
    noise: str = "constant"
    sliders: list[Slider] = field(default_factory=list)
    curves: pl.DataFrame | None = None
    curve_names: tuple[str, ...] = ()
    has_model: bool = True


class Point(NamedTuple):
    """A measurement's name and value, and its place in per cent from a picture's top left."""

    name: str
    value: str
    left: float
    top: float


@dataclass(frozen=True, eq=False)
class Picture:
    """A figure as the `address` of an inline image, with its size in inches."""

    address: str
    description: str
    width: float
    height: float
    points: list[Point]


@dataclass(frozen=True)
class Prediction:
    """The prediction at one setting, and the ends of its interval."""

    value: str
    lower: str
    upper: str
    is_outside: bool


@dataclass(frozen=True)
class Best:
    """The best setting in words, as a table, and as the raw value of each input."""

    text: str
    tables: list[Table]
    held: dict[str, float]


@dataclass(frozen=True)
class Calculation:
    """The typed rows with their answers."""

    table: Table
    notes: list[str]


@dataclass(frozen=True)
class Written:
    """A file that is ready to be downloaded."""

    path: Path
    notes: list[str]
