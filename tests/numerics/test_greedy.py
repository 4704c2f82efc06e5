import numpy as np
import pytest

from basisfit.numerics.linear.greedy import Pursuit


def test_gains_equal_refits_while_the_residuals_fall_by_ten_orders():
    rng = np.random.default_rng(0)
    columns, weights = rng.normal(size=(20, 80)), rng.uniform(0.5, 2, 80)
    y, root = 0.1 ** np.arange(12) @ columns[:12], np.sqrt(weights)
    pursuit = Pursuit(y, weights, pool=20, most=11)
    pursuit.offer(np.arange(20), columns)
    for taken in range(11):
        span = np.linalg.qr((np.vstack([np.ones(80), columns[:taken]]) * root).T, "complete")[0]
        outside = span[:, taken + 1 :]
        others, rest = columns[taken:] * root @ outside, y * root @ outside
        wanted = (others @ rest) ** 2 / (others**2).sum(axis=1)
        assert pursuit.gains()[taken:] == pytest.approx(wanted, abs=1e-4 * wanted.max())
        assert np.argmax(pursuit.gains()) == taken
        pursuit.take(taken)
