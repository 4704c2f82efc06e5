"""What a page can ask of its worker. Equal questions have equal answers, so they can be cached."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from uuid import UUID, uuid4

# The share of new measurements that a prediction's interval holds, as in the figure's band.
PREDICTION_LEVEL = 0.9


@dataclass(frozen=True)
class Source:
    """A table's file, by the `name` that the user knows it under, from within `folder`.

    Each `opening` is another source, since the file may have changed in between.
    """

    folder: Path
    name: str
    opening: UUID = field(default_factory=uuid4)


@dataclass(frozen=True)
class Read:
    """How does the file read, with these reading options?"""

    source: Source
    options: dict[str, Any]


@dataclass(frozen=True)
class Fit:
    """What is the result of `basisfit.fit` with these arguments?"""

    source: Source
    target: str | None
    options: dict[str, Any]


@dataclass(frozen=True)
class Curve:
    """What is the result of one curve among the many of a fit?"""

    fit: Fit
    name: str


@dataclass(frozen=True)
class Draw:
    """What does a fit, or one `curve` of it, look like? The rest is as for its `plot`."""

    fit: Fit
    curve: str | None = None
    kind: str = "fit"
    log_x: bool | None = None
    log_y: bool | None = None
    law: bool = False


@dataclass(frozen=True)
class Try:
    """What is the prediction where the inputs have these raw values?"""

    fit: Fit
    held: dict[str, float]


@dataclass(frozen=True)
class Optimize:
    """Which setting is best? The `aim` is "maximize" or "minimize".

    Among many curves it is sought on one `curve`, which has a label for each labelling column.
    """

    fit: Fit
    aim: str
    curve: dict[str, str]


@dataclass(frozen=True)
class Calculate:
    """What are the predictions for some typed rows, or the inputs that give them as readings?"""

    fit: Fit
    held: dict[str, float]
    text: str
    are_readings: bool


@dataclass(frozen=True)
class Write:
    """Write a file of this `name` in a new `folder`. `kind` says what it is to hold."""

    subject: Fit | Draw | Calculate
    kind: str
    folder: Path
    name: str


Question = Read | Fit | Curve | Draw | Try | Optimize | Calculate | Write
