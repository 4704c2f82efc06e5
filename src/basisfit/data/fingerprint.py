"""What a model keeps to know its table again, so that no command replaces that table."""

from hashlib import blake2b

import numpy as np

from basisfit.arrays import Bools, Floats
from basisfit.data.schema import Schema
from basisfit.plain import Plain

# Enough values of a target to know its table again after some have been corrected or deleted.
SAMPLED_TARGETS = 16
# Rows hardly ever share a checksum of this length, and any reader of JSON keeps it exact.
_CHECKSUM_BYTES = 6


class Fingerprint(Plain, frozen=True, omit_defaults=True):
    """A few of the target's values, and how the fitted table ended.

    `added_columns` names the columns of basisfit's own output in which the table ended. It is None
    if the table was not read from a file. `left_out` has a checksum of each row that the fit left
    out as an outlier, by which a figure can mark it.
    """

    target_sample: tuple[float, ...] = ()
    added_columns: tuple[str, ...] | None = None
    left_out: tuple[int, ...] = ()

    def were_left_out(self, schema: Schema, x: Floats, y: Floats) -> Bools:
        """Tell which raw rows the fit left out as outliers."""
        if not self.left_out:
            return np.zeros(len(y), bool)
        return np.isin(checksums(schema, x, y), self.left_out)


UNKNOWN_TABLE = Fingerprint()


def checksums(schema: Schema, x: Floats, y: Floats) -> tuple[int, ...]:
    """Return a number for each row, from its target and the inputs that are in use."""
    used = [i for i, column in enumerate(schema.columns) if column.used]
    # All gaps become equal, and adding 0 makes -0 equal to 0.
    rows = np.nan_to_num(np.column_stack([x[:, used], y]), nan=np.inf) + 0.0
    digests = (blake2b(row.tobytes(), digest_size=_CHECKSUM_BYTES) for row in rows.astype("<f8"))
    return tuple(int.from_bytes(each.digest()) for each in digests)


def sample_of(target: Floats) -> tuple[float, ...]:
    """Return a few distinct values, evenly spread, whatever the order of the rows."""
    distinct = np.unique(target)
    places = np.linspace(0, len(distinct) - 1, min(len(distinct), SAMPLED_TARGETS))
    return tuple(distinct[places.round().astype(int)].tolist())
