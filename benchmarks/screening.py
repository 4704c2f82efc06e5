"""How many active effects the default fit finds in a screening design, and how many inert ones.

python -m benchmarks.screening [--tables 100] [--effect 3] [--seed 0] [--all-folds]

An effect is the change from a term's low value to its high one, in deviations of the noise, and so
twice its coefficient. Each table has three: main effects alone, or two of them and their
interaction. In a third sort of table nothing is active. A term counts as found if it or an alias is
in the model. A factor counts as named if it is inert and any term of the model has it.

Intervals for new runs are tested at random combinations of the levels. Those for coefficients are
tested on the terms of the model, whether they are active or not.
"""

import argparse
from collections import defaultdict
from contextlib import nullcontext
from unittest.mock import patch

import numpy as np

import basisfit
from basisfit.data.splits import shared_folds

# Each is a kind of design, its factors and its runs.
DESIGNS = (
    ("fractional", 7, 8),
    ("fractional", 8, 16),
    ("fractional", 11, 16),
    ("plackett-burman", 7, 12),
    ("plackett-burman", 11, 12),
    ("plackett-burman", 11, 20),
    ("definitive", 7, 17),
    ("definitive", 10, 25),
)
TRUTHS = ("main effects", "interaction", "nothing")
NEW_RUNS = 200
HEADINGS = (
    "found",
    "inert named",
    "false terms",
    "90% of runs",
    "95% of terms",
    "false drift",
    "false outlier",
    "claimed/real",
)


def coded_design(kind, factors, runs):
    names = [chr(ord("A") + j) for j in range(factors)]
    sheet = basisfit.design(dict.fromkeys(names, (-1, 1)), kind, runs).table()
    return {name: sheet[name].to_numpy().astype(float) for name in names}


def planted(truth, names, effect, rng):
    """Return the coefficient of each active term, which is a tuple of factors."""
    first, second, third = rng.permutation(names)[:3].tolist()
    terms = {
        "main effects": [(first,), (second,), (third,)],
        "interaction": [(first,), (second,), tuple(sorted([first, second]))],
        "nothing": [],
    }
    return {term: rng.choice([-1, 1]) * effect / 2 for term in terms[truth]}


def column(term, table):
    return np.prod([table[name] for name in term], axis=0)


def measured(coefficients, table, rng):
    noise = rng.normal(size=len(table["A"]))
    return noise + sum(size * column(term, table) for term, size in coefficients.items())


def alias_sign(first, second, table):
    """Return 1 or -1 if two terms are the same column but for that sign, and else 0."""
    correlation = np.corrcoef(column(first, table), column(second, table))[0, 1]
    return round(correlation) if abs(correlation) > 0.999 else 0


def score(table, coefficients, rng, tally):
    """Fit one table, and add what came of it to the lists under each of the `HEADINGS`."""
    y = measured(coefficients, table, rng)
    result = basisfit.fit(table | {"run": np.arange(len(y)) + 1, "y": y}, "y", n_jobs=1)
    assert result.method == "screening"
    codes = {note.code for note in result.notes}
    tally["false drift"].append("run-drift" in codes)
    tally["false outlier"].append(
        bool(codes & {"outlying-run", "gross-outlier", "outlier-left-out"})
    )
    fitted = {
        tuple(name for name, power in term.powers.items() for _ in range(power)): term
        for term in result.terms[1:]
    }
    for term in coefficients:
        tally["found"].append(any(alias_sign(term, other, table) for other in fitted))
    false_terms = 0
    named = set()
    for term, estimate in fitted.items():
        true = sum(size * alias_sign(term, other, table) for other, size in coefficients.items())
        tally["95% of terms"].append(estimate.lower <= true <= estimate.upper)
        if not true:
            false_terms += 1
            named |= set(term)
    tally["false terms"].append(false_terms)
    active = {name for term in coefficients for name in term}
    tally["inert named"] += [name in named for name in table if name not in active]

    new = {name: rng.choice(values, NEW_RUNS) for name, values in table.items()}
    y = measured(coefficients, new, rng)
    lower, upper = result.predict_interval(new, level=0.9)
    tally["90% of runs"].append(np.mean((lower <= y) & (y <= upper)))
    error = np.sqrt(np.mean((y - result.predict(new)) ** 2))
    tally["claimed/real"].append(result.held_out_rmse / error)


def line(label, tally, with_claims):
    cells = []
    for heading in HEADINGS if with_claims else HEADINGS[:-1]:
        values = tally[heading]
        if not values:
            cells.append("-")
        elif heading == "false terms":
            cells.append(f"{np.mean(values):.2f}")
        elif heading == "claimed/real":
            cells.append(f"{np.median(values):.2f}")
        else:
            cells.append(f"{np.mean(values):.1%}")
    return f"{label:32}" + "".join(f"{cell:>14}" for cell in cells)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--tables", type=int, default=100, help="for each design and truth")
    parser.add_argument("--effect", type=float, default=3.0)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--all-folds", action="store_true", help="also test the held-out RMSE")
    options = parser.parse_args()
    rng = np.random.default_rng(options.seed)
    # The folds take most of a fit's time, and decide only its held-out RMSE.
    one_fold = patch(
        "basisfit.selection.cross_validation.shared_folds",
        lambda data, seed: shared_folds(data, seed)[:1],
    )
    headings = HEADINGS if options.all_folds else HEADINGS[:-1]
    with nullcontext() if options.all_folds else one_fold:
        for truth in TRUTHS:
            print(f"{truth:32}" + "".join(f"{heading:>14}" for heading in headings))
            pooled = defaultdict(list)
            for kind, factors, runs in DESIGNS:
                table = coded_design(kind, factors, runs)
                tally = defaultdict(list)
                for _ in range(options.tables):
                    score(table, planted(truth, list(table), options.effect, rng), rng, tally)
                print(line(f"  {kind}, {factors} in {runs} runs", tally, options.all_folds))
                for heading, values in tally.items():
                    pooled[heading] += values
            print(line("  all", pooled, options.all_folds), flush=True)


if __name__ == "__main__":
    main()
