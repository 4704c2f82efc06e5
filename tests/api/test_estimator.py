import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from samples import rms, surface
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from basisfit import InputError, Regressor

pytestmark = pytest.mark.usefixtures("one_fold")

WEIGHTS_ARE_NO_COPIES = (
    "A weight is an inverse variance. A row of weight 2 is one precise row, and not two rows."
)


def expected_failures(estimator):
    return {"check_sample_weight_equivalence_on_dense_data": WEIGHTS_ARE_NO_COPIES}


@pytest.mark.slow
@parametrize_with_checks(
    [Regressor(budget=25), Regressor("rbf")], expected_failed_checks=expected_failures
)
def test_scikit_learn_checks(estimator, check):
    if check.func.__name__.endswith("on_sparse_data"):
        pytest.skip("scikit-learn 1.6 runs this on estimators that refuse sparse data")
    check(estimator)


@pytest.mark.slow
def test_works_in_a_pipeline_a_grid_search_and_cross_validation(capfd):
    x, y = surface()
    pipeline = make_pipeline(StandardScaler(), Regressor(budget=40))
    search = GridSearchCV(pipeline, {"regressor__method": ["linear", "polynomial"]}, cv=3).fit(x, y)
    assert search.best_params_ == {"regressor__method": "polynomial"}
    assert cross_val_score(search.best_estimator_, x, y, cv=3).min() > 0.9
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_frames_are_matched_by_name(frame):
    x, y = surface()
    columns = dict(zip("abc", x.T, strict=True))
    fit = Regressor("sparse-polynomial").fit(frame(columns), y)
    assert list(fit.feature_names_in_) == ["a", "b", "c"]
    np.testing.assert_array_equal(
        fit.predict(frame(dict(reversed(columns.items())))), fit.predict(x)
    )
    with pytest.raises(InputError, match="needs the input 'c'"):
        fit.predict(frame({"a": x[:, 0], "b": x[:, 1]}))


def test_no_jobs_are_refused():
    with pytest.raises(InputError, match="jobs cannot be 0"):
        Regressor("linear", n_jobs=0).fit(*surface())


@pytest.mark.slow
def test_auto_is_the_same_on_any_number_of_jobs_and_pickles(capfd):
    x, y = surface(rows=120)
    one, two = (Regressor(budget=50, n_jobs=jobs).fit(x, y) for jobs in (1, 2))
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(two)).predict(x), one.predict(x))
    assert rms(one.predict(surface(1)[0]) - surface(1, noise=0)[1]) < 0.06
    assert capfd.readouterr() == ("", "")


@pytest.mark.slow
def test_auto_takes_a_line_where_a_line_is_the_truth():
    x, _ = surface()
    fit = Regressor(budget=50).fit(x, x @ [1, 2, 3] + np.random.default_rng(1).normal(size=150))
    assert fit.n_parameters_ == 4


def test_a_counter_in_an_array_is_not_taken_for_an_identifier():
    x = np.column_stack([np.arange(50.0), np.random.default_rng(0).random(50)])
    np.testing.assert_allclose(Regressor("linear").fit(x, x.sum(axis=1)).predict(x), x.sum(axis=1))


def test_masked_targets_are_missing():
    x = np.linspace(0, 4, 30)
    y = np.ma.masked_equal(np.where(np.arange(30) % 5, 2 * x + 1, -9999), -9999)
    assert Regressor("linear").fit(x[:, None], y).predict([[2]]) == pytest.approx([5])


def test_unlike_pandas_indexes_get_a_warning():
    frame = pytest.importorskip("pandas").DataFrame({"x": np.arange(20.0)[::-1], "y": range(20)})
    with pytest.warns(UserWarning, match=r"y\.loc\[X\.index\]") as warned:
        Regressor("linear").fit(frame[["x"]].sort_values("x"), frame["y"])
    assert warned[0].filename == __file__
