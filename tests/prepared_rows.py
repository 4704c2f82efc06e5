"""Datasets from arrays, for tests of the layers below the API."""

from basisfit.api.sources import rows_of
from basisfit.data.spec import FitSpec


def datasets_of(X, y, weights=None, groups=None, order=None, **options):
    columns = {"weights": weights, "group": groups, "order_by": order}
    return rows_of(X, y, FitSpec(**options), columns=columns).datasets
