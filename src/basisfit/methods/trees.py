"""Histogram gradient boosting from scikit-learn: a reference that need not be smooth."""

import numpy as np

from basisfit.data.splits import FOLDS, folds
from basisfit.methods.shared.method import Method, Task
from basisfit.model.fit import Predictor, Settings

# scikit-learn's default rate, and a faster one to go with half the trees.
_RATE, _QUICK_RATE = 0.1, 0.15
# Leaves and their least size grow with the rows, up to scikit-learn's defaults of 31 and 20.
_ROWS_A_LEAF, _LEAVES = 50, (6, 31)
_ROWS_A_LEAF_ROW, _LEAF_SIZES = 100, (2, 20)
# The most trees at quick effort, and the rows that choose their number: both bound the time.
_ROWS_A_TREE, _TREES, _TUNING_ROWS = 3, (60, 300), 50_000


def fit_trees(task: Task, _: Settings) -> Predictor:
    """The number of trees is the one that does best on an inner fold."""
    from sklearn.ensemble import HistGradientBoostingRegressor

    data = task.data
    weights = None if (data.weights == 1).all() else data.weights
    trees = HistGradientBoostingRegressor(
        learning_rate=_RATE if task.thorough else _QUICK_RATE,
        max_leaf_nodes=int(np.clip(len(data) // _ROWS_A_LEAF, *_LEAVES)),
        min_samples_leaf=int(np.clip(len(data) // _ROWS_A_LEAF_ROW, *_LEAF_SIZES)),
        early_stopping=False,
        monotonic_cst=[data.signs.get(j, 0) for j in range(data.inputs)] if data.signs else None,
        random_state=task.seed % 2**32,
    )
    known = {} if task.memo is None else task.memo
    if "trees" not in known:
        rows = data.sample(_TUNING_ROWS, task.seed)
        train, test = (rows[part] for part in folds(rows.source, FOLDS, task.seed)[-1])
        most = int(np.clip(len(data) / _ROWS_A_TREE, *_TREES)) * (2 if task.thorough else 1)
        trees.set_params(max_iter=most).fit(
            train.z, train.y, None if weights is None else train.weights
        )
        errors = [test.error(stage) for stage in trees.staged_predict(test.z)]
        known["trees"] = 1 + int(np.argmin(errors))
    trees.set_params(max_iter=known["trees"]).fit(data.z, data.y, weights)
    leaves = trees.n_iter_ * trees.max_leaf_nodes
    return Predictor(
        lambda x: data.output.decode(data.mean + data.sd * trees.predict(data.encoder.encode(x))),
        2 * leaves - trees.n_iter_,
        3 * leaves - 2 * trees.n_iter_,
    )


TREES = Method(
    "trees", "reference", fit_trees, saves=False, monotone=True, imports=("sklearn.ensemble",)
)
