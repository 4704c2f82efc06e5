"""From what a Python user passes to our own tables and datasets."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from itertools import pairwise
from numbers import Integral, Real
from typing import Any

import numpy as np

from basisfit.api.frames import column_from, from_memory, has_names
from basisfit.arrays import Floats
from basisfit.data.constraints import Constraints
from basisfit.data.dataset import Dataset
from basisfit.data.formulas import NO_FORMULAS, Formulas
from basisfit.data.roles import Extras, from_columns
from basisfit.data.schema import Schema
from basisfit.errors import InputError
from basisfit.tables.naming import find_name
from basisfit.tables.table import Column


def raw_matrix(schema: Schema, X: Any, target: str = "") -> Floats:
    kinds = schema.kinds
    if not has_names(X):
        kinds = {f"x{i}": c.kind for i, c in enumerate(schema.columns, 1) if c.used}
    return schema.matrix(from_memory(X, kinds), target)


def _targets(y: Any) -> list[Column]:
    if y is None:
        raise InputError("Fitting requires y to be passed, but the target y is None.")
    if len(getattr(y, "shape", ())) != 2 or y.shape[1] == 1:
        return [column_from(y, "y")]
    table = from_memory(y)
    return [c if table.named else replace(c, name=f"y{i}") for i, c in enumerate(table.columns, 1)]


def _check_indexes(**given: Any) -> None:
    """Rows are paired by position, as in scikit-learn. Unlike indexes hint that one was sorted."""
    indexes = {name: data.index for name, data in given.items() if hasattr(data, "iloc")}
    for (name, index), (other, its) in pairwise(indexes.items()):
        if len(index) == len(its) and not index.equals(its):
            warnings.warn(
                f"{name} and {other} have unlike pandas indexes, but their rows are paired by "
                f"position. To pair them by index, give {other}.loc[{name}.index]; if the order is "
                f"right, give {other}.to_numpy().",
                stacklevel=4,
            )


def datasets_of(
    X: Any,
    y: Any,
    weights: Any = None,
    groups: Any = None,
    order: Any = None,
    robust: bool = False,
    formulas: Formulas = NO_FORMULAS,
) -> list[Dataset]:
    """A dataset for each column of y."""
    table, targets = from_memory(X), _targets(y)
    _check_indexes(X=X, y=y, sample_weight=weights, groups=groups, order=order)
    if not table.rows:
        raise InputError("X has 0 samples. Give at least 2 rows.")
    if isinstance(weights, int | float):
        weights = np.full(table.rows, weights)
    given = (weights, "sample_weight"), (groups, "groups"), (order, "order")
    extras = Extras(
        *(None if values is None else column_from(values, name) for values, name in given)
    )
    notes = formulas.notes(table.names, [t.name for t in targets if t.name not in table.names])
    table = replace(table, notes=(*table.notes, *notes))
    return [from_columns(table, y, extras, bool(robust), formulas=formulas) for y in targets]


def constrained(
    data: Dataset, monotonic_cst: Any, target_range: Any, tolerance: Any = None
) -> Dataset:
    """`monotonic_cst` is as in scikit-learn: 1, 0 or -1, by position or in a dict by name."""
    names, signs = data.schema.names, {} if monotonic_cst is None else monotonic_cst
    if not isinstance(signs, Mapping):
        if np.shape(signs) != (len(names),):
            raise InputError(
                f"monotonic_cst needs one entry for each of the {len(names)} columns of X. "
                "Give a list of 1, 0 and -1, or a dict by name."
            )
        signs = dict(zip(names, signs, strict=True))
    for name, sign in signs.items():
        find_name(str(name), names)
        if not isinstance(sign, Real) or sign not in (1, 0, -1):
            raise InputError(f"monotonic_cst is {sign!r} for {name!r}. Give 1, 0 or -1.")
    up, down = ([str(name) for name in signs if signs[name] == sign] for sign in (1, -1))
    checked = Constraints.checked(data.schema, data.target, up, down, target_range, tolerance)
    return replace(data, constraints=checked)


def seed_of(random_state: Any) -> int:
    """As in scikit-learn, None and a generator give another seed at each call."""
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(2**31))
    if random_state is None or isinstance(random_state, np.random.Generator):
        return int(np.random.default_rng(random_state).integers(2**31))
    if not isinstance(random_state, Integral) or not 0 <= int(random_state) < 2**63:
        raise InputError(f"A seed is a whole number from 0 up; not {random_state!r}.")
    return int(random_state)
