"""The short cut to a profile's ends agrees with the walk, and leaves it what is not plain."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from basisfit.numerics.nonlinear import profile
from basisfit.numerics.nonlinear.direct_ends import direct_ends
from basisfit.numerics.nonlinear.separable import SeparableProblem, descend

X = np.linspace(0.5, 10, 12)
AIMS = np.array([[-1, 0], [1, 0], [0, -1], [0, 1]], float)


def saturation(y):
    def model(points, *, only_linear):
        top, half = points.T[:, :, None]
        shape = X / (half + X)
        slopes = [shape] if only_linear else [shape, -top * shape / (half + X)]
        return top * shape, np.stack(slopes, axis=1)

    limits = np.full(2, np.inf)
    nothing = lambda points: np.zeros(len(points))  # noqa: E731
    return SeparableProblem(model, y, np.array([True, False]), -limits, limits, nothing, nothing)


def both_ways(half, noise, seed):
    problem = saturation(10 * X / (half + X) + np.random.default_rng(seed).normal(0, noise, len(X)))
    best = descend(problem, np.array([[10.0, half]]), steps=200, tolerance=1e-14)
    rises = np.full(4, best.cost / 2)
    minima, costs = np.tile(best.point, (4, 1)), np.full(4, best.cost)
    with np.errstate(all="ignore"):
        direct = direct_ends(problem, np.zeros(4, int), minima, aims=AIMS, costs=costs, rises=rises)
    jacobian = problem.jacobian(best.point)
    asked = profile.Profiled(
        point=best.point,
        which=np.arange(2),
        rises=rises[:2],
        covariance=np.linalg.inv(jacobian @ jacobian.T),
        scales=np.zeros(2, bool),
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(profile, "direct_ends", lambda *_, rises, **__: rises * np.nan)
        return direct, profile.stacked_profile_limits(problem, [asked])[0].ravel()


@settings(max_examples=10)
@given(half=st.floats(0.5, 5), seed=st.integers(0, 2**16))
def test_plain_ends_are_found_directly(half, seed):
    direct, walked = both_ways(half, 0.2, seed)
    np.testing.assert_allclose(direct, walked, rtol=1e-4)


def test_an_open_end_is_left_to_the_walk():
    direct, walked = both_ways(60, 0.15, seed=0)
    assert np.isinf(walked[1::2]).all()
    assert np.isnan(direct[1::2]).all()
