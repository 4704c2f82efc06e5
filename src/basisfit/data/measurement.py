"""The columns that say how the target was measured: its sigma or trials, and the inputs' sigmas."""

from dataclasses import dataclass, replace

import numpy as np

from basisfit.arrays import Bools, Floats, Ints
from basisfit.data.noise_options import are_counts
from basisfit.data.spec import FitSpec
from basisfit.data.usable_rows import Extras
from basisfit.errors import InputError
from basisfit.messages import Option, Part
from basisfit.tables.table import Column
from basisfit.wording import rows_listed

# A sigma beyond these sizes has a square that overflows or vanishes.
_MIN_SIGMA = 1e-140
_MAX_SIGMA = 1e140


@dataclass(frozen=True, eq=False)
class Measured:
    """The rows of a table that are `kept` for a fit, with their `lines` for messages."""

    kept: Bools
    lines: Ints
    line_word: str

    def values_of(self, column: Column) -> Floats:
        return column.values[self.kept]

    def refuse(self, column: Column, faults: Bools, reason: str, *cure: Part) -> None:
        """Raise an error that names the rows with a fault in this column, if there are any."""
        if not faults.any():
            return
        value = self.values_of(column)[faults][0]
        such = "is" if np.count_nonzero(faults) == 1 else "has values such as"
        where = rows_listed(self.lines[faults].tolist(), self.line_word)
        raise InputError(
            f"{column.name!r} {such} {value:g} in {where}, but {reason}. ",
            *cure,
            ".",
            code="bad-measurement",
        )


def inverse_variances(sigma: Column, rows: Measured) -> Floats:
    """Return one over each row's variance, and refuse a sigma that no measurement has."""
    values = rows.values_of(sigma)
    rows.refuse(
        sigma,
        values <= 0,
        "a standard deviation is above 0",
        "Give the instrument's resolution there, or empty the cell to leave the row out",
    )
    is_extreme = (values < _MIN_SIGMA) | (values > _MAX_SIGMA)
    rows.refuse(sigma, is_extreme, "its square overflows or vanishes", "Use another unit")
    return 1 / values**2


def shares_and_trials(
    target: Column, trials: Column | None, rows: Measured
) -> tuple[Floats, Floats]:
    """Return the share of successes in each row, and its trials, of which the default is 1."""
    successes = rows.values_of(target)
    rows.refuse(
        target,
        ~are_counts(successes),
        "a count of successes is a whole number from 0 up",
        "Give the count, not a share or a percentage, and the number tried with ",
        Option("trials"),
    )
    if trials is None:
        cure = "Name the column with the number tried in ", Option("trials")
        rows.refuse(target, successes > 1, "a single trial gives 0 or 1", *cure)
        return successes, np.ones(len(successes))

    counts = rows.values_of(trials)
    reason = "a number of trials is a whole number from 1 up"
    is_wrong = ~are_counts(counts) | (counts == 0)
    rows.refuse(trials, is_wrong, reason, "Correct it, or empty the cell to leave the row out")
    rows.refuse(
        target,
        successes > counts,
        f"there cannot be more successes than {trials.name!r} has trials",
        "Correct either. The trials are the successes and the failures together",
    )
    return successes / counts, counts


def target_and_weights(
    target: Column, extras: Extras, spec: FitSpec, rows: Measured
) -> tuple[Column, Floats | None]:
    """Return the target of the rows as it is fitted, and their weights, if they have any."""
    censoring = None if target.censoring is None else target.censoring[rows.kept]
    if censoring is not None and not censoring.any():
        censoring = None
    values = rows.values_of(target)
    weights = None
    if spec.noise_kind == "binomial":
        values, weights = shares_and_trials(target, extras.trials, rows)
    elif extras.sigma is not None:
        weights = inverse_variances(extras.sigma, rows)
    elif extras.weights is not None:
        weights = rows.values_of(extras.weights)
    return replace(target, values=values, censoring=censoring), weights


def input_sigmas(inputs: list[Column], extras: Extras, rows: Measured) -> Floats | None:
    """Return the known deviation of each input as (rows, columns), which is 0 for an exact one."""
    if not extras.input_sigmas:
        return None
    numeric = [column.name for column in inputs if column.kind in ("number", "date")]
    names = [column.name for column in inputs]
    sigmas = np.zeros((len(rows.lines), len(inputs)))
    for name, column in extras.input_sigmas.items():
        if name not in numeric:
            raise InputError(
                Option("input_sigma"),
                f" is given for {name!r}, which is no numeric input of this fit. "
                f"Choose among {', '.join(map(repr, numeric))}.",
                code="unknown-column",
            )
        values = rows.values_of(column)
        reason = "a standard deviation is never negative"
        rows.refuse(column, values < 0, reason, "Correct it; 0 stands for an exact input")
        sigmas[:, names.index(name)] = values
    return sigmas


def check_noise_options(spec: FitSpec, extras: Extras) -> None:
    """Refuse options on the noise that contradict each other."""
    columns = {"weights": extras.weights, "sigma": extras.sigma, "trials": extras.trials}
    given = [name for name, column in columns.items() if column is not None]
    if len(given) > 1:
        raise InputError(
            Option(given[0]),
            " and ",
            Option(given[1]),
            " both say how precise each row is. Give one of the two.",
            code="conflicting-options",
        )

    if extras.input_sigmas:
        given.append("input_sigma")
    kinds_that_suit = {
        "weights": ("auto", "constant", "proportional", "lognormal"),
        "sigma": ("auto", "constant"),
        "input_sigma": ("auto", "constant"),
        "trials": ("binomial",),
    }
    for name in given:
        if spec.noise_kind not in kinds_that_suit[name]:
            raise InputError(
                Option(name),
                " and ",
                Option("noise", spec.noise_kind),
                " describe different kinds of noise. Give one of the two.",
                code="conflicting-options",
            )
