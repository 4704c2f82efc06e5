"""The classic protocol as a plain NumPy and PyTorch script: the peer of `basisfit experiment`.

python -m benchmarks.classic_script bumps|friedman [SEEDS]
"""

import sys
from itertools import combinations_with_replacement

import numpy as np
import torch

# Inputs, noise, degree, origin, centres, width, frequencies and their scale.
SETTINGS = {
    "bumps": (2, 0.05, 25, 0.0, 300, 0.08, 175, 5 * np.pi),
    "friedman": (5, 1.0, 6, 0.5, 400, 0.5, 230, 2 * np.pi),
}


def gaussians(x, centres, width):
    return np.exp(-((x[:, None] - centres) ** 2).sum(axis=2) / (2 * width**2))


def truth(problem, x, rng):
    if problem == "bumps":
        heights = rng.uniform(0.5, 1.5, 7) * rng.choice([-1, 1], 7)
        return gaussians(x, rng.uniform(0.1, 0.9, (7, 2)), 0.1) @ heights
    return 10 * np.sin(np.pi * x[:, 0] * x[:, 1]) + 20 * (x[:, 2] - 0.5) ** 2 + x[:, 3:] @ [10, 5]


def ridge(features, y):
    """Rows 0 to 499 train, 500 to 599 validate, and the rest are predicted."""

    def weights(rows, penalty):
        a = features[:rows]
        return np.linalg.solve(a.T @ a + penalty * np.eye(a.shape[1]), a.T @ y[:rows])

    def error(penalty):
        return np.mean((features[500:600] @ weights(500, penalty) - y[500:]) ** 2)

    return features[600:] @ weights(600, min((1e-8, 1e-6, 1e-4, 1e-2, 1.0), key=error))


def network(inputs):
    linear, tanh = torch.nn.Linear, torch.nn.Tanh
    return torch.nn.Sequential(linear(inputs, 16), tanh(), linear(16, 16), tanh(), linear(16, 1))


def mlp(x, y, seed):
    x, target = (
        torch.tensor(a, dtype=torch.float32) for a in (x, (y[:, None] - y.mean()) / y.std())
    )

    def train(rows, decay, epochs):
        torch.manual_seed(seed)
        net, errors = network(x.shape[1]), []
        adam = torch.optim.Adam(net.parameters(), 1e-3, weight_decay=decay, fused=True)
        for _ in range(epochs):
            adam.zero_grad()
            torch.nn.functional.mse_loss(net(x[:rows]), target[:rows]).backward()
            adam.step()
            if rows < 600:
                with torch.no_grad():
                    errors.append(
                        torch.nn.functional.mse_loss(net(x[500:600]), target[500:]).item()
                    )
        return net, errors

    runs = {decay: train(500, decay, 4_000)[1] for decay in (0, 1e-5, 1e-4, 1e-3)}
    decay = min(runs, key=lambda key: min(runs[key]))
    net, _ = train(600, decay, 1 + int(np.argmin(runs[decay])))
    return net(x[600:]).detach().numpy()[:, 0] * y.std() + y.mean()


def errors_of(problem, seed):
    inputs, noise, degree, origin, centres, width, frequencies, scale = SETTINGS[problem]
    rng = np.random.default_rng(seed)
    x = rng.random((2_600, inputs))
    exact = truth(problem, x, rng)
    y = exact[:600] + noise * rng.standard_normal(600)
    padded = np.vstack([np.ones(len(x)), (x - origin).T])
    terms = combinations_with_replacement(range(inputs + 1), degree)
    angles = x @ rng.normal(0, scale, (inputs, frequencies))
    predictions = {
        "polynomial": ridge(np.array([padded[list(term)].prod(axis=0) for term in terms]).T, y),
        "rbf": ridge(gaussians(x, rng.random((centres, inputs)), width), y),
        "fourier": ridge(np.hstack([np.cos(angles), np.sin(angles)]), y),
        "mlp": mlp(x, y, seed),
    }
    return {name: np.mean((values - exact[600:]) ** 2) for name, values in predictions.items()}


if __name__ == "__main__":
    # Matrices this small run fastest on one thread.
    torch.set_num_threads(1)
    runs = [errors_of(sys.argv[1], seed) for seed in range(int((sys.argv[2:] or [10])[0]))]
    print({name: float(np.median([run[name] for run in runs])) for name in runs[0]})
