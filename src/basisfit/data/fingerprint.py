"""What a model keeps to know its table again, so that no command replaces that table."""

import numpy as np

from basisfit.arrays import Floats
from basisfit.plain import Plain

# Enough values of a target to know its table again after some have been corrected or deleted.
SAMPLED_TARGETS = 16


class Fingerprint(Plain, frozen=True, omit_defaults=True):
    """A few of the target's values, and how the fitted table ended.

    `added_columns` names the columns of basisfit's own output in which the table ended. It is None
    if the table was not read from a file.
    """

    target_sample: tuple[float, ...] = ()
    added_columns: tuple[str, ...] | None = None


UNKNOWN_TABLE = Fingerprint()


def sample_of(target: Floats) -> tuple[float, ...]:
    """Return a few distinct values, evenly spread, whatever the order of the rows."""
    distinct = np.unique(target)
    places = np.linspace(0, len(distinct) - 1, min(len(distinct), SAMPLED_TARGETS))
    return tuple(distinct[places.round().astype(int)].tolist())
