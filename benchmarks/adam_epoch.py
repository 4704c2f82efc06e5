"""One full-batch Adam epoch on one core: the compiled kernel, PyTorch and JAX."""

import os
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

from basisfit.contest.experiments.problems import friedman
from basisfit.numerics.networks import adam
from basisfit.numerics.networks.network import Shape
from basisfit.numerics.rows import Rows
from benchmarks.measuring import best_in_turns

SHAPE, ROWS = Shape(5, (16, 16)), 500
# Each call lasts about as long as the others, so that none is likelier to find a quiet moment.
EPOCHS, TORCH_EPOCHS, JAX_EPOCHS, JAX_NETWORKS = 8_000, 250, 400, 8


def torch_training(x, y):
    import torch

    from benchmarks.classic_script import network

    torch.set_num_threads(1)
    net, x, y = network(5), torch.tensor(x), torch.tensor(y[:, None])
    optimiser = torch.optim.Adam(net.parameters(), 1e-3, fused=True)

    def train():
        for _ in range(TORCH_EPOCHS):
            optimiser.zero_grad()
            torch.nn.functional.mse_loss(net(x), y).backward()
            optimiser.step()

    return train


def jax_training(x, y, transposed):
    """Arrays are (rows, units) as is usual, or `transposed` as in our kernel, which is faster."""
    import jax
    import jax.numpy as jnp

    def affine(values, weights, bias):
        return weights @ values + bias[:, None] if transposed else values @ weights.T + bias

    def loss(layers):
        values = x.T if transposed else x
        for layer in layers[:-1]:
            values = jnp.tanh(affine(values, *layer))
        return jnp.mean((affine(values, *layers[-1]).ravel() - y) ** 2)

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
        return jax.lax.scan(step, (layers, zeros, zeros), jnp.arange(1.0, JAX_EPOCHS + 1))[0][0]

    seeds = range(JAX_NETWORKS)
    starts = np.float32([SHAPE.uniform_start(np.random.default_rng(seed)) for seed in seeds])
    return lambda: jax.block_until_ready(train(starts))


def main():
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    rng = np.random.default_rng(0)
    x, big = rng.random((ROWS, 5), np.float32), rng.random((2_000, 2_000), np.float32)
    y = np.float32((friedman(x) - 14) / 5)
    rows, rates = Rows(x, y, np.ones(ROWS)), np.full(EPOCHS, 1e-3)
    peers = {
        "PyTorch with fused Adam": (torch_training(x, y), TORCH_EPOCHS),
        "jitted, batched JAX": (jax_training(x, y, False), JAX_EPOCHS * JAX_NETWORKS),
        "the same, transposed": (jax_training(x, y, True), JAX_EPOCHS * JAX_NETWORKS),
    }
    train = partial(adam.train, SHAPE, SHAPE.uniform_start(rng), rows, rates)
    with threadpool_limits(1):
        calls = [train, lambda: big @ big, *(call for call, _ in peers.values())]
        ours, product, *theirs = best_in_turns(calls, 30)
    ours, rate = ours / EPOCHS, 2 * len(big) ** 3 / product
    # Each weight takes a multiplication and an addition forward, for its gradient, and backward.
    flops = 2 * ROWS * (3 * sum(ins * outs for ins, outs in SHAPE.fans) - 5 * 16)
    print(f"Adam epoch: {1e6 * ours:.1f} us, {flops / ours / rate:.0%} of {rate / 1e9:.0f} GFLOP/s")
    for (name, (_, epochs)), seconds in zip(peers.items(), theirs, strict=True):
        print(f"  {seconds / epochs / ours:.1f} times {name} ({1e6 * seconds / epochs:.1f} us)")


if __name__ == "__main__":
    main()
