"""A study's results as text: the ranking, what else was measured, and the verdict."""

from statistics import fmean, stdev

from basisfit.contest.phrases import (
    error_at_size,
    finished,
    r_squared,
    repeats,
    rmse,
    standing,
    unfinished,
)
from basisfit.contest.results import MethodResult, Result, Results, Setup
from basisfit.report.text import columns, formula_lines, paragraph
from basisfit.wording import counted, figure

_MARKS = {"reference": "  ({})", "best": "* {}", "tied": "= {}", "": "  {}"}


def _spread(values: tuple[float, ...] | list[float]) -> str:
    return figure(stdev(values), 2) if len(values) > 1 else "-"


def _label(name: str, result: Result) -> str:
    return _MARKS[standing(name, result)].format(name)


def _wins(method: MethodResult | None, rival: str) -> str:
    wins = method.wins if method else None
    return f"{wins[rival]}/{len(method.test_mse)}" if method and wins and rival in wins else "-"


def _ranking(result: Result) -> list[str]:
    rows = [["  method", "params", "stored", "RMSE", "± sd", "R²", "wins", "fit s"]]
    for name, method in finished(result).items():
        rows.append(
            [
                _label(name, result),
                f"{method.parameters}",
                f"{method.stored}",
                figure(rmse(method), 4),
                _spread([mse**0.5 for mse in method.test_mse]),
                r_squared(method),
                _wins(method, result.verdict.best),
                f"{fmean(method.fit_seconds):.2f}",
            ]
        )
    key = "* best, = tied with it, () outside the budget; wins are against the best."
    return [columns(rows), key]


def _against_truth(result: Result) -> list[str]:
    rows = [["  method", "params", "train MSE", "± sd", "test MSE", "± sd", "MLP wins"]]
    for name, method in finished(result).items():
        errors = [
            cell
            for values in (method.train_mse, method.test_mse)
            for cell in (figure(fmean(values)), _spread(values))
        ]
        wins = _wins(result.methods.get("mlp"), name)
        rows.append([_label(name, result), f"{method.parameters}", *errors, wins])
    key = "* best, = tied with it, () outside the budget. Test error is against the truth."
    return [columns(rows), key]


def _details(result: Result) -> list[str]:
    rows = [["  method", "in 90%", "width", "log lik", "evidence", "max|w|", "norm w", "readable"]]
    approximate = False
    for name, method in finished(result).items():
        if method.coverage is None:
            continue
        rough = method.log_evidence is not None and not method.evidence_is_exact
        approximate |= rough
        rows.append(
            [
                _label(name, result),
                f"{method.coverage:.1%}",
                figure(method.interval_width),
                figure(method.log_likelihood),
                "~" * rough + figure(method.log_evidence),
                figure(fmean(method.max_abs_coefficient)),
                figure(fmean(method.coefficient_norm)),
                "yes" if method.audit and method.audit.readable else "no",
            ]
        )
    key = "in 90%: the test rows that 90% intervals held." + approximate * " ~ approximate."
    return [columns(rows), key]


def _heading(result: Result, setup: Setup) -> str:
    target = setup.targets.index(result.target)
    subject = f"{setup.problem}, {setup.protocol} protocol" if setup.problem else result.target
    inputs = counted(len(setup.inputs), "input")
    return paragraph(
        f"{subject}: {setup.rows[target]:,} rows, {inputs}, budget {result.budget}, "
        f"{repeats(setup, target)}"
    )


def _result_text(result: Result, setup: Setup) -> str:
    ranking = _against_truth(result) if setup.kind == "experiment" else _ranking(result)
    blocks = [_heading(result, setup), "\n".join(ranking), "\n".join(_details(result))]
    remarks = [
        paragraph(f"{name} {method.status}: {method.reason}", rest="  ")
        for name, method in unfinished(result)
    ]
    notes = dict.fromkeys(note for method in result.methods.values() for note in method.notes)
    blocks.append("\n".join([*remarks, *(paragraph(note, rest="  ") for note in notes)]))
    blocks.append(paragraph(result.verdict.text, "Verdict: ", ""))
    if result.formula:
        blocks.append(formula_lines(result.target, result.formula.short, result.formula.symbols))
    return "\n\n".join(block for block in blocks if block)


def _by_size(results: list[Result]) -> str:
    names = [name for name, method in results[-1].methods.items() if method.kind != "reference"]
    tables = []
    for first in range(0, len(results), 4):
        some = results[first : first + 4]
        rows = [[name, *(error_at_size(result.methods[name]) for result in some)] for name in names]
        tables.append(
            columns([["RMSE (parameters)", *(f"budget {r.budget}" for r in some)], *rows])
        )
    return "\n\n".join(tables)


def results_text(results: Results) -> str:
    blocks = [_result_text(result, results.setup) for result in results.results]
    for sizes in results.sizes:
        own = [result for result in results.results if result.target == sizes.target]
        blocks.append(
            "\n\n".join(
                [
                    paragraph(f"{sizes.target}: error against size"),
                    _by_size(own),
                    paragraph(sizes.text),
                ]
            )
        )
    return "\n\n\n".join(blocks)
