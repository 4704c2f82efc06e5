"""Stepwise selection from a Gram matrix, against least squares on the columns themselves."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from basisfit.numerics.linear.stepwise import stepwise


def gram_of(columns, y):
    both = np.column_stack([columns, y])
    return both.T @ both


def squares(columns, y):
    return np.sum((y - columns @ np.linalg.lstsq(columns, y)[0]) ** 2)


@given(st.integers(0, 1000), st.integers(0, 3), st.integers(4, 12))
def test_the_choice_is_that_of_refitting_at_every_step(seed, forced, most):
    rng = np.random.default_rng(seed)
    columns = rng.normal(size=(60, 25)) + rng.normal(size=(60, 1))
    y = columns @ rng.normal(size=25) + rng.normal(size=60)
    chosen = list(range(forced))
    while len(chosen) < int(1.6 * most):
        others = set(range(25)) - set(chosen)
        chosen.append(min(others, key=lambda j: squares(columns[:, [*chosen, j]], y)))
    while len(chosen) > most:
        without = {j: [k for k in chosen if k != j] for j in chosen[forced:]}
        chosen = min(without.values(), key=lambda kept: squares(columns[:, kept], y))
    expected = np.zeros(25)
    expected[chosen] = np.linalg.lstsq(columns[:, chosen], y)[0]
    assert stepwise(gram_of(columns, y), forced, most, 0.0) == pytest.approx(expected, abs=1e-8)


def test_a_copy_of_a_chosen_column_and_a_faint_column_are_left_out():
    columns = np.random.default_rng(0).normal(size=(200, 4))
    y = 3 * columns[:, 0] + 1e-3 * columns[:, 1] - 2 * columns[:, 2]
    columns[:, 3] = columns[:, 0]
    found = stepwise(gram_of(columns, y), forced=0, most=4, least_gain=1.0)
    assert np.count_nonzero(found) == 2
    assert [found[0] + found[3], found[2]] == pytest.approx([3, -2], abs=1e-3)
