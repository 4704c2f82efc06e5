"""How often the default fit of a published table is the law that its field accepts.

python -m benchmarks.real_laws FOLDER [NAME ...] [--hide-names] [--folds 3] [--only-folds]
                               [--save FILE] [--against FILE]

The folder has an index.json and a CSV file for each table. A table's verdict is "match" if the
model is the accepted law, "listed" if one of its first three alternatives is, and else "miss".
`benchmarks.law_match` has the test.

With --folds, the whole fit is repeated without each fold, which gives the error on left-out rows
and the share of them in their 90% intervals. To compare two checkouts, --save the results of one,
and run the other --against that file.
"""

import argparse
import json
import time
from pathlib import Path

import numpy as np

import basisfit
from benchmarks.law_match import evaluate, read_tables, with_indicators

LISTED = 3  # How many alternatives a reader looks at.
LEVEL = 0.9


def shown(columns, hide_names):
    """Return the input columns under the names that the fit sees."""
    if not hide_names:
        return columns
    return {f"x{place}": column for place, column in enumerate(columns.values(), 1)}


def rows_of(columns, rows):
    return {name: column[rows] for name, column in columns.items()}


def default_fit(table, hide_names, rows=slice(None)):
    target = "y" if hide_names else table.entry["target"]
    columns = shown(table.inputs, hide_names) | {target: table.y}
    return basisfit.fit(rows_of(columns, rows), target, n_jobs=1)


def verdict_of(table, result, hide_names):
    if table.entry["formula"] is None:
        return "lawless"
    grid = shown(table.grid, hide_names)
    if table.matches(result.predict(grid)):
        return "match"
    values = with_indicators(grid)
    for alternative in result.alternatives[:LISTED]:
        if table.matches(evaluate(alternative.formula, values)):
            return "listed"
    return "miss"


def naming(table, hide_names):
    """Fit all rows of a table, and return what the fit says, with its verdict."""
    began = time.process_time()
    result = default_fit(table, hide_names)
    seconds = time.process_time() - began
    document = result.to_dict()
    return {
        "verdict": verdict_of(table, result, hide_names),
        "seconds": seconds,
        "method": result.method,
        "parameters": result.parameters,
        "law": result.law,
        "noise": (document.get("noise") or {}).get("kind"),
        "formula": result.formula,
        "alternatives": [f"{each.form} ({each.law})" for each in result.alternatives[:LISTED]],
        "notes": [note.code for note in result.notes],
    }


def left_out(table, folds, hide_names):
    """Return the error on left-out rows, and how many of them lie in their intervals.

    The rows are dealt to the folds in the order of the first input, so each fold spans the range.
    """
    inputs = shown(table.inputs, hide_names)
    order = np.argsort(next(iter(inputs.values())), kind="stable")
    fold_of_row = np.argsort(order) % folds
    predicted, lower, upper = np.empty((3, len(table.y)))
    for fold in range(folds):
        out = fold_of_row == fold
        result = default_fit(table, hide_names, ~out)
        predicted[out] = result.predict(rows_of(inputs, out))
        lower[out], upper[out] = result.predict_interval(rows_of(inputs, out), LEVEL)
    return {
        "folds": folds,
        "rmse": float(np.sqrt(np.mean((predicted - table.y) ** 2))),
        "covered": int(np.sum((lower <= table.y) & (table.y <= upper))),
        "rows": len(table.y),
    }


def print_table(table, found, other):
    entry = table.entry
    print(f"{entry['name']} ({len(table.y)} rows; {entry['family']}: {entry['formula']})")
    if "verdict" in found:
        print(
            f"  {found['verdict'].upper()}: {found['method']}, {found['parameters']} parameters, "
            f"law {found['law']}, noise {found['noise']}, {found['seconds']:.2f} s"
        )
        print(f"    {found['formula']!s:.200}")
        for alternative in found["alternatives"]:
            print(f"    or {alternative}")
        if found["notes"]:
            print(f"    notes: {', '.join(found['notes'])}")
    if "rmse" in found:
        ratio = f" ({found['rmse'] / other['rmse']:.2f} of the other's)" if other else ""
        print(f"  left-out RMSE {found['rmse']:.4g}{ratio}, {found['covered']} rows in intervals")


def print_naming(results):
    verdicts = [found["verdict"] for found in results.values()]
    with_law = len(verdicts) - verdicts.count("lawless")
    matches = verdicts.count("match")
    print(f"matches {matches} of {with_law}, listed {matches + verdicts.count('listed')}")
    for verdict in ("listed", "miss"):
        names = [name for name, found in results.items() if found["verdict"] == verdict]
        print(f"{verdict}: {' '.join(names)}")
    seconds = [found["seconds"] for found in results.values()]
    print(f"CPU seconds: median {np.median(seconds):.2f}, mean {np.mean(seconds):.2f}")


def print_left_out(results, others):
    covered = np.array([found["covered"] for found in results.values()])
    rows = np.array([found["rows"] for found in results.values()])
    print(
        f"{LEVEL:.0%} intervals hold {covered.sum() / rows.sum():.1%} of left-out rows, "
        f"and {np.mean(covered / rows):.1%} in the mean over tables"
    )
    ratios = [results[name]["rmse"] / others[name]["rmse"] for name in results if name in others]
    if ratios:
        print(
            f"left-out RMSE over the other's, on {len(ratios)} tables: "
            f"geometric mean {np.exp(np.mean(np.log(ratios))):.3f}, median {np.median(ratios):.3f}"
        )


def argument_parser():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", help="the tables to fit; by default all")
    parser.add_argument("--hide-names", action="store_true", help="call the columns x1, x2 and y")
    parser.add_argument("--folds", type=int, help="measure left-out error with this many folds")
    parser.add_argument("--only-folds", action="store_true", help="skip the fit of all rows")
    parser.add_argument("--save", type=Path, help="write the results to this JSON file")
    parser.add_argument("--against", type=Path, help="results saved with the same --folds")
    return parser


def main():
    parser = argument_parser()
    options = parser.parse_args()
    tables = {table.entry["name"]: table for table in read_tables(options.folder)}
    if unknown := set(options.names) - set(tables):
        parser.error(f"the index has no table called {', '.join(sorted(unknown))}")
    if (options.only_folds or options.against) and not options.folds:
        parser.error("--only-folds and --against need --folds")
    others = json.loads(options.against.read_text(encoding="utf-8")) if options.against else {}
    if any(other.get("folds") != options.folds for other in others.values()):
        parser.error(f"{options.against} was not saved with --folds {options.folds}")

    # The first fit loads the compiled kernels, which is no part of a table's time.
    basisfit.fit(np.arange(1.0, 9), np.sqrt(np.arange(1.0, 9)), n_jobs=1)
    results = {}
    for name in options.names or tables:
        found = {} if options.only_folds else naming(tables[name], options.hide_names)
        if options.folds:
            found |= left_out(tables[name], options.folds, options.hide_names)
        results[name] = found
        print_table(tables[name], found, others.get(name))
        if options.save:
            options.save.write_text(json.dumps(results, indent=1), encoding="utf-8")
    print()
    if not options.only_folds:
        print_naming(results)
    if options.folds:
        print_left_out(results, others)


if __name__ == "__main__":
    main()
