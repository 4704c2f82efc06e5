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

    `advice` is what to say if it ties with the best, for a baseline, or else if it wins alone. A
    search `is_degenerate` if it found no term of its own kind, so that its name would mislead. A
    formula that the user has `given` needed no search, and is preferred to its equals.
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
        """The multiple of the best RMSE that it may have in a tie.

        A formula is allowed more: the best of many was also lucky, and a formula has a reason
        beyond these rows.
        """
        return CLOSE**2 if self.given else CLOSE

    @property
    def complexity(self) -> int:
        """The number of parameters, in which one that was searched for counts twice."""
        was_searched = self.kind == "sparse" and not self.given
        return 2 * self.parameters if was_searched else self.parameters


class Standing(Plain, frozen=True):
    """A user's formula, whose RMSE is `ratio` times that of the best other contender, if any.

    Its `aicc` is that of its fit to all rows. `nested_p_value` tests it against the user's first
    formula, where one is a special case of the other.
    """

    as_good: bool | None = None
    rival: str | None = None
    ratio: float | None = None
    p_value: float | None = None
    text: str = ""
    aicc: float | None = None
    nested_p_value: float | None = None


class Verdict(Plain, frozen=True):
    """The outcome of a contest.

    `take` is the method that the advice recommends, and `formula` its fit to all rows.
    """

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
    """Return the root of an entrant's mean squared error over all repeats."""
    return float(np.sqrt(np.mean(entrant.errors)))


def _simplicity(entrant: Entrant) -> tuple[bool, int]:
    """Return a key that sorts the simplest entrant first, and degenerate ones last."""
    return entrant.is_degenerate, entrant.complexity


def _advice(
    entrants: Mapping[str, Entrant], leaders: list[str], rounding: float
) -> tuple[Advice, str]:
    """Return the advice and the method to take. `leaders` are the best and those that tie with it.

    A tie can also mean too little evidence, so a method that is far behind is never advised.
    """
    best_rmse = rmse_of(entrants[leaders[0]])

    def is_within(name: str, ratio: float) -> bool:
        return rmse_of(entrants[name]) <= ratio * best_rmse + rounding

    for baseline, max_ratio in (("none", CLOSE**2), ("linear", CLOSE)):
        for name in leaders:
            if entrants[name].advice == baseline and is_within(name, max_ratio):
                return entrants[name].advice, name
    close = [name for name in leaders if is_within(name, entrants[name].allowance)]
    formulas = [name for name in close if entrants[name].given]
    take = min(formulas or close, key=lambda name: _simplicity(entrants[name]))
    if len(leaders) == 1:
        return entrants[take].advice, take
    only_bases_tie = all(entrants[name].advice == "basis" for name in leaders)
    if only_bases_tie and entrants[take].readable:
        return "basis", take
    return "tie", take


def _evidence_text(entrants: Mapping[str, Entrant], leaders: list[str]) -> str:
    """Return the sentence that says which method is best, and how clearly."""
    best_name, *tied = leaders
    best = entrants[best_name]
    opening = f"{best_name} has the lowest error (RMSE {rmse_of(best):.3g})"
    if tied:
        return f"{opening}, but ties with {joined_by_and(tied)}."
    rivals = [name for name in entrants if name != best_name]
    if not rivals:
        return f"{best_name} (RMSE {rmse_of(best):.3g}) had no rival."
    second = min(rivals, key=lambda name: rmse_of(entrants[name]))
    wins = np.count_nonzero(np.less(best.errors, entrants[second].errors))
    return (
        f"{opening} and beats every rival; the nearest, {second} "
        f"({rmse_of(entrants[second]):.3g}), in {wins} of {len(best.errors)} repeats."
    )


def _advice_text(
    advice: Advice, entrants: Mapping[str, Entrant], *, take: str, simplest: str, size: str
) -> str:
    """Return the sentence that says which method to take."""
    entrant = entrants[take]
    entered = {other.advice for other in entrants.values()}
    if len(entrants) == 1:
        return "Enter more methods to learn whether it suits the data."
    if entrant.given:
        return f"Take {take}, with {size}."
    match advice:
        case "none":
            return "Nothing clearly beats the mean."
        case "linear":
            return "A straight line is enough."
        case "mlp":
            if "basis" in entered:
                return "No basis matches the data, so take the MLP."
            return "Take the MLP."
        case "basis":
            if "mlp" in entered:
                return f"The data lives in {entrant.basis}: take {take}, with {size}."
            # Without a network to lose to, a basis has shown only that it is the best one entered.
            return f"Of these, the data is closest to {entrant.basis}: take {take}, with {size}."
        case "tie":
            among = "these" if take == simplest else "those that come close"
            return f"Take the simplest of {among}: {take}, with {size}."


def _better_references(
    best: Entrant, entrants: Mapping[str, Entrant], pairing: Pairing
) -> tuple[str, ...]:
    """Return the references whose error is significantly lower than the best contender's."""
    p_values = {
        name: pairing.p_value(best.errors, entrant.errors)
        for name, entrant in entrants.items()
        if entrant.kind == "reference"
    }
    return tuple(name for name, p_value in holm(p_values).items() if p_value < LEVEL)


def _references_text(names: Sequence[str], entrants: Mapping[str, Entrant]) -> str:
    figures = [f"{name} ({rmse_of(entrants[name]):.3g})" for name in names]
    verb = "is" if len(names) == 1 else "are"
    return (
        f"Outside the budget, {joined_by_and(figures)} {verb} clearly better: "
        "that is the price of a small, smooth model here."
    )


def verdict_of(
    entrants: Mapping[str, Entrant], pairing: Pairing, size_of: Callable[[str], str] | None = None
) -> Verdict:
    """Return the verdict on entrants of which at least one is a contender.

    `size_of` puts the size of the method to take into words.
    """
    contenders = {name: each for name, each in entrants.items() if each.kind != "reference"}
    errors = {name: each.errors for name, each in contenders.items()}
    best, p_values = against_best(errors, pairing)
    tied = [name for name, p_value in p_values.items() if p_value >= LEVEL]
    tied.sort(key=lambda name: rmse_of(contenders[name]))
    leaders = [best, *tied]
    simplest = min(leaders, key=lambda name: _simplicity(contenders[name]))
    advice, take = _advice(contenders, leaders, rounding=np.sqrt(pairing.floor))
    better_references = _better_references(entrants[best], entrants, pairing)

    size = size_of(take) if size_of else f"{entrants[take].parameters} parameters"
    sentences = [
        _evidence_text(contenders, leaders),
        _advice_text(advice, contenders, take=take, simplest=simplest, size=size),
    ]
    if entrants[simplest].complexity < entrants[take].complexity:
        sentences.append(
            f"The errors vary too much to rule out {simplest}; more rows or repeats may."
        )
    if better_references:
        sentences.append(_references_text(better_references, entrants))
    return Verdict(
        best=best,
        tied=tuple(tied),
        simplest=simplest,
        advice=advice,
        take=take,
        text=" ".join(sentences),
        p_values=p_values,
        better_references=better_references,
    )
