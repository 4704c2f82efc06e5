"""New measurements of a model's target, and how a model's noise describes them."""

from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np

from basisfit.arrays import Bools, Floats, Ints
from basisfit.data.likelihood import Binomial
from basisfit.data.measurement import Measured, inverse_variances, shares_and_trials
from basisfit.data.spec import FitSpec
from basisfit.errors import InputError
from basisfit.model.likelihood_interval import Scatter
from basisfit.model.model import ModelRecord
from basisfit.tables.cells.convert import as_kind
from basisfit.tables.naming import matching_names
from basisfit.tables.table import Column, Table


@dataclass(frozen=True, eq=False)
class Observed:
    """The target of some rows as the model predicts it, which for binomial noise is a share.

    `censoring` is -1 or 1 where `y` is only a limit. `trials` and `sigma` are there if the model
    was fitted with such a column, and these rows have it too.
    """

    y: Floats
    censoring: Ints
    trials: Floats | None = None
    sigma: Floats | None = None

    @classmethod
    def exact(cls, y: Floats) -> Self:
        """Return measurements of which none is censored."""
        return cls(y, np.zeros(len(y), int))

    @classmethod
    def of(cls, model: ModelRecord, target: Column, table: Table | None = None) -> Self:
        """Read a target, with what a `table` of the same rows says of its precision."""
        if target.censoring is None:
            target = as_kind(target, "number")
            observed = cls.exact(target.values)
        else:
            observed = cls(target.values, target.censoring)
        spec = model.spec or FitSpec()
        if isinstance(model.uncertainty.likelihood, Binomial):
            return observed._as_shares(target, _column(table, spec.trials), table)
        sigma = _column(table, spec.sigma)
        if sigma is None or np.isnan(sigma.values[~np.isnan(target.values)]).any():
            return observed
        inverse_variances(sigma, _present(target, sigma, table))
        return replace(observed, sigma=sigma.values)

    def _as_shares(self, target: Column, trials: Column | None, table: Table | None) -> Self:
        if trials is None:
            if ((self.y < 0) | (self.y > 1)).any():
                raise InputError(
                    f"The model predicts a probability, but {target.name!r} is not between 0 and "
                    "1. Add the column of trials that it was fitted with, or give each row's "
                    "share of successes.",
                    code="no-trials",
                )
            return self
        rows = _present(target, trials, table)
        shares = np.full(len(self.y), np.nan)
        shares[rows.kept], _ = shares_and_trials(target, trials, rows)
        return replace(self, y=shares, trials=trials.values)

    def __getitem__(self, rows: Bools | Ints) -> Self:
        arrays = {field.name: getattr(self, field.name) for field in fields(self)}
        return type(self)(**{name: own[rows] for name, own in arrays.items() if own is not None})

    def scatter(self, model: ModelRecord, x: Floats) -> Scatter | None:
        """Return the deviations to expect in these very rows, unless `bands` give them already."""
        likelihood = model.uncertainty.likelihood
        noise = model.provenance.noise
        if self.sigma is not None and model.output.is_linear and noise.dispersion is not None:
            if noise.uncertain_inputs:
                return None
            widening = np.sqrt(noise.dispersion) if noise.overdispersed else 1.0
            return model.scatter(x)._replace(noise_sd=widening * self.sigma)
        if likelihood.kind == "constant":
            return None
        scatter = model.scatter(x)
        if isinstance(likelihood, Binomial) and self.trials is not None:
            noise_sd = scatter.noise_sd * np.sqrt(likelihood.trials / self.trials)
            return scatter._replace(noise_sd=noise_sd)
        return scatter

    def interval(self, model: ModelRecord, x: Floats, level: float) -> tuple[Floats, Floats]:
        """Return prediction intervals for these very rows, with their own trials or sigma."""
        scatter = self.scatter(model, x)
        if scatter is None:
            return model.interval(x, level)
        k = model.uncertainty.calibration.multiplier(level)
        likelihoods = [(np.ones(len(x), bool), model.uncertainty.likelihood)]
        if self.trials is not None:
            counts = np.unique(self.trials).tolist()
            likelihoods = [(self.trials == count, Binomial(int(count))) for count in counts]

        lower, upper = np.empty((2, len(x)))
        for rows, likelihood in likelihoods:
            own = Scatter(*(part[rows] for part in scatter))
            lower[rows] = own.quantile(likelihood, model.output, -k)
            upper[rows] = own.quantile(likelihood, model.output, k)
        return lower, upper


def _column(table: Table | None, name: str | None) -> Column | None:
    if table is None or name is None or not matching_names(name, table.names):
        return None
    return as_kind(table.column(name), "number")


def _present(target: Column, other: Column, table: Table | None) -> Measured:
    """Return the rows in which both columns have a value."""
    kept = ~np.isnan(target.values + other.values)
    if table is None or table.lines is None:
        return Measured(kept, np.flatnonzero(kept) + 1, "row")
    return Measured(kept, table.lines[kept], "line")
