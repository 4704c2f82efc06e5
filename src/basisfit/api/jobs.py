"""`optimize` and `suggest`, and the answers that they and `Model.check` give."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from basisfit.errors import InputError
from basisfit.plain import Plain, to_builtins

if TYPE_CHECKING:
    from basisfit.api.model import Model
    from basisfit.model.model import ModelRecord
    from basisfit.use.limits import InputOptions


class Answer:
    """What a command prints with `--json`, whose keys are also attributes."""

    def __init__(self, record: Plain, text: str) -> None:
        self._record, self._text = record, text

    def to_dict(self) -> dict[str, Any]:
        return to_builtins(self._record)

    def __getattr__(self, key: str) -> Any:
        if key.startswith("_") or key not in (known := self.to_dict()):
            raise AttributeError(key)
        return known[key]

    def __repr__(self) -> str:
        return self._text


def _plain(model: Any) -> "ModelRecord":
    from basisfit.api.model import Model

    if not isinstance(model := getattr(model, "model_", model), Model):
        raise InputError(
            f"An aim needs a model, not {type(model).__name__}. Give a fitted Regressor, or what "
            "basisfit.load returns."
        )
    return model._model


def _mapping(given: Any, name: str, example: str) -> Mapping[Any, Any]:
    if not isinstance(given := {} if given is None else given, Mapping):
        raise InputError(f"{name} takes a dict, like {example}.")
    return given


def _input_options(fix: Any, within: Any, whole: Any) -> "InputOptions":
    from basisfit.use.limits import InputOptions

    return InputOptions(
        _mapping(fix, "fix", '{"time": 85}'),
        _mapping(within, "within", '{"time": (80, 90)}'),
        _mapping(whole, "whole", '{"passes": True}'),
    )


def optimize(
    maximize: "Iterable[Model] | Model" = (),
    minimize: "Iterable[Model] | Model" = (),
    hit: "Mapping[Model, float] | None" = None,
    keep: "Mapping[Model, tuple[float | None, float | None]] | None" = None,
    fix: Mapping[str, Any] | None = None,
    within: Mapping[str, tuple[Any, Any]] | None = None,
    *,
    whole: Mapping[str, bool] | None = None,
    level: float = 0.9,
    random_state: Any = 0,
) -> Answer:
    """The best setting of the inputs of some models, with each prediction and its interval.

    It stays where the data support the models, unless `fix` or `within` go beyond. It keeps the
    sum of a mixture, and gives whole numbers for counts; `whole` says by name which inputs are
    counts, where the rows mislead. With one `hit` and one free input, this is inverse prediction,
    and gives an `input_interval`.
    """
    from basisfit.api.inputs import seed_of
    from basisfit.report.answer_text import optimum_text
    from basisfit.use.optimum import Aim, optimum

    def each(models: Any) -> list["ModelRecord"]:
        return [
            *map(
                _plain, models if isinstance(models, Iterable) else [models] * (models is not None)
            )
        ]

    aims = [
        *(Aim("maximize", model) for model in each(maximize)),
        *(Aim("minimize", model) for model in each(minimize)),
        *(Aim.hit(_plain(m), value) for m, value in _mapping(hit, "hit", "{model: 50}").items()),
        *(
            Aim.keep(_plain(m), ends)
            for m, ends in _mapping(keep, "keep", "{model: (1, 2)}").items()
        ),
    ]
    found = optimum(aims, _input_options(fix, within, whole), level, seed_of(random_state))
    return Answer(found, optimum_text(found))


def suggest(
    X: Any,
    y: Any,
    runs: int = 5,
    goal: str = "explore",
    within: Mapping[str, tuple[Any, Any]] | None = None,
    random_state: Any = 0,
    *,
    fix: Mapping[str, Any] | None = None,
    whole: Mapping[str, bool] | None = None,
) -> Any:
    """The next runs to make, as rows in the form of X.

    The `goal` is to "explore", "minimize" or "maximize". Runs stay in the region that X covers,
    unless `fix` or `within` go beyond. Mixtures and counts are kept as in `optimize`.
    """
    from basisfit.api.frames import from_memory
    from basisfit.api.inputs import datasets_of, seed_of
    from basisfit.api.rows_like import rows_like
    from basisfit.use.next_runs import next_runs

    data, *others = datasets_of(X, y)
    if others:
        raise InputError("Runs are suggested for one target, but y has several columns. Give one.")
    found = next_runs(data, runs, goal, _input_options(fix, within, whole), seed_of(random_state))
    table = from_memory(X)
    return rows_like(X, table.columns, found.columns(data.schema, table))
