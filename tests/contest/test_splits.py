import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from prepared_rows import datasets_of
from samples import surface

import basisfit
from basisfit.contest.plan import plan_contest
from basisfit.contest.records import Trial
from basisfit.data.splits import contest_splits, shared_folds


@given(st.integers(0, 999), st.integers(12, 60))
def test_equal_inputs_stay_on_one_side(seed, distinct):
    rng = np.random.default_rng(seed)
    x = rng.random((distinct, 2))[np.r_[np.arange(distinct), rng.integers(distinct, size=80)]]
    (data,) = datasets_of(x, rng.normal(size=len(x)))
    splits = [(fold.train, fold.test) for fold in shared_folds(data, seed) if fold.factor is None]
    for train, test in splits:
        assert not set(map(tuple, data.x[train])) & set(map(tuple, data.x[test]))
    assert sorted(np.concatenate([test for _, test in splits])) == list(range(len(data)))


@given(st.integers(0, 999), st.integers(3, 30))
def test_groups_stay_on_one_side(seed, count):
    x, y = surface(seed)
    groups = np.arange(150) % count
    (data,) = datasets_of(x, y, groups=groups)
    for fold in contest_splits(data, 10, seed):
        train, test = fold.train, fold.test
        assert len(test)
        assert not set(groups[data.lines[train] - 1]) & set(groups[data.lines[test] - 1])


@given(st.integers(0, 999))
def test_ordered_rows_train_on_the_past(seed):
    (data,) = datasets_of(*surface(seed), order=np.random.default_rng(seed).integers(40, size=150))
    splits = contest_splits(data, 6, 0)
    assert len(splits) > 3
    assert all(data.time[fold.train].max() < data.time[fold.test].min() for fold in splits)


@pytest.mark.parametrize("method", ["rbf", "mlp", "sparse-polynomial"])
def test_test_rows_never_reach_the_fit(method):
    x, y = surface()
    study = plan_contest(datasets_of(x, y), budget=40)
    y[study.datasets[0].lines[study.folds[0][0].test] - 1] *= 50
    spoiled = plan_contest(datasets_of(x, y), budget=40)
    clean, other = (each.run(Trial(0, 0, method, 40)) for each in (study, spoiled))
    assert other.scores.test_mse > 100 * clean.scores.test_mse
    assert other.scores.train_mse == clean.scores.train_mse
    assert other.settings == clean.settings


def test_a_weight_of_two_pulls_a_line_as_two_rows_would():
    x, y = surface()
    counts = 1 + np.arange(150) % 3
    weighted = basisfit.Regressor("linear").fit(x, y, 0.01 * counts)
    columns = np.column_stack([x, np.ones(150)]).repeat(counts, axis=0)
    wanted = np.column_stack([x, np.ones(150)]) @ np.linalg.lstsq(columns, y.repeat(counts))[0]
    np.testing.assert_allclose(weighted.predict(x), wanted, atol=1e-10)
