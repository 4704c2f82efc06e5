import json

import numpy as np
import pytest
from support import run

from basisfit.contest.experiments import classic
from basisfit.contest.experiments.plan import plan_experiment
from basisfit.contest.experiments.problems import PROBLEMS, draw_split
from basisfit.contest.plot_data import kernel_view
from basisfit.methods import catalogue, running
from basisfit.methods.settings import settings_for
from basisfit.methods.shared.method import Task
from basisfit.methods.shared.pilot import Pilots

# Parameters and mean test MSE, as published for the classic protocol.
PUBLISHED = {
    "bumps": {
        "polynomial": (351, 0.01688),
        "rbf": (300, 0.0011),
        "fourier": (350, 0.00117),
        "mlp": (337, 0.00384),
    },
    "friedman": {
        "polynomial": (462, 0.1876),
        "rbf": (400, 0.5067),
        "fourier": (460, 39.2),
        "mlp": (385, 0.1689),
    },
}
ORDER = {
    "bumps": ["rbf", "fourier", "mlp", "polynomial"],
    "friedman": ["mlp", "polynomial", "rbf", "fourier"],
}


def experiment(*arguments):
    return json.loads(run("experiment", *arguments, "--json").stdout)["results"][0]


@pytest.mark.slow
@pytest.mark.parametrize("problem", PUBLISHED)
def test_classic_protocol_gives_the_published_outcome(problem):
    methods = experiment(problem, "--protocol", "classic", "--seeds", 30)["methods"]
    medians = {name: np.median(method["test_mse"]) for name, method in methods.items()}
    assert sorted(medians, key=medians.get) == ORDER[problem]
    for name, (parameters, error) in PUBLISHED[problem].items():
        assert methods[name]["parameters"] == parameters
        assert 1 / 2.5 < medians[name] / error < 2.5
    assert methods[ORDER[problem][0]]["wins"][ORDER[problem][2]] >= 24


@pytest.mark.parametrize("flag", [("--budget", 50), ("--effort", "full"), ("--methods", "spline")])
def test_classic_protocol_refuses_what_it_holds_fixed(flag):
    done = run("experiment", "bumps", "--protocol", "classic", *flag, status=2)
    assert "--protocol tuned" in done.stderr


def test_classic_rbf_is_plain_ridge_without_an_intercept():
    split = draw_split(PROBLEMS["bumps"], 0)
    outcome = classic.run_classic("rbf", split.train, PROBLEMS["bumps"].classic, 0)
    centers = outcome.function.branches[0].layers[0].centers
    features = np.exp(-((split.train.x[:, None] - centers) ** 2).sum(axis=2) / (2 * 0.08**2))
    weights = np.linalg.solve(
        features.T @ features + outcome.penalty * np.eye(300), split.train.y @ features
    )
    np.testing.assert_allclose(outcome.predict(split.train.x), features @ weights, atol=1e-7)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("problem", "limits"),
    [
        (
            "bumps",
            {
                "rbf": 0.0005,
                "fourier": 0.0008,
                "mlp": 0.0008,
                "polynomial": 0.0015,
                "gaussians": 0.0002,
            },
        ),
        (
            "friedman",
            {
                "rbf": 0.12,
                "fourier": 0.12,
                "mlp": 0.11,
                "polynomial": 0.2,
                "sparse-polynomial": 0.06,
            },
        ),
    ],
)
def test_tuned_protocol_reaches_its_errors(problem, limits):
    result = experiment(problem, "--methods", ",".join(limits))
    for name, limit in limits.items():
        assert np.mean(result["methods"][name]["test_mse"]) < limit, name
        assert 0.87 < result["methods"][name]["coverage"] < 0.93, name
    assert result["verdict"]["take"] == list(limits)[-1]
    assert result["verdict"]["formula"]
    assert 0.03 < result["methods"]["mlp"]["kernel"]["movement"] < 0.5


@pytest.mark.slow
def test_training_aligns_the_kernel_of_a_network_of_two_layers():
    """Pinned: one layer hardly aligns, and the shapes are so close that rounding picks one."""
    split, mlp = plan_experiment("friedman").split(0, 0), catalogue.find("mlp")
    task = Task(split.prepared, 420, split.seed, False, Pilots(split.prepared, split.seed, False))
    fit = running.run(mlp, task, settings_for(mlp, {"hidden": (17, 16)}))
    kernel = kernel_view(split, fit)
    # Training turns the kernel towards the target, but leaves most of it as it was.
    assert kernel.alignment > 1.2 * kernel.alignment_before
    assert 0.03 < kernel.movement < 0.5
