"""A scikit-learn nested grid search over the five dense families: the peer of `basisfit compare`.

python -m benchmarks.grid_search TABLE.csv prints each family's RMSE on the splits of `compare`.
The last column is the target.
"""

import json
import sys
import warnings

import numpy as np
from joblib import Parallel, delayed
from sklearn.compose import TransformedTargetRegressor
from sklearn.kernel_approximation import Nystroem, RBFSampler
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, SplineTransformer, StandardScaler

from basisfit.api.sources import rows_of
from basisfit.data.spec import FitSpec
from basisfit.data.splits import contest_splits

GAMMAS = [0.003, 0.01, 0.03, 0.1, 0.3]


def linear_in(features, **grid):
    pipeline = make_pipeline(StandardScaler(), features, RidgeCV(np.geomspace(1e-8, 1e3, 23)))
    return pipeline, {f"{pipeline.steps[1][0]}__{key}": values for key, values in grid.items()}


def families():
    """Each at about 400 parameters in 8 inputs. L-BFGS is the solver advised for small tables."""
    network = make_pipeline(
        StandardScaler(),
        MLPRegressor(activation="tanh", solver="lbfgs", max_iter=200, random_state=0),
    )
    return {
        "polynomial": linear_in(PolynomialFeatures(), degree=[2, 3, 4]),
        "rbf": linear_in(Nystroem(n_components=400, random_state=0), gamma=GAMMAS),
        "fourier": linear_in(RBFSampler(n_components=400, random_state=0), gamma=GAMMAS),
        "spline": linear_in(SplineTransformer(), n_knots=[5, 10, 20, 48]),
        "mlp": (
            TransformedTargetRegressor(network, transformer=StandardScaler()),
            {
                "regressor__mlpregressor__alpha": [0.01, 0.1, 1, 10],
                "regressor__mlpregressor__hidden_layer_sizes": [(39,), (15, 15)],
            },
        ),
    }


def test_error(family, train, test):
    folds = KFold(5, shuffle=True, random_state=0)
    with warnings.catch_warnings(action="ignore"):
        search = GridSearchCV(*families()[family], scoring="neg_mean_squared_error", cv=folds)
        return test.mean_square(search.fit(train.x, train.y).predict(test.x) - test.y)


if __name__ == "__main__":
    table = np.loadtxt(sys.argv[1], delimiter=",", skiprows=1)
    (data,) = rows_of(table[:, :-1], table[:, -1], FitSpec()).datasets
    splits = [(data[fold.train], data[fold.test]) for fold in contest_splits(data, 10, 0)]
    with Parallel(-1) as each:
        errors = {f: each(delayed(test_error)(f, *split) for split in splits) for f in families()}
    print(json.dumps({family: np.sqrt(np.mean(mse)) for family, mse in errors.items()}))
