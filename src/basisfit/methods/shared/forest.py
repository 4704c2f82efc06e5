"""A ridge regression, with extremely randomised trees on its residuals. It only teaches a blend.

Trees alone follow a trend in steps and cannot go beyond their rows. The line supplies the trend,
and the trees add what is local.
"""

import math

from basisfit.arrays import Floats
from basisfit.methods.shared.linear_fit import fit_basis
from basisfit.methods.shared.method import Method, Task
from basisfit.methods.shared.polynomials import line
from basisfit.model.fit import Predictor, Settings
from basisfit.seeds import for_scikit_learn

# A student smooths away most of the scatter that more trees would remove.
_TREES = 30
# These two gave the least error in `benchmarks/ordinary.py`.
_SHARE_OF_INPUTS_PER_SPLIT = 0.6
_MIN_ROWS_PER_LEAF = 2


def fit_forest(task: Task, _: Settings) -> Predictor:
    """Return the sum of a line and of trees that were fitted to its residuals."""
    from sklearn.ensemble import ExtraTreesRegressor

    data = task.data
    trend = fit_basis(data, [line(data.inputs)]).function
    trees = ExtraTreesRegressor(
        _TREES,
        max_features=math.ceil(_SHARE_OF_INPUTS_PER_SPLIT * data.inputs),
        min_samples_leaf=_MIN_ROWS_PER_LEAF,
        random_state=for_scikit_learn(task.seed),
    )
    trees.fit(data.z, data.y - trend(data.z), sample_weight=data.weights)

    def predict(x: Floats) -> Floats:
        z = data.encoder.encode(x)
        return data.output.decode(data.mean + data.sd * (trend(z) + trees.predict(z)))

    nodes = sum(tree.tree_.node_count for tree in trees.estimators_)
    return Predictor(predict, parameters=nodes, stored=2 * nodes)


FOREST = Method("forest", "reference", fit_forest, saves=False)
