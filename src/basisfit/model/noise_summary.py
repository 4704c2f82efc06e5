"""What a model says of its noise, in its JSON and in words."""

from basisfit.data.likelihood import Kind
from basisfit.plain import Plain
from basisfit.wording import counted, figure, joined_by_and


class NoiseSummary(Plain, frozen=True):
    """The noise that a fit assumed, and the size that it found.

    Attributes
    ----------
    kind, chosen
        The kind of noise, and whether the rows chose it in place of the user.
    predicts
        What the curve is of a new measurement: its "mean", "median" or "probability".
    sd
        The estimated deviation of a row of weight 1: as a share of the curve for proportional
        noise, and in the natural logarithm for lognormal noise. It is None where it was known.
    floor
        Proportional noise is `sd * hypot(floor, curve)`.
    known_sigma, uncertain_inputs
        Whether the user gave each row's deviation, and the inputs whose deviations were given.
    dispersion, overdispersed
        Chi-squared for each degree of freedom, where the size of the noise is known; and whether
        it is so large that prediction intervals were widened by its square root. For counts, the
        standard errors were too.
    trials
        The number of trials in the new row that a binomial prediction interval is for.
    censored
        The number of censored rows.
    """

    kind: Kind = "constant"
    chosen: bool = False
    predicts: str = "mean"
    sd: float | None = None
    floor: float = 0.0
    known_sigma: bool = False
    uncertain_inputs: tuple[str, ...] = ()
    dispersion: float | None = None
    overdispersed: bool = False
    trials: int | None = None
    censored: int = 0

    def _kind_in_words(self) -> str | None:
        size = "" if self.sd is None else f"{figure(100 * self.sd, 2)}% of "
        if self.kind == "proportional" and self.floor:
            least = "a floor" if self.sd is None else figure(self.sd * self.floor, 2)
            return f"proportional: {size}the curve, levelling off at {least} near 0"
        if self.kind == "proportional":
            return f"proportional: {size}the curve"
        if self.kind == "lognormal":
            size = "" if self.sd is None else f", with an sd of {figure(self.sd)} in the logarithm"
            return f"lognormal{size}; the formula gives the median"
        if self.kind == "poisson":
            return "Poisson; the formula gives the mean count"
        if self.kind == "binomial":
            return "binomial; the formula gives the probability of a success"
        if self.known_sigma:
            return "normal, with the given sigma of each row"
        return "normal, of constant size" if self.censored or self.uncertain_inputs else None

    def sentences(self) -> str | None:
        """Return the noise in words, or None for the constant noise that goes without saying."""
        kind = self._kind_in_words()
        if kind is None:
            return None
        parts = [f"The noise{', as the rows show it,' if self.chosen else ''} is {kind}."]
        if self.uncertain_inputs:
            parts.append(
                f"The fit allows for the errors in {joined_by_and(self.uncertain_inputs)}."
            )
        if self.censored:
            parts.append(f"The fit allows for {counted(self.censored, 'censored value')}.")
        return " ".join(parts)
