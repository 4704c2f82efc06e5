"""Arguments that several of the Python functions take alike."""

from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np

from basisfit.api.frames import column_names, from_memory, has_names, is_one_column
from basisfit.arrays import Floats
from basisfit.data.schema import Schema
from basisfit.errors import InputError
from basisfit.messages import Option
from basisfit.tables.naming import find_name

# A seed must fit the 64-bit integers of a model file.
_SEEDS = range(2**63)
# A seed that is drawn is as large as scikit-learn's.
_DRAWN_SEEDS = 2**31


def raw_matrix(schema: Schema, X: Any, target: str = "") -> Floats:
    """Return new rows as a matrix with a model's columns. For one input, X may be 1-D."""
    kinds = schema.kinds
    if len(kinds) == 1 and is_one_column(X):
        X = dict.fromkeys(kinds, X)
    if not has_names(X):
        kinds = {f"x{i}": c.kind for i, c in enumerate(schema.columns, 1) if c.used}
    return schema.matrix(from_memory(X, kinds), target)


def monotone_options(X: Any, monotonic_cst: Any) -> dict[str, list[str]]:
    """Return `increasing` and `decreasing` for scikit-learn's 1, 0 and -1, by position or name."""
    if monotonic_cst is None:
        return {}
    names, signs = column_names(X), monotonic_cst
    if not isinstance(signs, Mapping):
        if np.shape(signs) != (len(names),):
            raise InputError(
                f"monotonic_cst needs one entry for each of the {len(names)} columns of X. "
                "Give a list of 1, 0 and -1, or a dict by name.",
                code="bad-option",
            )
        signs = dict(zip(names, signs, strict=True))
    for name, sign in signs.items():
        find_name(str(name), names)
        if not isinstance(sign, Real) or sign not in (1, 0, -1):
            raise InputError(
                f"monotonic_cst is {sign!r} for {name!r}. Give 1, 0 or -1.", code="bad-option"
            )
    return {
        "increasing": [str(name) for name, sign in signs.items() if sign == 1],
        "decreasing": [str(name) for name, sign in signs.items() if sign == -1],
    }


def seed_of(random_state: Any) -> int:
    """Return a seed. As in scikit-learn, None and a generator give another at each call."""
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(_DRAWN_SEEDS))
    if random_state is None or isinstance(random_state, np.random.Generator):
        return int(np.random.default_rng(random_state).integers(_DRAWN_SEEDS))
    if not isinstance(random_state, Integral) or int(random_state) not in _SEEDS:
        raise InputError(
            f"A seed is a whole number from 0 up; not {random_state!r}. Give one to ",
            Option("random_state"),
            ".",
            code="bad-option",
        )
    return int(random_state)
