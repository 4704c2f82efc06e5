"""`optimize`: the best setting of some models' inputs."""

import os
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import Any

from basisfit.api.inputs import seed_of
from basisfit.api.model import Model, record_of
from basisfit.api.records import Answer
from basisfit.errors import InputError
from basisfit.messages import Option
from basisfit.model import file
from basisfit.model.model import ModelRecord
from basisfit.report.answer_text import optimum_text
from basisfit.use.aims import Aim
from basisfit.use.limits import InputOptions
from basisfit.use.optimum import optimum


def checked_mapping(given: Any, name: str, example: str) -> Mapping[Any, Any]:
    """Return the dict that the option of this `name` was given. None stands for an empty one."""
    if given is None:
        return {}
    if not isinstance(given, Mapping):
        raise InputError(Option(name), f" takes a dict, like {example}.", code="bad-option")
    return given


def condition_texts(subject_to: Any) -> tuple[str, ...]:
    """Return the texts of the conditions, given one, several or None."""
    texts = _as_list(subject_to)
    if not all(isinstance(text, str) for text in texts):
        raise InputError(
            Option("subject_to"),
            ' takes a text or a list of texts, like "a + b <= 0.8".',
            code="bad-option",
        )
    return tuple(texts)


def input_options(
    fix: Any, within: Any, whole: Any, subject_to: Any = None, continuous: Any = None
) -> InputOptions:
    """Return what the user says of the inputs: values, ranges, counts and conditions."""
    counts = checked_mapping(whole, "whole", '{"passes": True}')
    return InputOptions(
        checked_mapping(fix, "fix", '{"time": 85}'),
        checked_mapping(within, "within", '{"time": (80, 90)}'),
        {**counts, **dict.fromkeys(_as_list(continuous), False)},
        condition_texts(subject_to),
    )


def _as_list(given: Any) -> list[Any]:
    if given is None:
        return []
    is_single = isinstance(given, str | os.PathLike) or not isinstance(given, Iterable)
    return [given] if is_single else list(given)


def best_setting(
    maximize: Sequence[Any],
    minimize: Sequence[Any],
    hit: Iterable[tuple[Any, Any]],
    keep: Iterable[tuple[Any, Any]],
    inputs: InputOptions,
    level: float,
    seed: int,
) -> Answer:
    """Optimise for any front. `hit` and `keep` are pairs, in which a model may come twice."""
    # A file that is named twice is opened once, so that its aims are seen to be of one model.
    opened = cache(file.load)

    def record(model: Any) -> ModelRecord:
        return opened(model) if isinstance(model, str) else record_of(model)

    aims = [Aim("maximize", record(model)) for model in maximize]
    aims += [Aim("minimize", record(model)) for model in minimize]
    aims += [Aim.hit(record(model), value) for model, value in hit]
    aims += [Aim.keep(record(model), ends) for model, ends in keep]
    found = optimum(aims, inputs, level, seed)
    return Answer(found, optimum_text(found))


def optimize(
    maximize: Iterable[Model] | Model = (),
    minimize: Iterable[Model] | Model = (),
    hit: Mapping[Model, float] | None = None,
    keep: Mapping[Model, tuple[float | None, float | None]] | None = None,
    fix: Mapping[str, Any] | None = None,
    within: Mapping[str, tuple[Any, Any]] | None = None,
    *,
    whole: Mapping[str, bool] | None = None,
    continuous: Iterable[str] | str = (),
    subject_to: Iterable[str] | str = (),
    level: float = 0.9,
    random_state: Any = 0,
) -> Answer:
    """Find the best setting of the inputs of some models, or the input for a reading.

    The setting stays in the region that the rows cover, keeps the sum of a mixture, and has whole
    numbers for counts.

    Parameters
    ----------
    maximize, minimize : Model or list of Model
        Predictions to make high or low. Several are combined by their desirability.
    hit : dict from Model to float
        Values to reach. With one of them and one free input, this is inverse prediction.
    keep : dict from Model to (low, high)
        Ranges in which predictions must stay. An end may be None.
    fix : dict
        Inputs to hold at a value, by name.
    within : dict
        The range to search, for some inputs. It may go beyond the rows.
    whole : dict from name to bool
        Which inputs are counts, where the rows mislead.
    continuous : str or list of str
        Inputs that are no counts, though their rows are whole.
    subject_to : str or list of str
        Conditions on the inputs, like "a + b <= 0.8". If they conflict, the answer is not
        `feasible`, and `in_the_way` names them.
    level : float
        The share of new observations that intervals hold.
    random_state : int
        The seed of the search.

    Returns
    -------
    Answer
        With `inputs`, `predictions`, `feasible` and the other keys of `basisfit optimize --json`.

    Examples
    --------
    >>> import basisfit
    >>> runs = {"temp": [60, 65, 70, 75, 80, 85], "gain": [1.1, 6.0, 8.9, 10.1, 9.0, 5.9]}
    >>> result = basisfit.fit(runs, "gain", method="quadratic")
    >>> round(basisfit.optimize(maximize=result).inputs["temp"])
    75
    """
    return best_setting(
        _as_list(maximize),
        _as_list(minimize),
        checked_mapping(hit, "hit", "{model: 50}").items(),
        checked_mapping(keep, "keep", "{model: (1, 2)}").items(),
        input_options(fix, within, whole, subject_to, continuous),
        level,
        seed_of(random_state),
    )
