"""Histogram gradient boosting from scikit-learn: a reference that need not be smooth."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from basisfit.arrays import Floats
from basisfit.data.splits import FOLDS, folds
from basisfit.data.weighting import are_uneven
from basisfit.methods.shared.method import Method, Task
from basisfit.model.fit import Predictor, Settings
from basisfit.seeds import for_scikit_learn

if TYPE_CHECKING:
    from sklearn.ensemble import HistGradientBoostingRegressor


class _Effort(NamedTuple):
    """The learning rate, and a factor on the most trees. Slower learning needs more of them."""

    learning_rate: float
    tree_factor: int


_FULL_EFFORT = _Effort(learning_rate=0.1, tree_factor=2)  # The rate is scikit-learn's default.
_QUICK_EFFORT = _Effort(learning_rate=0.15, tree_factor=1)
# A tree's leaves grow in number with the rows, up to scikit-learn's default of 31.
_ROWS_PER_LEAF = 50
_LEAF_COUNT_RANGE = (6, 31)
# The least size of a leaf grows with the rows too, up to scikit-learn's default of 20.
_ROWS_PER_LEAF_SIZE = 300
_LEAF_SIZE_RANGE = (2, 20)
# The most trees at quick effort also grow with the rows, within a range that bounds the time.
_ROWS_PER_TREE = 3
_TREE_COUNT_RANGE = (60, 300)
# The number of trees is chosen on at most this many rows, which bounds the time too.
_TUNING_ROWS = 50_000


def _effort(task: Task) -> _Effort:
    return _FULL_EFFORT if task.thorough else _QUICK_EFFORT


def _booster(task: Task, tree_count: int) -> "HistGradientBoostingRegressor":
    """Return an unfitted ensemble whose trees suit the number of rows."""
    from sklearn.ensemble import HistGradientBoostingRegressor

    data = task.data
    signs = [data.signs.get(j, 0) for j in range(data.inputs)] if data.signs else None
    return HistGradientBoostingRegressor(
        learning_rate=_effort(task).learning_rate,
        max_iter=tree_count,
        max_leaf_nodes=int(np.clip(len(data) // _ROWS_PER_LEAF, *_LEAF_COUNT_RANGE)),
        min_samples_leaf=int(np.clip(len(data) // _ROWS_PER_LEAF_SIZE, *_LEAF_SIZE_RANGE)),
        early_stopping=False,
        monotonic_cst=signs,
        random_state=for_scikit_learn(task.seed),
    )


def _best_count(task: Task, is_weighted: bool) -> int:
    """Return the best number of trees on an inner fold."""
    rows = task.data.sample(_TUNING_ROWS, task.seed)
    last_fold = folds(rows.source, FOLDS, task.seed)[-1]
    train, test = (rows[part] for part in last_fold)
    quick_count = int(np.clip(len(task.data) / _ROWS_PER_TREE, *_TREE_COUNT_RANGE))
    trees = _booster(task, quick_count * _effort(task).tree_factor)
    trees.fit(train.z, train.y, sample_weight=train.weights if is_weighted else None)
    errors = [test.error(stage) for stage in trees.staged_predict(test.z)]
    return 1 + int(np.argmin(errors))


def fit_trees(task: Task, _: Settings) -> Predictor:
    """Return boosted trees, whose number is chosen on held-out rows."""
    data = task.data
    # Weights treble the time, so at quick effort those that only count copies of a row are ignored.
    is_weighted = bool((data.weights != 1).any()) and (
        task.thorough or are_uneven(data.source.precisions)
    )
    trees = _booster(task, _best_count(task, is_weighted))
    trees.fit(data.z, data.y, sample_weight=data.weights if is_weighted else None)

    def predict(x: Floats) -> Floats:
        return data.output.decode(data.mean + data.sd * trees.predict(data.encoder.encode(x)))

    leaves = trees.n_iter_ * trees.max_leaf_nodes
    splits = leaves - trees.n_iter_
    # A leaf has a value. A split has a threshold, and also stores the input that it reads.
    return Predictor(predict, parameters=leaves + splits, stored=leaves + 2 * splits)


TREES = Method(
    "trees", "reference", fit_trees, saves=False, monotone=True, imports=("sklearn.ensemble",)
)
