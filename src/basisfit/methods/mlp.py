"""A tanh network that fills the budget, taught by an ensemble and then polished."""

from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np
from msgspec import Meta

from basisfit.arrays import Floats
from basisfit.data.prepared import Prepared
from basisfit.data.splits import FOLDS, folds
from basisfit.limits import MAX_BUDGET
from basisfit.methods.base import Fit, Method, Settings, Task
from basisfit.methods.linearised import linearised
from basisfit.methods.mlp_teacher import Teacher, blend, ensemble, nearby, process_teacher
from basisfit.methods.mlp_training import Network, search, shapes_within
from basisfit.methods.pilot import Pilot
from basisfit.methods.pinning import Penalty
from basisfit.model.function import Function
from basisfit.seeds import generator
from basisfit.solve.adam import Rows
from basisfit.solve.network import Shape
from basisfit.solve.second_order import mean_square, polish

Width = Annotated[int, Meta(ge=1, le=MAX_BUDGET)]


class MlpSettings(Settings, frozen=True):
    hidden: Width | Annotated[tuple[Width, ...], Meta(min_length=1, max_length=8)] | None = None
    penalty: Penalty | None = None


@dataclass(frozen=True)
class Effort:
    """Passes are rows sent through a network; `polish` is in multiplications."""

    search_folds: int
    search_passes: float
    rounds: int
    member_passes: float
    process_rows: int
    lessons: int
    student_passes: float
    polish: float


QUICK = Effort(2, 6e5, 1, 2e6, 1_500, 4_000, 4e6, 6e9)
FULL = Effort(4, 1.5e6, 2, 6e6, 3_000, 12_000, 1.2e7, 6e10)


@dataclass(frozen=True, eq=False)
class Standardiser:
    """Centres each feature, and gives more range to those that the pilot found to matter."""

    mean: Floats
    factor: Floats

    @classmethod
    def of(cls, pilot: Pilot) -> "Standardiser":
        rows = pilot.data.sample(20_000, 0)
        spread = np.maximum(rows.z.std(axis=0), 0.1)
        relevance = np.sqrt(pilot.kernels[0].sharpness * spread)
        return cls(rows.z.mean(axis=0), relevance / np.sqrt(np.mean(relevance**2)) / spread)

    def __call__(self, z: Floats) -> Floats:
        return (z - self.mean) * self.factor

    def function(self, shape: Shape, flat: Floats) -> Function:
        """The network with this map folded into its first layer."""
        flat = flat.copy()
        weights, bias = shape.split(flat)[0]
        weights *= self.factor
        bias -= weights @ self.mean
        return shape.function(flat)


def _shapes(task: Task, data: Prepared, settings: MlpSettings) -> list[Shape]:
    if settings.hidden is None:
        task.require(data.inputs + 3 + data.bends, f"A network of {data.inputs} inputs")
        return shapes_within(data.inputs, task.budget - data.bends)
    hidden = (settings.hidden,) if isinstance(settings.hidden, int) else settings.hidden
    shape = Shape(data.inputs, hidden)
    task.allow_pinned(shape.size, "This network", MAX_BUDGET)
    return [shape]


def fit_mlp(task: Task, settings: MlpSettings) -> Fit:
    pilot, effort = task.pilot, FULL if task.thorough else QUICK
    data, standard, rng = pilot.data, Standardiser.of(pilot), generator("mlp", task.seed)
    shapes, rows = _shapes(task, data, settings), Rows(standard(data.z), data.y, data.weights)
    splits = folds(data.source, FOLDS, task.seed)[-effort.search_folds :]
    noise = min(pilot.kernels[0].noise * 3, 1)
    recipe = search(shapes, settings.penalty, rows, splits, noise, effort.search_passes, task.seed)
    members, held = [], np.full((effort.rounds, len(data)), np.nan)
    for turn in range(effort.rounds):
        for k, (train, test) in enumerate(folds(data.source, FOLDS, task.seed + 1 + turn)):
            members.append(
                recipe.train(rows[train], effort.member_passes, task.seed + 10 * turn + k)
            )
            held[turn, test] = members[-1](rows.x[test])
    teacher: Teacher = ensemble(members, held.mean(axis=0), standard)
    if len(data) <= effort.process_rows:
        teacher, _ = blend(teacher, process_teacher(pilot), data.y, data.weights)
    drawn = rng.integers(len(data), size=effort.lessons)
    z = np.vstack([data.z, nearby(data.z, standard.factor, drawn, rng)])
    lessons = Rows(standard(z), teacher.predict(z), np.ones(len(z)))
    student: Network = replace(recipe, penalty=1e-7).train(
        lessons, effort.student_passes, task.seed, members[0]
    )
    shape = student.shape
    l2 = 1e-5 * mean_square(shape, student.flat, lessons) * ~shape.is_bias()
    flat = polish(shape, student.flat, lessons, l2, effort.polish)
    function = standard.function(shape, flat)
    free = np.ones(shape.size)
    shape.split(free)[0][0][:] = standard.factor
    variance = max(float(np.nanmean((teacher.held - data.y) ** 2)), 1e-12)
    fit = linearised(data, function, free, np.full(shape.size, variance / np.mean(flat**2)))
    return replace(
        fit,
        held=teacher.held,
        held_leverage=np.nan_to_num(fit.held_leverage),
        settings={"hidden": shape.hidden, "penalty": recipe.penalty},
        start=standard.function(shape, student.start),
    )


MLP = Method("mlp", "dense", fit_mlp, MlpSettings, advice="mlp", compiled=True)
