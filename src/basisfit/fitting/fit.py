"""One model from all the rows of a dataset: what `fit` and the estimator do."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from basisfit.analysis.account import with_account
from basisfit.data.dataset import Dataset
from basisfit.data.encoder import Encoder
from basisfit.data.prepared import Prepared
from basisfit.errors import InputError, Tell
from basisfit.fitting.checks import checked_budget
from basisfit.fitting.threads import one_thread
from basisfit.methods import catalogue
from basisfit.methods.auto import fit_auto
from basisfit.methods.base import Fit, Task
from basisfit.methods.finish import finish
from basisfit.methods.outliers import outlier_notes, without_outliers
from basisfit.model.model import Model

LARGEST_DEFAULT_BUDGET = 400


def feature_count(data: Dataset) -> int:
    return len(Encoder.learn(data.schema, data.x, data.weights).features)


def default_budget(data: Dataset) -> int:
    """As many parameters as a split has training rows; room for a line and more; at most 400."""
    return min(LARGEST_DEFAULT_BUDGET, max(4 * len(data) // 5, 2 * feature_count(data) + 10))


def screened(data: Dataset) -> Dataset:
    """The rows to fit: without outliers if robust, and else with a note on the gross ones."""
    if data.robust:
        return without_outliers(data)[0]
    return replace(data, notes=data.notes + outlier_notes(data))


def load_trainer(methods: Iterable[str], tell: Tell = lambda _: None) -> None:
    """Load or compile the network trainer, if it is needed, so that no fit is charged for it."""
    if any(name == "auto" or catalogue.find(name, ["auto"]).compiled for name in methods):
        from basisfit.solve.machine_code import load

        load(lambda: tell("Compiling the network trainer, which takes some seconds once."))


def fit_model(
    data: Dataset,
    method: str = "auto",
    *,
    budget: int | None = None,
    settings: Mapping[str, Any] | None = None,
    seed: int = 0,
    jobs: int = 1,
    thorough: bool = True,
) -> tuple[Model, Fit]:
    chosen = (
        None if isinstance(method, str) and method == "auto" else catalogue.find(method, ["auto"])
    )
    if chosen is None and settings:
        raise InputError("Settings belong to one method. Name it with --method, or method=.")
    if chosen is not None and not chosen.saves:
        raise InputError(f"{method} is only a reference in `compare`. Choose a contender, or gp.")
    pinned = None if chosen is None else catalogue.settings_for(chosen, settings)
    size = default_budget(data) if budget is None else checked_budget(budget)
    if len(data) < 2:
        raise InputError("There is only 1 sample, or copies of it. A fit needs at least 2 rows.")
    with one_thread():
        task = Task.of(Prepared.of(screened(data)), size, seed, thorough)
        task = replace(task, budget_is_default=budget is None)
        chosen, fit = (
            fit_auto(task, jobs)
            if chosen is None
            else (chosen, catalogue.run(chosen, task, pinned))
        )
        assert isinstance(fit, Fit)
        list_terms = chosen.kind in ("sparse", "baseline") or bool(settings)
        return with_account(finish(chosen.name, task, fit), fit, list_terms=list_terms), fit
