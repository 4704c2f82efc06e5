"""Speed and peak memory, each as a ratio to a peer in the same run.

python -m benchmarks.speed [adam] [classic] [ridge] [compare] [scale] [export]
"""

import json
import os
import sys
import tempfile
import tracemalloc
from functools import partial
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from basisfit.allocator import spare_the_allocator
from basisfit.methods.catalogue import contenders
from basisfit.model.layers import Radial
from basisfit.solve import adam, ridge
from basisfit.solve.network import Shape
from basisfit.study.problems import friedman
from benchmarks.measuring import best_seconds, run_module
from benchmarks.problems import DEFAULT_FOLDER

SHAPE, ROWS, EPOCHS = Shape(5, (16, 16)), 500, 2_000


def torch_epoch(x, y):
    import torch

    from benchmarks.classic_script import network

    torch.set_num_threads(1)
    net, x, y = network(5), torch.tensor(x), torch.tensor(y[:, None])
    optimiser = torch.optim.Adam(net.parameters(), 1e-3, fused=True)

    def train():
        for _ in range(EPOCHS):
            optimiser.zero_grad()
            torch.nn.functional.mse_loss(net(x), y).backward()
            optimiser.step()

    return best_seconds(train, 3) / EPOCHS


def jax_epoch(x, y, networks=8):
    import jax
    import jax.numpy as jnp

    def loss(layers):
        values = x.T
        for weights, bias in layers[:-1]:
            values = jnp.tanh(weights @ values + bias[:, None])
        return jnp.mean((layers[-1][0] @ values + layers[-1][1] - y) ** 2)

    def step(state, t):
        layers, mean, square = state
        slope = jax.grad(loss)(layers)
        mean = jax.tree.map(lambda m, g: 0.9 * m + 0.1 * g, mean, slope)
        square = jax.tree.map(lambda v, g: 0.999 * v + 0.001 * g * g, square, slope)
        rate = 1e-3 * jnp.sqrt(1 - 0.999**t) / (1 - 0.9**t)
        layers = jax.tree.map(
            lambda w, m, v: w - rate * m / (jnp.sqrt(v) + 1e-8), layers, mean, square
        )
        return (layers, mean, square), None

    @jax.jit
    @jax.vmap
    def train(flat):
        layers = SHAPE.split(flat)
        zeros = jax.tree.map(jnp.zeros_like, layers)
        return jax.lax.scan(step, (layers, zeros, zeros), jnp.arange(1.0, EPOCHS + 1))[0][0]

    starts = np.float32([SHAPE.uniform_start(np.random.default_rng(k)) for k in range(networks)])
    return best_seconds(lambda: jax.block_until_ready(train(starts)), 4) / EPOCHS / networks


def adam_epoch():
    rng = np.random.default_rng(0)
    x, big = rng.random((ROWS, 5), np.float32), rng.random((2_000, 2_000), np.float32)
    y = np.float32((friedman(x) - 14) / 5)
    train = partial(adam.train, SHAPE, SHAPE.uniform_start(rng), adam.Rows(x, y, np.ones(ROWS)))
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    with threadpool_limits(1):
        ours = best_seconds(lambda: train(np.full(10 * EPOCHS, 1e-3))) / (10 * EPOCHS)
        rate = 2 * 2_000**3 / best_seconds(lambda: big @ big)
        peers = {
            "PyTorch with fused Adam": torch_epoch(x, y),
            "jitted, batched JAX": jax_epoch(x, y),
        }
    os.sched_setaffinity(0, cores)
    # Each weight takes a multiplication and an addition forward, for its gradient, and backward.
    flops = 2 * ROWS * (3 * sum(ins * outs for ins, outs in SHAPE.fans) - 5 * 16)
    print(f"Adam epoch: {1e6 * ours:.1f} us, {flops / ours / rate:.0%} of {rate / 1e9:.0f} GFLOP/s")
    for name, seconds in peers.items():
        print(f"  {seconds / ours:.1f} times {name} ({1e6 * seconds:.1f} us)")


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


def timed_with_memory(call, repeats):
    seconds = best_seconds(call, repeats)
    tracemalloc.start()
    answer, peak = call(), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return seconds, f"{1e3 * seconds:,.0f} ms, {peak / 1e6:,.0f} MB", answer


def ridge_path():
    from sklearn.linear_model import RidgeCV

    penalties, rng = np.geomspace(1e-4, 1e5, 37), np.random.default_rng(0)

    def ours(x, y):
        design = ridge.Design(lambda z: z, x.shape[1], x, y, np.ones(len(y)))
        spectrum = ridge.factorise_quickly(design)
        residuals, slack = spectrum.residuals(design, penalties)
        return spectrum.solution(penalties[np.argmin(np.mean((residuals / slack) ** 2, axis=0))])[0]

    def peer(mode, x, y):
        return RidgeCV(penalties, gcv_mode=mode).fit(x, y).coef_

    for rows, modes, repeats in (
        (600, ("auto", "svd", "eigen"), 15),
        (100_000, ("auto", "svd"), 2),
    ):
        points = rng.random((rows, 5))
        x = Radial(rng.random((400, 5)), np.full((1, 5), 2.0))(points)
        y = friedman(points) + rng.normal(size=rows)
        with threadpool_limits(1):
            mine = timed_with_memory(partial(ours, x, y), repeats)
            theirs = min(
                (timed_with_memory(partial(peer, m, x, y), repeats) for m in modes),
                key=lambda r: r[0],
            )
        np.testing.assert_allclose(x @ mine[2], x @ theirs[2], rtol=0, atol=1e-4)
        print(
            f"Ridge path, {rows:,} rows: {mine[1]}; "
            f"{theirs[0] / mine[0]:.1f} times RidgeCV ({theirs[1]})"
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
    "adam": adam_epoch,
    "classic": classic_experiment,
    "ridge": ridge_path,
    "compare": compare_on_concrete,
    "scale": scale,
    "export": lambda: print(run_module("benchmarks.exported_c").output),
}

if __name__ == "__main__":
    # As in the command line. The peers that run in this process gain from it too.
    spare_the_allocator()
    for part in sys.argv[1:] or PARTS:
        PARTS[part]()
