"""From the records of a study's trials to its results."""

import platform
from collections.abc import Callable, Mapping
from functools import partial
from importlib.metadata import version

import numpy as np
from msgspec.structs import replace

from basisfit._version import __version__
from basisfit.contest.coverage import with_coverage
from basisfit.contest.formula_tests import Fitted, aicc_text, nested_test
from basisfit.contest.phrases import finished
from basisfit.contest.pooling import method_result
from basisfit.contest.records import Record, Trial
from basisfit.contest.results import (
    Entry,
    MethodResult,
    Origin,
    Result,
    ResultPlots,
    Results,
    SizeVerdict,
)
from basisfit.contest.split import Split
from basisfit.contest.study import Study
from basisfit.data.dataset import Dataset
from basisfit.errors import InputError, RunError
from basisfit.methods import catalogue
from basisfit.model.explanation import Formula
from basisfit.model.model import ModelRecord
from basisfit.selection.choice import is_mostly_degenerate
from basisfit.selection.paired import LEVEL, Pairing, against_best
from basisfit.selection.standing import Residuals, standings
from basisfit.selection.verdict import CLOSE, Entrant, Standing, Verdict, verdict_of
from basisfit.wording import counted

Records = Mapping[Trial, Record]
# Gives the fit to all rows for a target's number, a method and a budget.
FinalModel = Callable[[int, str, int], ModelRecord]


def origin_of(
    command: str | None = None, source: str | None = None, reading: Mapping[str, str] | None = None
) -> Origin:
    """Return the record of where a run came from, with the versions installed here."""
    versions = {"basisfit": __version__, "python": platform.python_version()}
    versions |= {name: version(name) for name in ("numpy", "scipy", "numba", "scikit-learn")}
    return Origin(command, source, dict(reading or {}), versions)


def _entrant(name: str, result: MethodResult, records: list[Record]) -> Entrant:
    """Return what the verdict must know of a method that finished every repeat."""
    method = catalogue.find(name)
    is_degenerate = is_mostly_degenerate(
        [record.scores is not None and record.scores.is_degenerate for record in records]
    )
    basis = method.basis or f"the basis of {name}"
    if is_degenerate:
        basis = "a few polynomial terms"
    return Entrant(
        errors=result.test_mse,
        parameters=result.parameters or 0,
        kind=method.kind,
        advice=method.advice,
        basis=basis,
        readable=result.audit is not None and result.audit.readable,
        is_degenerate=is_degenerate,
        given=catalogue.is_formula(method),
    )


def _pairing(study: Study, records: Records, target: int) -> Pairing:
    test_rows = [
        record.scores.test_rows
        for trial, record in records.items()
        if trial.target == target and record.scores
    ]
    return study.pairing(target, min(test_rows))


def _residuals(splits: list[Split], by_method: Mapping[str, list[Record]]) -> Residuals:
    """Return each method's residuals on the measured rows of all repeats."""
    x = np.concatenate([split.measured.x for split in splits])
    y = np.concatenate([split.measured.y for split in splits])
    residuals = {}
    for name, records in by_method.items():
        predicted = [record.held_out.predicted for record in records if record.held_out]
        if predicted:
            residuals[name] = np.concatenate(predicted) - y
    return Residuals(splits[0].test.schema, x, residuals)


def _require_a_contender(methods: Mapping[str, MethodResult]) -> None:
    """Raise, with the reason of the first, if only references finished."""
    contenders = {name: result for name, result in methods.items() if result.kind != "reference"}
    if any(result.status == "ok" for result in contenders.values()):
        return
    name, result = next(iter(contenders.items()))
    error = InputError if result.status == "skipped" else RunError
    raise error(f"No method could be fitted. {name}: ", result.reason or "", code="no-contender")


def _ranked(methods: Mapping[str, MethodResult]) -> dict[str, MethodResult]:
    """Return the methods from the least error up, with their wins, and then the unfinished."""
    done = {name: result for name, result in methods.items() if result.status == "ok"}
    ranked = {}
    for name in sorted(done, key=lambda name: np.mean(done[name].test_mse)):
        wins = {
            rival: int(np.less(done[name].test_mse, other.test_mse).sum())
            for rival, other in done.items()
            if rival != name
        }
        ranked[name] = replace(done[name], wins=wins)
    return ranked | {name: result for name, result in methods.items() if name not in done}


def _final_formula(
    entrants: Mapping[str, Entrant], fit_all_rows: Callable[[str], ModelRecord], name: str
) -> Formula | None:
    """Return the formula of a method's fit to all rows, if it is worth showing."""
    if not entrants[name].readable or entrants[name].advice == "none":
        return None
    explanation = fit_all_rows(name).explanation
    return explanation.formula if explanation else None


def _with_standings(
    verdict: Verdict, found: Mapping[str, Standing], fits: Mapping[str, Fitted], data: Dataset
) -> Verdict:
    """Return the verdict, opened by how the user's formulas did against rivals and each other."""
    first = fits.get(catalogue.formula_names(1)[0])
    tests = {name: nested_test(first, fit, data) for name, fit in fits.items()} if first else {}
    formulas = {}
    for name, standing in found.items():
        test = tests.get(name)
        p_value = test.p_value if test else None
        formulas[name] = replace(standing, aicc=fits[name].statistics.aicc, nested_p_value=p_value)
    sentences = [
        *(standing.text for standing in found.values()),
        aicc_text(fits),
        *(test.text for test in tests.values() if test),
        verdict.text,
    ]
    return replace(verdict, text=" ".join(filter(None, sentences)), formulas=formulas)


def _result(
    study: Study, records: Records, splits: list[Split], target: int, budget: int, final: FinalModel
) -> Result:
    """Return the ranking and the verdict for one target at one budget."""
    by_method = {
        name: [records[study.trial(target, repeat, name, budget)] for repeat in range(len(splits))]
        for name in study.methods
    }
    methods = {name: method_result(with_coverage(own, splits)) for name, own in by_method.items()}
    _require_a_contender(methods)
    entrants = {
        name: _entrant(name, result, by_method[name])
        for name, result in methods.items()
        if result.status == "ok"
    }
    formula_of = partial(_final_formula, entrants, lambda name: final(target, name, budget))

    def size_of(name: str) -> str:
        """Describe the size of the formula shown, which may be shorter than any repeat's."""
        formula = None if entrants[name].given else formula_of(name)
        if formula is None:
            return counted(entrants[name].parameters, "parameter")
        return f"a formula of {counted(formula.term_count, 'term')}"

    pairing = _pairing(study, records, target)
    verdict = verdict_of(entrants, pairing, size_of)
    if study.formulas:
        residuals = _residuals(splits, {name: by_method[name] for name in entrants})
        found = standings(entrants, pairing, residuals)
        fits = {
            name: Fitted(name, study.formulas[name], final(target, name, budget)) for name in found
        }
        verdict = _with_standings(verdict, found, fits, study.all_rows(target))
    formula = formula_of(verdict.take)
    return Result(
        target=study.all_rows(target).target,
        budget=budget,
        methods=_ranked(methods),
        verdict=replace(verdict, formula=formula.text if formula else None),
        formula=formula,
    )


def _described(entry: Entry) -> str:
    size = f"{entry.parameters} parameters, RMSE {np.sqrt(entry.mean_test_mse):.3g}"
    return f"{entry.method} at budget {entry.budget} ({size})"


def _size_verdict(results: list[Result], pairing: Pairing) -> SizeVerdict:
    """Return the best model over one target's budgets, and the smallest that ties with it."""
    errors = {}
    for result in results:
        for name, method in finished(result).items():
            if method.kind != "reference":
                mean_error = float(np.mean(method.test_mse))
                entry = Entry(name, result.budget, method.parameters or 0, mean_error)
                errors[entry] = method.test_mse
    best, p_values = against_best(errors, pairing)
    largest_tied_error = CLOSE**2 * best.mean_test_mse + pairing.floor
    tied = [
        entry
        for entry, p_value in p_values.items()
        if p_value >= LEVEL and entry.mean_test_mse <= largest_tied_error
    ]
    smallest = min([best, *tied], key=lambda entry: (entry.parameters, entry.mean_test_mse))
    text = f"Over all budgets the lowest error is that of {_described(best)}."
    if smallest is best:
        text += " No smaller model ties with it."
    else:
        text += f" The smallest model that ties with it is {_described(smallest)}."
    return SizeVerdict(results[0].target, best, smallest, text)


def summarise(study: Study, records: Records, origin: Origin, final: FinalModel) -> Results:
    """Return the results of a study whose trials have all ended."""
    results = []
    sizes = []
    for target, budgets in enumerate(study.budgets):
        # All budgets share the splits, and a robust one costs a search for outliers.
        splits = [study.split(target, repeat) for repeat in range(study.repeats[target])]
        own = [_result(study, records, splits, target, budget, final) for budget in budgets]
        results += own
        if len(own) > 1:
            sizes.append(_size_verdict(own, _pairing(study, records, target)))
    return Results(tuple(results), tuple(sizes), study.notes, study.setup(), origin)


def plots_of(study: Study, records: Records) -> tuple[ResultPlots, ...]:
    """Return what a report draws of each result, in the order of the results."""
    plots = []
    for target, budgets in enumerate(study.budgets):
        shared = study.split(target, 0).grid.shared_plot_data()
        for budget in budgets:
            first = {name: records[study.trial(target, 0, name, budget)] for name in study.methods}
            drawn = {name: record.plot_data for name, record in first.items() if record.plot_data}
            plots.append(ResultPlots(shared, drawn))
    return tuple(plots)
