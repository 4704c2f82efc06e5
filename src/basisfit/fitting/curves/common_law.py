"""One named law for all curves, chosen by the sum of what each curve says for it.

Eight curves that each lean slightly to one law are together sure of it. A curve's own evidence is
the wrong term of that sum, since it charges each constant for a vague prior, whereas the curves of
one experiment have constants that are alike. So the vague prior is paid once, and each curve pays
only Akaike's price: twice what a needless constant gains by chance.
"""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import digamma, softmax

from basisfit.data.dataset import Dataset
from basisfit.data.noise_choice import log_odds_against, support_for
from basisfit.errors import InputError
from basisfit.fitting.curves.batches import Workers, spread_positions
from basisfit.messages import Note, Option
from basisfit.methods.law.inputs import numeric_inputs
from basisfit.methods.law.named import LAWS, NO_LAW
from basisfit.methods.law.survey import Scored, Survey
from basisfit.wording import counted, joined_by_and

# Up to this many curves are searched for laws, and each puts forward its best few.
_NOMINATING_CURVES = 8
_NOMINEES_PER_CURVE = 3
# Up to this many curves then weigh those laws. More seldom change the order.
_WEIGHING_CURVES = 32
# In a screen most curves are flat and say nothing, so the sample is of those that vary most.
_MOST_VARYING_SHARE = 0.25
# A curve counts by at most this many nats against a law, so that one odd curve cannot decide.
_MAX_NATS_AGAINST = 20.0
# A curve has a say if some law beats a level by this many nats.
_NATS_FOR_A_RESPONSE = 2.0
# The nats that a constant costs once for all curves, for not being known beforehand.
_NATS_PER_CONSTANT = 2.0
# A note names the other laws that have at least this share of the weight.
_NOTABLE_WEIGHT = 0.02
# The law of curves that all lack a response, which still gives each a slope with its interval.
_LAW_OF_NO_RESPONSE = "line"


class _Candidate(NamedTuple):
    """A law of some columns, under one kind of noise."""

    name: str
    inputs: tuple[str, ...]
    noise: str


class _Weighed(NamedTuple):
    """What one curve says of a candidate.

    `log_evidence` is that of the curve alone, and `score` is its term of the sum over all curves.
    `log_prior` is the candidate's, and `constants` is how many it has.
    """

    log_evidence: float
    score: float
    log_prior: float
    constants: int

    @classmethod
    def of(cls, law: Scored) -> "_Weighed":
        rows = len(law.rows)
        constants = len(law.values)
        support = support_for(law.likelihood, law.rows, law.curve)
        log_likelihood = support + log_odds_against(law.likelihood)
        chance_gain = constants / 2
        if not (law.rows.has_sigma or law.likelihood.is_for_counts):
            chance_gain = rows / 2 * float(digamma(rows / 2) - digamma((rows - constants) / 2))
        return cls(law.log_evidence, log_likelihood - 2 * chance_gain, law.log_prior, constants)


Ballot = dict[_Candidate, _Weighed]


class CommonLaw(NamedTuple):
    """The name of the chosen law, its input columns, and the note on how sure the choice is."""

    name: str
    inputs: tuple[str, ...]
    note: Note


def _ballot(rows: Dataset, among: Sequence[str] | None) -> Ballot:
    """Return what one curve says of the laws of each of its inputs, and of them all together."""
    inputs = numeric_inputs(rows)
    if not inputs or not np.ptp(rows.y):
        return {}
    survey = Survey(rows)
    laws = [NO_LAW, *(LAWS[name] for name in among)] if among else None
    ballot: Ballot = {}
    for chosen in dict.fromkeys([*((each,) for each in inputs), tuple(inputs)]):
        with np.errstate(all="ignore"):
            found = survey.ranked(list(chosen), laws)
        for each in found:
            columns = tuple(own.column for own in chosen)
            candidate = _Candidate(each.law.name, columns, each.likelihood.kind)
            if candidate not in ballot and np.isfinite((weighed := _Weighed.of(each)).score):
                ballot[candidate] = weighed
    return ballot


def _ballots(among: Sequence[str] | None, curves: Sequence[Dataset]) -> list[Ballot]:
    return [_ballot(rows, among) for rows in curves]


def _with_a_response(ballots: Sequence[Ballot]) -> list[Ballot]:
    """Return the ballots of the curves that some law fits better than a level, less the level."""
    found = []
    for ballot in ballots:
        laws = {key: own for key, own in ballot.items() if key.name != NO_LAW.name}
        level = max((ballot[key].log_evidence for key in ballot.keys() - laws), default=-np.inf)
        if any(own.log_evidence > level + _NATS_FOR_A_RESPONSE for own in laws.values()):
            found.append(laws)
    return found


def _nominees(ballots: Sequence[Ballot]) -> list[str]:
    names = []
    for ballot in ballots:
        by_evidence = {key: own.log_evidence + own.log_prior for key, own in ballot.items()}
        by_score = {key: own.score + own.log_prior for key, own in ballot.items()}
        for merits in (by_evidence, by_score):
            ranked = sorted(merits, key=merits.__getitem__, reverse=True)
            names += list(dict.fromkeys(key.name for key in ranked))[:_NOMINEES_PER_CURVE]
    return list(dict.fromkeys(names))


def _weights(ballots: Sequence[Ballot]) -> dict[tuple[str, tuple[str, ...]], float]:
    """Return the posterior probability of each law with its inputs, the likeliest first."""
    # Real curves share their departures from a law, so a rare law must gain more from more curves.
    prior_weight = np.sqrt(len(ballots))
    totals = {
        key: prior_weight * own.log_prior - _NATS_PER_CONSTANT * own.constants
        for ballot in ballots
        for key, own in ballot.items()
    }
    for ballot in ballots:
        scores = [own.score for own in ballot.values()]
        floor = max(scores) - _MAX_NATS_AGAINST
        for key in totals:
            # A law whose constants the curve cannot show counts as its worst law does.
            totals[key] += max(ballot[key].score if key in ballot else min(scores), floor)
    weights: dict[tuple[str, tuple[str, ...]], float] = defaultdict(float)
    for key, weight in zip(totals, softmax(list(totals.values())).tolist(), strict=True):
        weights[key.name, key.inputs] += weight
    return dict(sorted(weights.items(), key=lambda pair: -pair[1]))


def _note(name: str, rivals: Sequence[str], curves: int) -> Note:
    chosen = f"The law {name} was chosen on the evidence of {counted(curves, 'curve')} together."
    if not rivals:
        return Note("common-law", f"{chosen} No other named law comes near it.")
    return Note(
        "common-law",
        f"{chosen} The rows also allow {joined_by_and(rivals)}. To fit a law by name, give ",
        Option("settings", {"name": rivals[0]}),
        ".",
    )


def _sample(curves: Sequence[Dataset], count: int) -> list[Dataset]:
    """Return up to so many curves, at even steps among those whose targets vary most."""
    by_spread = sorted(curves, key=lambda rows: -float(np.std(rows.y)))
    varying = by_spread[: max(_WEIGHING_CURVES, round(_MOST_VARYING_SHARE * len(curves)))]
    return [varying[k] for k in spread_positions(len(varying), count)]


def _voted(
    curves: Sequence[Dataset], among: Sequence[str] | None, workers: Workers, doing: str
) -> list[Ballot]:
    singly = [[k] for k in range(len(curves))]
    return _with_a_response(workers.each(partial(_ballots, among), curves, singly, doing))


def common_law(curves: Sequence[Dataset], workers: Workers) -> CommonLaw:
    """Return the named law that the curves together support best."""
    nominees = _nominees(_voted(_sample(curves, _NOMINATING_CURVES), None, workers, "Trying laws"))
    sample = _sample(curves, _WEIGHING_CURVES)
    ballots = _voted(sample, nominees, workers, "Weighing laws") if nominees else []
    if ballots:
        weights = _weights(ballots)
        (name, inputs), *others = weights
        rivals = [key[0] for key in others if weights[key] >= _NOTABLE_WEIGHT and key[0] != name]
        return CommonLaw(name, inputs, _note(name, list(dict.fromkeys(rivals)), len(ballots)))

    names = [curves[0].schema.names[j] for j in curves[0].numeric]
    if len(names) > 1:
        raise InputError(
            f"No law of {joined_by_and(names)} fits the curves better than a level. Name the "
            "curves' input with ",
            Option("inputs"),
            ", or give ",
            Option("formula"),
            ".",
            code="no-law",
        )
    text = "No named law fits the curves better than a level, so each is given a straight line."
    return CommonLaw(_LAW_OF_NO_RESPONSE, tuple(names), Note("no-law", text))
