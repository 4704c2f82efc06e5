"""A tanh network that fills the budget.

With few rows for its size it is distilled from a teacher; with many, it learns from the rows.
Either way Adam trains it and second-order steps finish it.
"""

from dataclasses import replace
from typing import Annotated

import numpy as np
from msgspec import Meta

from basisfit.arrays import Floats
from basisfit.data.prepared import Prepared
from basisfit.data.splits import FEW_ROWS, FOLDS, folds
from basisfit.limits import MAX_BUDGET
from basisfit.methods.mlp.effort import CLEAN_NOISE_SHARE, MANY_ROWS, Effort
from basisfit.methods.mlp.shapes import shapes_within
from basisfit.methods.mlp.teachers import bagged, process_teacher
from basisfit.methods.mlp.training import Hyperparameters, Network, Scaling, Search
from basisfit.methods.shared.distillation import DistillationRows, blend, expected_error
from basisfit.methods.shared.linear_fit import with_settings
from basisfit.methods.shared.linearised import linearised
from basisfit.methods.shared.method import Method, Purpose, Task
from basisfit.methods.shared.networks import network_function
from basisfit.methods.shared.pinning import Penalty
from basisfit.model.fit import Fit, Settings
from basisfit.model.function import Function
from basisfit.numerics.networks.network import Shape
from basisfit.numerics.rows import Rows

Width = Annotated[int, Meta(ge=1, le=MAX_BUDGET)]
# Multiples of a teacher's passes: the search only ranks, and a student is the model itself.
_SEARCH_PASSES = 0.2
_STUDENT_PASSES = 1.5
# Without a teacher to pay for, one network gets this multiple of the work, and some whole epochs.
_DIRECT_WORK = 2
_DIRECT_EPOCHS = 20
# The search for the penalty starts at that of a normal prior with this deviation on each weight.
# With a much wider one, all nearby penalties overfit noisy rows alike, and the search stays put.
_WEIGHT_DEVIATION = 0.4
# Many rows cannot be overfitted so, and the search's short training hides the bias of that prior.
_WEIGHT_DEVIATION_ON_MANY_ROWS = 1.6
# Rows for a first guess of the noise, and moves of the penalty from there: each costs training.
_GUESS_ROWS = 500
_PENALTY_MOVES = 4
# Shapes within this of the best log error join the teacher: variety helps an average.
_CLOSE_LOG_ERROR = 0.15
_MAX_CLOSE_SHAPES = 3
# With fewer rows a weight, a weak penalty or second-order steps would fit their noise.
_MANY_ROWS_PER_WEIGHT = 4
# A teacher's labels have no noise, so a student's penalty only keeps its weights bounded.
_MAX_STUDENT_PENALTY = 1e-7
_STUDENT_PENALTY_PER_NOISE = 1e-5
# Shares of the second-order work: a little to rank each finalist, and most for the best.
_FINALISTS = 3
_FINALIST_SHARE = 0.15
_WINNER_SHARE = 0.7
# A teacher may have this many weights, if that is so many times the student's: more is slower.
_TEACHER_SIZE = 300
_WORTH_A_LARGER_TEACHER = 1.5
# On each fold of `auto`, the mean of this many networks stands in for the student.
_NETWORKS_PER_FOLD = 3
# On noisy rows, a blend does as well with this many.
_NETWORKS_AT_LOW_EFFORT = 2


class MlpSettings(Settings, frozen=True):
    hidden: Width | Annotated[tuple[Width, ...], Meta(min_length=1, max_length=8)] | None = None
    penalty: Penalty | None = None


def _signed(shapes: list[Shape], data: Prepared) -> list[Shape]:
    """Return the shapes, made monotone in the inputs for which the data ask that."""
    signs = tuple(data.signs.get(j, 0) for j in range(data.inputs)) if data.signs else ()
    return [replace(shape, signs=signs) for shape in shapes]


def _shapes(task: Task, data: Prepared, settings: MlpSettings) -> list[Shape]:
    """Return the shapes that fill the budget, or else the one that the user pinned."""
    if settings.hidden is None:
        task.require(data.inputs + 3 + data.warps, f"A network of {data.inputs} inputs")
        return shapes_within(data.inputs, task.budget - data.warps)
    hidden = (settings.hidden,) if isinstance(settings.hidden, int) else settings.hidden
    shape = Shape(data.inputs, hidden)
    task.allow_pinned(shape.size, "This network", MAX_BUDGET)
    return [shape]


def _searched(
    task: Task, shapes: list[Shape], penalty: float | None, effort: Effort
) -> list[Hyperparameters]:
    """Return the best hyperparameters found for these rows, and others that came close."""
    pilot = task.pilot
    data = pilot.data.sample(MANY_ROWS, task.seed)
    splits = folds(data.source, FOLDS, task.seed)[-effort.search_folds :]
    search = Search(
        splits=[(data[train], data[test]) for train, test in splits],
        passes=_SEARCH_PASSES * effort.passes,
        seed=task.seed,
    )
    few = data.sample(_GUESS_ROWS, task.seed)
    noise = expected_error(process_teacher(few, pilot), few.weights)
    has_many_rows = len(data) > _MANY_ROWS_PER_WEIGHT * shapes[0].size and not task.is_low_effort
    deviation = _WEIGHT_DEVIATION_ON_MANY_ROWS if has_many_rows else _WEIGHT_DEVIATION
    guess = max(2 * noise / deviation**2 / len(data), 1e-10)
    best = Hyperparameters(shapes[0], Scaling.of(data), guess if penalty is None else penalty)
    best = search.with_best_penalty(best, _PENALTY_MOVES if penalty is None else 0)
    if task.is_low_effort:
        # Such noise hides the differences between shapes, so they only lend the ensemble variety.
        return [replace(best, shape=shape) for shape in shapes[:_MAX_CLOSE_SHAPES]]
    if data.inputs > 1:
        relevant = Scaling.of(data, pilot.kernels[0].inverse_scales)
        best = search.best_of(best, [replace(best, scaling=relevant)])
    ranked = sorted((replace(best, shape=shape) for shape in shapes), key=search.error)
    limit = search.error(ranked[0]) + _CLOSE_LOG_ERROR
    close = [config for config in ranked[:_MAX_CLOSE_SHAPES] if search.error(config) < limit]
    if has_many_rows or noise < CLEAN_NOISE_SHARE:
        polished = [replace(config, polished=True) for config in close]
        if search.best_of(close[0], polished[:1], margin=0) is polished[0]:
            return polished
    return close


def _configs(
    task: Task, shapes: list[Shape], penalty: float | None, effort: Effort
) -> list[Hyperparameters]:
    """Return hyperparameters for these shapes. In `auto`, one fold's search serves the others."""
    if task.purpose is not Purpose.AUTO:
        return _searched(task, shapes, penalty, effort)
    known = task.search_once(_searched, task, shapes, penalty, effort)
    scales = task.pilot.kernels[0].inverse_scales if known[0].scaling.by_relevance else None
    scaling = Scaling.of(task.warped, scales)

    def nearest(old: Shape) -> Shape:
        return min(
            shapes,
            key=lambda new: (
                abs(len(new.hidden) - len(old.hidden)),
                abs(new.hidden[0] - old.hidden[0]),
            ),
        )

    return [replace(config, shape=nearest(config.shape), scaling=scaling) for config in known]


def _function(network: Network, parameters: Floats) -> Function:
    """Return the function of unscaled features that a network has with these parameters."""
    config = network.config
    return network_function(config.shape, config.scaling.folded(config.shape, parameters))


def _ensemble_for_fold(task: Task, configs: list[Hyperparameters], effort: Effort) -> Fit:
    """Return a few networks, whose mean is close to what a student would learn, for less work."""
    data = task.warped
    networks = []
    for k in range(_NETWORKS_AT_LOW_EFFORT if task.is_low_effort else _NETWORKS_PER_FOLD):
        config = configs[k % len(configs)]
        networks.append(config.train(config.scaling.rows(data), effort.passes, task.seed + k))
    noise = data.source.mean_square(networks[0](data.z) - data.y)
    others = (_function(network, network.flat) for network in networks[1:])
    return replace(_fit_of(data, networks[0], noise), others=tuple(others))


def _students(
    data: Prepared,
    labelled: DistillationRows,
    members: list[Network],
    shapes: list[Shape],
    passes: float,
    seed: int,
) -> list[Network]:
    """Return a new network of each shape, and the teacher's first members of those shapes."""
    scaling = members[0].config.scaling
    noise = expected_error(labelled.teacher, data.weights)
    penalty = min(_MAX_STUDENT_PENALTY, _STUDENT_PENALTY_PER_NOISE * noise)
    rows = _rows(labelled, scaling)
    fresh = [Hyperparameters(shape, scaling, penalty).train(rows, passes, seed) for shape in shapes]
    return fresh + [
        replace(member, config=replace(member.config, penalty=penalty))
        for member in members[:2]
        if member.config.shape in shapes
    ]


def _rows(labelled: DistillationRows, scaling: Scaling) -> Rows:
    return Rows(scaling(labelled.z), labelled.y, np.ones(len(labelled.y)))


def _distilled(task: Task, students: list[Network], labelled: DistillationRows, work: float) -> Fit:
    """Return the best student. Those nearest the teacher are polished a little, and it more."""

    def gap(network: Network) -> float:
        return labelled.gap(network(labelled.check_z))

    def polished(network: Network, share: float) -> Network:
        return network.polished(_rows(labelled, network.config.scaling), share * work)

    finalists = [polished(each, _FINALIST_SHARE) for each in sorted(students, key=gap)[:_FINALISTS]]
    student = polished(min(finalists, key=gap), _WINNER_SHARE)
    data = task.warped
    noise = expected_error(labelled.teacher, data.weights) + gap(student)
    return _fit_of(data, student, noise)


def _fit_of(data: Prepared, network: Network, noise: float) -> Fit:
    """Return the fit with its Laplace posterior, under a prior as wide as the trained weights."""
    shape = network.config.shape
    scaling = network.config.scaling
    function = _function(network, network.flat)
    start = _function(network, network.start)
    free = np.ones(shape.size)
    first_weights, _ = shape.split(free)[0]
    first_weights[:] = scaling.factor
    penalty = max(noise, 1e-14) / (float(np.mean(network.flat**2)) + 1e-6)
    fit = linearised(data, function, free, np.full(shape.size, penalty))
    return replace(fit, start=start, settings={"hidden": shape.hidden})


def _from_rows(task: Task, config: Hyperparameters, effort: Effort) -> Fit:
    """Return a network trained on the rows themselves, which are too many to need a teacher."""
    data = task.warped
    # The penalty was tuned on a sample, and the same prior weighs less against more rows.
    config = replace(config, polished=False, penalty=config.penalty * MANY_ROWS / len(data))
    rows = config.scaling.rows(data)
    sample = data.sample(MANY_ROWS, 0)
    network = config.train(
        rows, _DIRECT_WORK * effort.passes + _DIRECT_EPOCHS * len(rows), task.seed
    )
    network = network.polished(rows, _DIRECT_WORK * effort.polish)
    return _fit_of(data, network, sample.source.mean_square(network(sample.z) - sample.y))


def fit_mlp(task: Task, settings: MlpSettings) -> Fit:
    """Return a tanh network that fills the budget, or one of the pinned shape."""
    task.load_kernel("adam", "mlp")
    data = task.warped
    shapes = _signed(_shapes(task, data, settings), data)
    effort = Effort.of(task, shapes[0].size)
    if len(data) > MANY_ROWS:
        return _from_rows(task, _configs(task, shapes, settings.penalty, effort)[0], effort)
    if task.purpose is Purpose.AUTO and not task.is_final:
        if len(data) > FEW_ROWS:
            # The penalty suits the folds' short training, and a longer one would overfit.
            effort = Effort.of(replace(task, thorough=False), shapes[0].size)
        return _ensemble_for_fold(task, _configs(task, shapes, settings.penalty, effort), effort)
    # Only the student is bound by the budget.
    room = min(len(data), _TEACHER_SIZE)
    larger = room > _WORTH_A_LARGER_TEACHER * shapes[0].size
    teacher_shapes = _signed(shapes_within(data.inputs, room), data) if larger else shapes
    configs = _configs(task, teacher_shapes, settings.penalty, effort)
    teacher, members = bagged(data, configs, effort.passes, task.seed)
    if len(data) <= effort.process_rows:
        teacher = blend(teacher, process_teacher(data, task.pilot), data.weights)
    labelled = DistillationRows.of(teacher, data, effort.distillation_rows, task.seed)
    students = _students(
        data, labelled, members, shapes, _STUDENT_PASSES * effort.passes, task.seed
    )
    return with_settings(
        _distilled(task, students, labelled, effort.polish), penalty=configs[0].penalty
    )


MLP = Method(
    name="mlp",
    kind="dense",
    fit=fit_mlp,
    settings=MlpSettings,
    advice="mlp",
    monotone=True,
    kernel="adam",
)
