"""Speed and peak memory, each as a ratio to a peer in the same run.

python -m benchmarks.speed [adam] [classic] [ridge] [compare] [scale] [export]
"""

import json
import sys
import tempfile
import tracemalloc
from functools import partial
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from basisfit.contest.experiments.problems import friedman
from basisfit.methods.catalogue import contenders
from basisfit.model.layers import Radial
from basisfit.numerics.linear import ridge
from benchmarks.measuring import best_in_turns, run_module
from benchmarks.problems import DEFAULT_FOLDER


def classic_experiment():
    for problem in ("bumps", "friedman"):
        runs = [
            run_module("basisfit", "experiment", problem, "--protocol", "classic") for _ in range(4)
        ]
        ours, peer = (
            min(runs, key=lambda run: run.seconds),
            run_module("benchmarks.classic_script", problem),
        )
        print(
            f"Classic {problem}: {ours}; "
            f"{peer.seconds / ours.seconds:.1f} times the script ({peer})"
        )


def traced(call):
    """What a call returns, and the most megabytes that it holds."""
    tracemalloc.start()
    answer, peak = call(), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return answer, peak / 1e6


def ridge_path():
    from sklearn.linear_model import RidgeCV

    penalties, rng = np.geomspace(1e-4, 1e5, 37), np.random.default_rng(0)

    def ours(x, y):
        design = ridge.Design(lambda z: z, x.shape[1], x, y, np.ones(len(y)))
        spectrum = ridge.factorise_quickly(design)
        residuals, one_minus_leverage = spectrum.residuals(design, penalties)
        return spectrum.solution(
            penalties[np.argmin(np.mean((residuals / one_minus_leverage) ** 2, axis=0))]
        )[0]

    def peer(mode, x, y):
        return RidgeCV(penalties, gcv_mode=mode).fit(x, y).coef_

    for rows, modes, repeats in (
        (600, ("auto", "svd", "eigen"), 30),
        (100_000, ("auto", "svd"), 3),
    ):
        points = rng.random((rows, 5))
        x = Radial(rng.random((400, 5)), np.full((1, 5), 2.0))(points)
        y = friedman(points) + rng.normal(size=rows)
        calls = [partial(ours, x, y), *(partial(peer, mode, x, y) for mode in modes)]
        with threadpool_limits(1):
            seconds = best_in_turns(calls, repeats)
            fastest = 1 + int(np.argmin(seconds[1:]))
            (mine, my_peak), (theirs, their_peak) = traced(calls[0]), traced(calls[fastest])
        np.testing.assert_allclose(x @ mine, x @ theirs, rtol=0, atol=1e-4)
        print(
            f"Ridge path, {rows:,} rows: {1e3 * seconds[0]:,.1f} ms, {my_peak:,.0f} MB; "
            f"{seconds[fastest] / seconds[0]:.1f} times RidgeCV "
            f"({1e3 * seconds[fastest]:,.1f} ms, {their_peak:,.0f} MB)"
        )


def compare_on_concrete():
    table = DEFAULT_FOLDER / "concrete.csv"
    if not table.exists():
        print(f"compare: skipped, as there is no {table}")
        return
    command = "basisfit", "compare", table, "--target", "compressive_strength_mpa", "--json"
    peer = run_module("benchmarks.grid_search", table)
    theirs = json.loads(peer.output)
    ours = run_module(*command, "--methods", ",".join(theirs))
    print(
        f"compare, five dense methods: {ours}; "
        f"{peer.seconds / ours.seconds:.1f} times the grid search ({peer})"
    )
    for name, method in json.loads(ours.output)["results"][0]["methods"].items():
        print(
            f"  {name}: RMSE {np.sqrt(np.mean(method['test_mse'])):.2f} against {theirs[name]:.2f}"
        )
    print(f"compare, every method: {run_module(*command)}")


def scale():
    import polars as pl

    rng = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as name:
        tables = [Path(name) / f"{rows}.csv" for rows in (100_000, 1_000_000)]
        for table in tables:
            x = rng.random((int(table.stem), 10))
            y = friedman(x[:, :5]) + rng.standard_normal(len(x))
            pl.DataFrame(x).with_columns(y=y).write_csv(table, float_precision=6)
        model = Path(name) / "model"
        for method in [*(method.name for method in contenders()), "auto"]:
            options = "--target", "y", "--method", method, "--budget", 400, "-o", model
            small, large = (run_module("basisfit", "fit", table, *options) for table in tables)
            print(
                f"fit {method}, 1,000,000 rows: {large}; "
                f"{large.seconds / small.seconds:.1f} times 100,000 rows",
                flush=True,
            )
        for table in tables:
            run = run_module("basisfit", "predict", model, table, "-o", Path(name) / "out.csv")
            print(f"predict, {int(table.stem):,} rows: {run}")


PARTS = {
    "adam": lambda: print(run_module("benchmarks.adam_epoch").output, end=""),
    "classic": classic_experiment,
    "ridge": ridge_path,
    "compare": compare_on_concrete,
    "scale": scale,
    "export": lambda: print(run_module("benchmarks.exported_c").output),
}

if __name__ == "__main__":
    # As in the command line. The peers that run in this process gain from it too.
    for part in sys.argv[1:] or PARTS:
        PARTS[part]()
