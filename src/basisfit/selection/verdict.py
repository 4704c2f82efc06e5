"""From paired errors to advice, in a plain sentence that names ties."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from msgspec import field

from basisfit.plain import Plain
from basisfit.selection.paired import LEVEL, Pairing, against_best, holm
from basisfit.wording import joined_by_and

Advice = Literal["basis", "mlp", "tie", "linear", "none"]
# A tied method is advised only if its RMSE is at most this many times the best.
CLOSE = 1.15


@dataclass(frozen=True)
class Entrant:
    """A method that finished every repeat.

    `advice` is what to say if it ties with the best, for a baseline, or else if it wins alone.
    A `plain` search found no term of its own kind, so its name would mislead. A formula that the
    user has `given` needed no search, and is preferred to its equals.
    """

    errors: Sequence[float]
    parameters: int
    kind: str
    advice: Advice
    basis: str | None = None
    readable: bool = False
    is_degenerate: bool = False
    given: bool = False

    @property
    def allowance(self) -> float:
        """How many times the best RMSE it may have in a tie. The best of many was also lucky, and
        a formula has a reason beyond these rows.
        """
        return CLOSE**2 if self.given else CLOSE

    @property
    def complexity(self) -> int:
        """A term that was searched for counts twice: once for its choice, once for its size."""
        return self.parameters * (2 if self.kind == "sparse" and not self.given else 1)


class Standing(Plain, frozen=True):
    """A user's formula, whose RMSE is `ratio` times that of the best other contender."""

    as_good: bool
    rival: str
    ratio: float
    p_value: float
    text: str


class Verdict(Plain, frozen=True):
    """`take` is the method that the advice recommends, and `formula` its fit to all rows."""

    best: str
    tied: tuple[str, ...]
    simplest: str
    advice: Advice
    take: str
    text: str
    p_values: dict[str, float]
    better_references: tuple[str, ...]
    formula: str | None = None
    formulas: dict[str, Standing] = field(default_factory=dict)


def rmse_of(entrant: Entrant) -> float:
    return float(np.sqrt(np.mean(entrant.errors)))


def _advice(entrants: Mapping[str, Entrant], group: list[str], floor: float) -> tuple[Advice, str]:
    """A tie can also mean too little evidence, so a method far behind is never advised."""
    least = rmse_of(entrants[group[0]])
    for wanted, most in (("none", CLOSE**2), ("linear", CLOSE)):
        for name in group:
            if entrants[name].advice == wanted and rmse_of(entrants[name]) <= most * least + floor:
                return entrants[name].advice, name
    close = [n for n in group if rmse_of(entrants[n]) <= entrants[n].allowance * least + floor]
    take = min(
        close,
        key=lambda n: (not entrants[n].given, entrants[n].is_degenerate, entrants[n].complexity),
    )
    if len(group) == 1:
        return entrants[take].advice, take
    all_bases = all(entrants[name].advice == "basis" for name in group)
    return "basis" if all_bases and entrants[take].readable else "tie", take


def _evidence(entrants: Mapping[str, Entrant], group: list[str]) -> str:
    best = entrants[group[0]]
    opening = f"{group[0]} has the lowest error (RMSE {rmse_of(best):.3g})"
    if len(group) > 1:
        return f"{opening}, but ties with {joined_by_and(group[1:])}."
    rivals = [name for name in entrants if name != group[0]]
    if not rivals:
        return f"{group[0]} (RMSE {rmse_of(best):.3g}) had no rival."
    second = min(rivals, key=lambda name: rmse_of(entrants[name]))
    wins = int(np.less(best.errors, entrants[second].errors).sum())
    return (
        f"{opening} and beats every rival; the nearest, {second} "
        f"({rmse_of(entrants[second]):.3g}), in {wins} of {len(best.errors)} repeats."
    )


def _advice_text(
    advice: Advice, name: str, entrants: Mapping[str, Entrant], simplest: str, size: str
) -> str:
    entrant, entered = entrants[name], {other.advice for other in entrants.values()}
    if len(entrants) == 1:
        return "Enter more methods to learn whether it suits the data."
    # Without a network to lose to, a basis has shown only that it is the best of those entered.
    claim = (
        f"The data lives in {entrant.basis}"
        if "mlp" in entered
        else f"Of these, the data is closest to {entrant.basis}"
    )
    if entrant.given:
        return f"Take {name}, with {size}."
    among = "these" if name == simplest else "those that come close"
    return {
        "none": "Nothing clearly beats the mean.",
        "linear": "A straight line is enough.",
        "mlp": ("No basis matches the data, so take" if "basis" in entered else "Take")
        + " the MLP.",
        "basis": f"{claim}: take {name}, with {size}.",
        "tie": f"Take the simplest of {among}: {name}, with {size}.",
    }[advice]


def verdict_of(
    entrants: Mapping[str, Entrant], pairing: Pairing, size_of: Callable[[str], str] | None = None
) -> Verdict:
    """At least one entrant must be a contender. `size_of` words the size of the one to take."""
    contenders = {name: e for name, e in entrants.items() if e.kind != "reference"}
    best, p_values = against_best({name: e.errors for name, e in contenders.items()}, pairing)
    tied = [name for name, p in p_values.items() if p >= LEVEL]
    group = [best, *sorted(tied, key=lambda name: rmse_of(contenders[name]))]
    simplest = min(
        group, key=lambda name: (contenders[name].is_degenerate, contenders[name].complexity)
    )
    advice, take = _advice(contenders, group, np.sqrt(pairing.floor))
    size = size_of(take) if size_of else f"{entrants[take].parameters} parameters"
    text = (
        f"{_evidence(contenders, group)} {_advice_text(advice, take, contenders, simplest, size)}"
    )
    if entrants[simplest].complexity < entrants[take].complexity:
        text += f" The errors vary too much to rule out {simplest}; more rows or repeats may."
    references = {name: e for name, e in entrants.items() if name not in contenders}
    against_references = {
        name: pairing.p_value(entrants[best].errors, e.errors) for name, e in references.items()
    }
    better = tuple(name for name, p in holm(against_references).items() if p < LEVEL)
    if better:
        figures = [f"{name} ({rmse_of(references[name]):.3g})" for name in better]
        verb = "is" if len(better) == 1 else "are"
        text += f" Outside the budget, {joined_by_and(figures)} {verb} clearly better: "
        text += "that is the price of a small, smooth model here."
    return Verdict(best, tuple(group[1:]), simplest, advice, take, text, p_values, better)
