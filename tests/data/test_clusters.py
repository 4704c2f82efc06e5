"""Rows that share an error: the user's groups, and clusters of near copies."""

import numpy as np
import pytest

from basisfit import Regressor
from basisfit.data.clusters import clusters_of

sm = pytest.importorskip("statsmodels.api")


def batches(seed, count=10, size=12, batch_sd=6.0):
    rng = np.random.default_rng(seed)
    batch = np.repeat(np.arange(count), size)
    x = rng.random((count, 2))[batch] + 0.004 * rng.normal(size=(len(batch), 2))
    y = x @ [20, -10] + batch_sd * rng.normal(size=count)[batch] + 0.5 * rng.normal(size=len(x))
    return x, y, batch


def test_groups_that_share_their_inputs_are_still_separate_clusters():
    rng = np.random.default_rng(0)
    group = np.repeat(np.arange(15), 3)
    x = 10.0 * (group // 3) + np.tile([0, 2, 4], 15)
    y = 2 * x + 3 * rng.normal(size=15)[group] + 0.5 * rng.normal(size=45)
    oracle = sm.OLS(y, sm.add_constant(x)).fit(
        cov_type="cluster", cov_kwds={"groups": group}, use_t=True
    )
    model = Regressor("linear").fit(x[:, None], y, groups=group).model_
    terms = model.explain().to_dict()["terms"]
    assert [term["std_error"] for term in terms] == pytest.approx(oracle.bse)
    assert [term["lower"] for term in terms] == pytest.approx(oracle.conf_int()[:, 0])


@pytest.mark.parametrize(("count", "size"), [(6, 5), (10, 12), (30, 3), (40, 80)])
def test_clusters_of_near_copies_are_found(count, size):
    x, _, batch = batches(1, count, size)
    found = clusters_of(list(x.T), [])
    assert len(set(zip(batch, found, strict=True))) <= 1.1 * count
    assert len(set(found)) >= 0.9 * count


@pytest.mark.parametrize("inputs", [1, 2, 5])
@pytest.mark.parametrize("shape", ["uniform", "lognormal"])
def test_scattered_rows_are_seldom_taken_for_clusters(inputs, shape):
    rng = np.random.default_rng(0)
    tables = [getattr(rng, shape)(size=(inputs, rows)) for rows in range(12, 112)]
    assert sum(clusters_of(list(table), []) is not None for table in tables) <= 2


@pytest.mark.parametrize("method", ["rbf", "linear"])
def test_the_error_is_that_on_a_new_cluster(method):
    x, y, _ = batches(2)
    found = Regressor(method).fit(x, y).model_.explain().to_dict()
    assert 4 < found["provenance"]["held_out_rmse"] < 14
    assert any("10 clusters" in note for note in found["notes"])


@pytest.mark.parametrize("batch_sd", [0, 6])
def test_found_clusters_widen_errors_only_if_they_share_an_error(batch_sd):
    x, y, batch = batches(3, batch_sd=batch_sd)
    ordinary = sm.OLS(y, sm.add_constant(x))
    oracle = ordinary.fit("pinv", "cluster", {"groups": batch}) if batch_sd else ordinary.fit()
    found = Regressor(formula="a + b*x1 + c*x2").fit(x, y).model_.explain().to_dict()
    assert [c["value"] for c in found["constants"]] == pytest.approx(oracle.params)
    assert [c["std_error"] for c in found["constants"]] == pytest.approx(oracle.bse)
