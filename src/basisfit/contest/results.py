"""The results of a study as plain data. `Results` is the JSON that users read."""

from typing import Any, Literal

from msgspec import field

from basisfit.contest.records import KernelView, PlotData, SharedPlotData, Status
from basisfit.data.constraints import FREE, Constraints
from basisfit.messages import Note
from basisfit.model.explanation import Audit, Formula
from basisfit.plain import Plain
from basisfit.selection.verdict import Verdict

FORMAT_VERSION = 3


class Setup(Plain, frozen=True, eq=True, kw_only=True):
    """What decides a study's results. `rows` and what follows have an entry for each target."""

    kind: Literal["compare", "experiment"]
    problem: str | None = None
    protocol: str
    effort: str
    split: Literal["rows", "groups", "time", "fresh"]
    robust: bool = False
    seed: int
    methods: tuple[str, ...]
    inputs: tuple[str, ...]
    targets: tuple[str, ...]
    rows: tuple[int, ...]
    budgets: tuple[tuple[int, ...], ...]
    repeats: tuple[int, ...]
    data_sha256: tuple[str, ...]
    formulas: dict[str, str] = field(default_factory=dict)
    constraints: Constraints = FREE


class Origin(Plain, frozen=True):
    """Where a run came from: its command, how its file was read, and the software's versions."""

    command: str | None
    source: str | None
    reading: dict[str, str]
    versions: dict[str, str]


class MethodResult(Plain, frozen=True, omit_defaults=True):
    """How one method did over all repeats.

    Tuples have an entry for each repeat. Other figures are means, pooled over the test rows. `wins`
    counts the repeats in which this method's error was below each other's. `audit`, `kernel` and
    `settings` are those of the first repeat. `coverages` is keyed by level.
    """

    status: Status
    kind: str
    reason: Note | None = None
    parameters: int | None = None
    stored: int | None = None
    train_mse: tuple[float, ...] = ()
    test_mse: tuple[float, ...] = ()
    max_abs_coefficient: tuple[float, ...] = ()
    coefficient_norm: tuple[float, ...] = ()
    fit_seconds: tuple[float, ...] = ()
    r2: float | None = None
    wins: dict[str, int] | None = None
    coverage: float | None = None
    coverages: dict[str, float] | None = None
    interval_width: float | None = None
    log_likelihood: float | None = None
    log_evidence: float | None = None
    evidence_is_exact: bool | None = None
    audit: Audit | None = None
    kernel: KernelView | None = None
    settings: dict[str, Any] | None = None
    notes: tuple[Note, ...] = ()


class Result(Plain, frozen=True, omit_defaults=True):
    """One target at one budget, with `methods` from the least mean error up.

    `formula` is that of the method to take, fitted to all rows. In a saved folder, `model` is the
    path of the best method's final fit, and `recommended_model` that of the method to take.
    """

    target: str
    budget: int
    methods: dict[str, MethodResult]
    verdict: Verdict
    formula: Formula | None = None
    model: str | None = None
    recommended_model: str | None = None


class Entry(Plain, frozen=True):
    """One method at one budget, in a comparison of all budgets."""

    method: str
    budget: int
    parameters: int
    mean_test_mse: float


class SizeVerdict(Plain, frozen=True):
    """Over all budgets of one target: the best model, and the smallest that ties with it."""

    target: str
    best: Entry
    smallest: Entry
    text: str


class Results(Plain, frozen=True):
    """Everything that a study found: a `Result` for each target and budget."""

    results: tuple[Result, ...]
    sizes: tuple[SizeVerdict, ...]
    notes: tuple[Note, ...]
    setup: Setup
    origin: Origin
    format_version: int = FORMAT_VERSION


class ResultPlots(Plain, frozen=True):
    """What a report draws of one result, beyond its scores."""

    shared: SharedPlotData = field(name="scene")
    plot_data: dict[str, PlotData] = field(name="portraits")
