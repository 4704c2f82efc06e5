"""Two ensembles of extremely randomised trees, which only teach a blend.

A tree that draws its thresholds at random needs no sorting, and a sum of such trees is smoother
than one of ordinary trees. They are grown one by one, since scikit-learn's ensembles spend longer
on preparing a small tree than on growing it.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from basisfit.arrays import Floats
from basisfit.data.prepared import Prepared
from basisfit.data.splits import FOLDS, folds
from basisfit.methods.shared.linear_fit import fit_basis
from basisfit.methods.shared.method import Method, Task
from basisfit.methods.shared.polynomials import line
from basisfit.model.fit import Predictor, Settings
from basisfit.seeds import for_scikit_learn

if TYPE_CHECKING:
    from sklearn.tree import ExtraTreeRegressor


class _Effort(NamedTuple):
    """The trees of the forest, and the learning rate of the boosting."""

    forest_size: int
    learning_rate: float


# The figures in this file gave the least error for their time in `benchmarks/ordinary.py`. A
# student smooths away most of the scatter that more trees would remove.
_FULL_EFFORT = _Effort(forest_size=40, learning_rate=0.1)
_QUICK_EFFORT = _Effort(forest_size=16, learning_rate=0.2)
_SHARE_OF_INPUTS_PER_FOREST_SPLIT = 0.5
_BOOSTED_LEAVES = 20
# The length of a boosting is its number of trees times their learning rate.
_MAX_LENGTH = 60.0
_MAX_LENGTH_TO_SAVE_TIME = 20.0
# The search for the best length goes on to this multiple of the best so far, and this much more.
_LOOK_AHEAD_FACTOR = 1.3
_LOOK_AHEAD_LENGTH = 2.0


def _effort(task: Task) -> _Effort:
    return _FULL_EFFORT if task.thorough else _QUICK_EFFORT


def _random_state(task: Task) -> np.random.RandomState:
    return np.random.RandomState(for_scikit_learn(task.seed))


def _tree(
    rows: Prepared, target: Floats, random_state: np.random.RandomState, **limits: int
) -> "ExtraTreeRegressor":
    """Return one tree, grown without the checks that would take longer than the growing."""
    from sklearn import config_context
    from sklearn.tree import ExtraTreeRegressor

    tree = ExtraTreeRegressor(random_state=random_state, **limits)
    z = np.asfortranarray(rows.z, np.float32)
    weights = rows.weights if np.ptp(rows.weights) else None
    with config_context(skip_parameter_validation=True):
        return tree.fit(z, target, sample_weight=weights, check_input=False)


def _sum_of(trees: Sequence["ExtraTreeRegressor"], z: Floats) -> Floats:
    single = z.astype(np.float32)
    return np.sum([tree.predict(single, check_input=False) for tree in trees], axis=0)


def _predictor(
    data: Prepared, function: Callable[[Floats], Floats], trees: Sequence["ExtraTreeRegressor"]
) -> Predictor:
    """Return a function of the features as one of raw rows, with the size of its trees."""

    def predict(x: Floats) -> Floats:
        return data.output.decode(data.mean + data.sd * function(data.encoder.encode(x)))

    nodes = sum(tree.tree_.node_count for tree in trees)
    return Predictor(predict, parameters=nodes, stored=2 * nodes)


def fit_forest(task: Task, _: Settings) -> Predictor:
    """Return the sum of a ridge regression and of the mean of trees on its residuals.

    Trees alone follow a trend in steps and cannot go beyond their rows. The line supplies the
    trend, and the trees add what is local.
    """
    data = task.data
    trend = fit_basis(data, [line(data.inputs)]).function
    residuals = data.y - trend(data.z)
    random_state = _random_state(task)
    inputs_per_split = math.ceil(_SHARE_OF_INPUTS_PER_FOREST_SPLIT * data.inputs)
    trees = [
        _tree(data, residuals, random_state, max_features=inputs_per_split)
        for _ in range(_effort(task).forest_size)
    ]
    return _predictor(data, lambda z: trend(z) + _sum_of(trees, z) / len(trees), trees)


def _boosted(task: Task, rows: Prepared) -> Iterator["ExtraTreeRegressor"]:
    """Yield trees without end, each of which is fitted to what the earlier ones leave."""
    random_state = _random_state(task)
    residuals = rows.y
    while True:
        tree = _tree(rows, residuals, random_state, max_leaf_nodes=_BOOSTED_LEAVES)
        yield tree
        residuals = residuals - _effort(task).learning_rate * _sum_of([tree], rows.z)


def _best_length(task: Task) -> float:
    """Return the length of least error on an inner fold. It serves at another rate too."""
    rate = _effort(task).learning_rate
    longest = _MAX_LENGTH_TO_SAVE_TIME if task.may_save_time else _MAX_LENGTH
    last_fold = folds(task.data.source, FOLDS, task.seed)[-1]
    train, test = (task.data[part] for part in last_fold)
    residuals = test.y
    errors: dict[float, float] = {}
    for count, tree in enumerate(_boosted(task, train), 1):
        residuals = residuals - rate * _sum_of([tree], test.z)
        errors[count * rate] = float(test.weights @ residuals**2)
        best = min(errors, key=errors.__getitem__)
        if count * rate >= min(_LOOK_AHEAD_FACTOR * best + _LOOK_AHEAD_LENGTH, longest):
            break
    return best


def fit_boosting(task: Task, _: Settings) -> Predictor:
    """Return boosted trees, whose number is chosen on held-out rows."""
    rate = _effort(task).learning_rate
    count = math.ceil(task.search_once(_best_length, task) / rate)
    trees = list(islice(_boosted(task, task.data), count))
    return _predictor(task.data, lambda z: rate * _sum_of(trees, z), trees)


FOREST = Method("forest", "reference", fit_forest, saves=False)
BOOSTING = Method("boosting", "reference", fit_boosting, saves=False)
