"""Run all the benchmarks of accuracy and coverage at a small size, in a few minutes on one core.

python -m benchmarks.quick [NAME ...] [--size 1] [--save FILE] [--against FILE] [--data FOLDER]

A name is that of a suite, or of one group in it, as in `coverage/grid`. The trials are too few to
publish a figure. But they are seeded, so they show what a change moves: --save a run before it, and
run --against that file after it. Then look closer at what moved, with a larger --size.
"""

import argparse
import json
import time
import warnings
from itertools import groupby
from pathlib import Path

from threadpoolctl import threadpool_limits

from benchmarks import problems
from benchmarks.quick.figures import FAILED, SECONDS, common_trials, moves, summary
from benchmarks.quick.suites import SUITES, Scope


def figures_of(trial):
    """Run a trial. One that fails is reported, and does not end the run."""
    began = time.process_time()
    try:
        with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
            figures = trial.run(*trial.arguments) | {FAILED: 0}
    except Exception as error:
        print(f"{trial.group}, trial {trial.name}, failed: {error!r}")
        figures = {FAILED: 1}
    figures[SECONDS] = time.process_time() - began
    return {name: float(value) for name, value in figures.items()}


def run(names, scope):
    """Yield each group that one of the `names` stands for, with the figures of its trials."""
    for name in names:
        suite, _, wanted = name.partition("/")
        try:
            trials = [each for each in SUITES[suite](scope) if wanted in ("", each.group)]
        except (ModuleNotFoundError, FileNotFoundError) as error:
            print(f"{name:34} skipped: {error}")
            continue
        if not trials:
            print(f"{name:34} skipped: {suite} has no such group")
        for group, own in groupby(trials, key=lambda trial: trial.group):
            yield f"{suite}/{group}", {str(trial.name): figures_of(trial) for trial in own}


def print_comparison(before, after):
    seconds = [(old[SECONDS], new[SECONDS]) for _, old, new in common_trials(before, after)]
    if not seconds:
        print("\nThe saved run has none of these trials.")
        return
    moved = moves(before, after)
    print(f"\n{len(moved)} figures moved in {len(seconds)} common trials.", *moved, sep="\n")
    old, new = map(sum, zip(*seconds, strict=True))
    print(f"They took {old:.0f} CPU seconds before, and {new:.0f} now.")


def main(arguments=None):
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(SUITES))
    parser.add_argument("--size", type=int, default=1, help="run this many times the trials")
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--save", type=Path, help="write the figures to this JSON file")
    parser.add_argument("--against", type=Path, help="show what moved since this saved run")
    parser.add_argument("--data", type=Path, default=problems.DEFAULT_FOLDER.parent)
    options = parser.parse_args(arguments)
    if unknown := {name.partition("/")[0] for name in options.names} - set(SUITES):
        parser.error(f"there is no suite {min(unknown)}; choose from {', '.join(SUITES)}")
    if options.against and not options.against.is_file():
        parser.error(f"there is no file {options.against}; write it first with --save")
    before = json.loads(options.against.read_text(encoding="utf-8")) if options.against else None

    results = {}
    scope = Scope(options.size, options.first_seed, options.data)
    for group, trials in run(options.names or SUITES, scope):
        print(f"{group:34} {summary(trials)}", flush=True)
        results[group] = trials
        if options.save:
            options.save.write_text(json.dumps(results, indent=1), encoding="utf-8")
    if before is not None:
        print_comparison(before, results)


if __name__ == "__main__":
    main()
