"""A study's results as text: the ranking, what else was measured, and the verdict."""

from collections import defaultdict
from dataclasses import replace
from statistics import fmean

from basisfit.contest.phrases import finished, repeats, unfinished
from basisfit.contest.results import Result, Results, Setup, SizeVerdict
from basisfit.report.result_tables import (
    TERMINAL,
    has_approximate_evidence,
    interval_table,
    method_row,
    ranking_table,
    size_table,
    spread,
    wins,
)
from basisfit.report.tables import Table
from basisfit.report.text import columns, formula_lines, paragraph
from basisfit.wording import counted, figure

# How a method's name is marked, by its standing.
_MARKS = {"reference": "  ({})", "best": "* {}", "tied": "= {}", "": "  {}"}
_KEY_TO_MARKS = "* best, = tied with it, () outside the budget"
# More budgets than these would not fit side by side in a terminal.
_BUDGETS_PER_TABLE = 4


def _method_table_text(table: Table) -> str:
    """Lay out a table of methods, with a mark for each one's standing and the key below."""
    first, *others = table.headings
    rows = [[_MARKS[row.tag].format(row.name), *row.cells] for row in table.rows]
    return columns([[f"  {first}", *others], *rows]) + "\n" + table.key


def _contest_ranking(result: Result, setup: Setup) -> Table:
    table = ranking_table(result, setup, TERMINAL)
    return replace(table, key=f"{_KEY_TO_MARKS}; wins are against the best.")


def _experiment_ranking(result: Result) -> Table:
    """Return an experiment's ranking, which gives mean squared errors and the network's wins."""
    rows = []
    for name, method in finished(result).items():
        cells = [
            f"{method.parameters}",
            figure(fmean(method.train_mse)),
            spread(method.train_mse),
            figure(fmean(method.test_mse)),
            spread(method.test_mse),
            wins(result.methods.get("mlp"), name),
        ]
        rows.append(method_row(name, result, cells))
    headings = ["method", "params", "train MSE", "± sd", "test MSE", "± sd", "MLP wins"]
    return Table(headings, rows, f"{_KEY_TO_MARKS}. Test error is against the truth.")


def _details(result: Result) -> Table:
    """Return the table of intervals, extended by the size of each method's coefficients."""
    rows = []
    for row in interval_table(result, TERMINAL).rows:
        method = result.methods[row.name]
        cells = [
            *row.cells,
            figure(fmean(method.max_abs_coefficient)),
            figure(fmean(method.coefficient_norm)),
            "yes" if method.audit and method.audit.readable else "no",
        ]
        rows.append(replace(row, cells=cells))
    key = "in 90%: the test rows that 90% intervals held."
    if any(map(has_approximate_evidence, result.methods.values())):
        key += f" {TERMINAL.approximately} approximate."
    headings = ["method", "in 90%", "width", "log lik", "evidence", "max|w|", "norm w", "readable"]
    return Table(headings, rows, key)


def _heading(result: Result, setup: Setup) -> str:
    target = setup.targets.index(result.target)
    subject = f"{setup.problem}, {setup.protocol} protocol" if setup.problem else result.target
    inputs = counted(len(setup.inputs), "input")
    return paragraph(
        f"{subject}: {setup.rows[target]:,} rows, {inputs}, budget {result.budget}, "
        f"{repeats(setup, target)}"
    )


def _remarks(result: Result) -> str:
    """Say why any method did not finish, and then give each of the methods' notes once."""
    alike = defaultdict(list)
    for name, method in unfinished(result):
        alike[f"{method.status}: {method.reason}"].append(name)
    reasons = [f"{', '.join(names)} {reason}" for reason, names in alike.items()]
    notes = dict.fromkeys(note for method in result.methods.values() for note in method.notes)
    return "\n".join(paragraph(text, rest="  ") for text in [*reasons, *notes])


def _result_text(result: Result, setup: Setup) -> str:
    if setup.kind == "experiment":
        ranking = _experiment_ranking(result)
    else:
        ranking = _contest_ranking(result, setup)
    details = _details(result)
    blocks = [
        _heading(result, setup),
        _method_table_text(ranking),
        _method_table_text(details) if details.rows else "",
        _remarks(result),
        paragraph(result.verdict.text, first="Verdict: ", rest=""),
    ]
    if result.formula:
        blocks.append(formula_lines(result.target, result.formula.short, result.formula.symbols))
    return "\n\n".join(block for block in blocks if block)


def _sizes_text(sizes: SizeVerdict, results: Results) -> str:
    """Return one target's errors at every budget, and the verdict on them."""
    table = size_table([result for result in results.results if result.target == sizes.target])
    budgets = table.headings[1:]
    blocks = [paragraph(f"{sizes.target}: error against size")]
    for start in range(0, len(budgets), _BUDGETS_PER_TABLE):
        shown = slice(start, start + _BUDGETS_PER_TABLE)
        rows = [[row.name, *row.cells[shown]] for row in table.rows]
        blocks.append(columns([["RMSE (parameters)", *budgets[shown]], *rows]))
    return "\n\n".join([*blocks, paragraph(sizes.text)])


def results_text(results: Results) -> str:
    """Return what a contest or an experiment prints."""
    blocks = [_result_text(result, results.setup) for result in results.results]
    blocks += [_sizes_text(sizes, results) for sizes in results.sizes]
    return "\n\n\n".join(blocks)
