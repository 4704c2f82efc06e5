"""From the records of a study's trials to its results."""

import platform
from collections.abc import Callable, Mapping
from importlib.metadata import version

import numpy as np
from msgspec.structs import replace

from basisfit._version import __version__
from basisfit.contest.coverage import with_coverage
from basisfit.contest.records import LEVELS, Record, Scores, Trial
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
from basisfit.errors import InputError, RunError
from basisfit.methods import catalogue
from basisfit.model.explanation import Formula
from basisfit.model.model import ModelRecord
from basisfit.selection.paired import LEVEL, against_best
from basisfit.selection.standing import Residuals, standings
from basisfit.selection.verdict import CLOSE, Entrant, verdict_of
from basisfit.wording import counted

Records = Mapping[Trial, Record]
FinalModel = Callable[[int, str, int], ModelRecord]


def origin_of(
    command: str | None = None, source: str | None = None, reading: Mapping[str, str] | None = None
) -> Origin:
    versions = {"basisfit": __version__, "python": platform.python_version()}
    versions |= {name: version(name) for name in ("numpy", "scipy", "numba", "scikit-learn")}
    return Origin(command, source, dict(reading or {}), versions)


def _pooled(scores: list[Scores], values: list[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    rows = [score.test_rows for score in scores]
    return float(np.average(known, weights=rows)) if len(known) == len(values) else None


def _method_result(records: list[Record]) -> MethodResult:
    first, kind = records[0], catalogue.find(records[0].trial.method).kind
    for status in ("failed", "skipped"):
        if unfinished := [record for record in records if record.status == status]:
            return MethodResult(unfinished[0].status, kind, unfinished[0].reason)
    scores = [record.scores for record in records if record.scores]
    variance = sum(score.test_variance for score in scores)
    result = MethodResult(
        "ok",
        kind,
        parameters=max(score.parameters for score in scores),
        stored=max(score.stored for score in scores),
        train_mse=tuple(score.train_mse for score in scores),
        test_mse=tuple(score.test_mse for score in scores),
        fit_seconds=tuple(round(score.seconds, 4) for score in scores),
        r2=1 - sum(score.test_mse for score in scores) / variance if variance > 0 else None,
        audit=first.audit,
        kernel=first.kernel,
        settings=first.settings,
        notes=max(records, key=lambda r: r.scores.parameters if r.scores else 0).notes,
    )
    if not scores[0].coverages:
        return result
    pooled = np.average(
        [s.coverages for s in scores], axis=0, weights=[s.test_rows for s in scores]
    )
    evidence = _pooled(scores, [score.log_evidence for score in scores])
    return replace(
        result,
        max_abs_coefficient=tuple(score.max_abs_coefficient or 0.0 for score in scores),
        coefficient_norm=tuple(score.coefficient_norm or 0.0 for score in scores),
        coverage=float(pooled[LEVELS.index(0.9)]),
        coverages=dict(zip(map(str, LEVELS), pooled.tolist(), strict=True)),
        interval_width=_pooled(scores, [score.interval_width for score in scores]),
        log_likelihood=_pooled(scores, [score.log_likelihood for score in scores]),
        log_evidence=evidence,
        evidence_is_exact=None if evidence is None else all(s.evidence_is_exact for s in scores),
    )


def _entrant(name: str, result: MethodResult, records: list[Record]) -> Entrant:
    method, readable = catalogue.find(name), bool(result.audit and result.audit.readable)
    plain = 2 * sum(bool(r.scores and r.scores.is_degenerate) for r in records) > len(records)
    basis = "a few polynomial terms" if plain else method.basis or f"the basis of {name}"
    return Entrant(
        result.test_mse,
        result.parameters or 0,
        method.kind,
        method.advice,
        basis,
        readable,
        plain,
        catalogue.is_formula(method),
    )


def _test_rows(records: Records, target: int) -> int:
    scores = [r.scores for trial, r in records.items() if trial.target == target and r.scores]
    return min(score.test_rows for score in scores)


def _residuals(splits: list[Split], trials: Mapping[str, list[Record]]) -> Residuals:
    x, y = (np.concatenate([getattr(split.measured, k) for split in splits]) for k in "xy")
    residuals = {
        name: np.concatenate([record.held_out.predicted for record in own if record.held_out]) - y
        for name, own in trials.items()
        if own[0].held_out
    }
    return Residuals(splits[0].test.schema, x, residuals)


def _result(study: Study, records: Records, target: int, budget: int, final: FinalModel) -> Result:
    splits = [study.split(target, repeat) for repeat in range(study.repeats[target])]
    trials = {
        name: [records[study.trial(target, r, name, budget)] for r in range(len(splits))]
        for name in study.methods
    }
    methods = {name: _method_result(with_coverage(own, splits)) for name, own in trials.items()}
    done = {name: result for name, result in methods.items() if result.status == "ok"}
    if all(result.kind == "reference" for result in done.values()):
        name, result = next((n, r) for n, r in methods.items() if r.kind != "reference")
        error = InputError if result.status == "skipped" else RunError
        raise error(f"No contender could run. {name}: ", result.reason or "", code="no-contender")
    ranked = {}
    for name in sorted(done, key=lambda name: np.mean(done[name].test_mse)):
        mine = done[name].test_mse
        wins = {
            k: int(np.less(mine, other.test_mse).sum()) for k, other in done.items() if k != name
        }
        ranked[name] = replace(done[name], wins=wins)
    entrants = {name: _entrant(name, result, trials[name]) for name, result in done.items()}

    def formula_of(name: str) -> Formula | None:
        shown = entrants[name].readable and entrants[name].advice != "none"
        explanation = final(target, name, budget).explanation if shown else None
        return explanation.formula if explanation else None

    def size_of(name: str) -> str:
        """That of the formula shown, which a search may make shorter than any repeat's."""
        formula = None if entrants[name].given else formula_of(name)
        if formula is None:
            return counted(entrants[name].parameters, "parameter")
        return f"a formula of {counted(formula.term_count, 'term')}"

    pairing = study.pairing(target, _test_rows(records, target))
    verdict = verdict_of(entrants, pairing, size_of)
    if study.formulas:
        found = standings(entrants, pairing, _residuals(splits, {n: trials[n] for n in done}))
        text = " ".join([*(standing.text for standing in found.values()), verdict.text])
        verdict = replace(verdict, text=text, formulas=found)
    formula = formula_of(verdict.take)
    verdict = replace(verdict, formula=formula.text if formula else None)
    ranked |= {name: result for name, result in methods.items() if name not in done}
    return Result(study.all_rows(target).target, budget, ranked, verdict, formula)


def _sizes(study: Study, records: Records, target: int, results: list[Result]) -> SizeVerdict:
    errors = {
        Entry(
            name, result.budget, method.parameters or 0, float(np.mean(method.test_mse))
        ): method.test_mse
        for result in results
        for name, method in result.methods.items()
        if method.status == "ok" and method.kind != "reference"
    }
    pairing = study.pairing(target, _test_rows(records, target))
    best, p_values = against_best(errors, pairing)
    most = CLOSE**2 * best.mean_test_mse + pairing.floor
    group = [best, *(e for e, p in p_values.items() if p >= LEVEL and e.mean_test_mse <= most)]
    smallest = min(group, key=lambda entry: (entry.parameters, entry.mean_test_mse))

    def described(entry: Entry) -> str:
        size, error = entry.parameters, np.sqrt(entry.mean_test_mse)
        return f"{entry.method} at budget {entry.budget} ({size} parameters, RMSE {error:.3g})"

    text = f"Over all budgets the lowest error is that of {described(best)}. " + (
        "No smaller model ties with it."
        if smallest is best
        else f"The smallest model that ties with it is {described(smallest)}."
    )
    return SizeVerdict(results[0].target, best, smallest, text)


def summarise(study: Study, records: Records, origin: Origin, final: FinalModel) -> Results:
    results, sizes = [], []
    for target, budgets in enumerate(study.budgets):
        own = [_result(study, records, target, budget, final) for budget in budgets]
        results += own
        if len(own) > 1:
            sizes.append(_sizes(study, records, target, own))
    return Results(tuple(results), tuple(sizes), study.notes, study.setup(), origin)


def plots_of(study: Study, records: Records) -> tuple[ResultPlots, ...]:
    """One for each result, in the same order."""
    made = []
    for target, budgets in enumerate(study.budgets):
        shared = study.split(target, 0).grid.shared_plot_data()
        for budget in budgets:
            firsts = {name: records[study.trial(target, 0, name, budget)] for name in study.methods}
            made.append(
                ResultPlots(shared, {n: r.plot_data for n, r in firsts.items() if r.plot_data})
            )
    return tuple(made)
