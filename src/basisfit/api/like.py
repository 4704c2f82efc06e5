"""Fitting new rows like an earlier model: with its options, and its method or its law's form."""

from dataclasses import replace
from typing import Any

from basisfit.api.options import READING_OPTIONS
from basisfit.data.spec import FitSpec
from basisfit.messages import Note, Option
from basisfit.model.model import ModelRecord

NO_SPEC = Note(
    "old-model-file",
    "The old model's file is of version 1, which lacks its settings, budget, groups, order, "
    "weights and treatment of outliers. If it was fitted with such an option, like ",
    Option("weights"),
    ", give that again.",
)


def names_another_method(given: dict[str, Any]) -> bool:
    return "method" in given or "formula" in given


def spec_like(old: ModelRecord, given: dict[str, Any], reads_a_file: bool) -> FitSpec:
    """Return the old model's options, with those that are `given` in their place."""
    spec = old.spec or FitSpec()
    # The old model says which columns it took and of what kind, whatever else the new table has.
    inputs = tuple(column.name for column in old.schema.columns if column.used)
    categories = tuple(name for name, kind in old.schema.kinds.items() if kind == "category")
    # The lines that were left out of the old table mean nothing in the new one.
    spec = replace(spec, inputs=inputs, ignore=(), categorical=(), leave_out=())
    if not reads_a_file:
        unset: dict[str, Any] = {name: getattr(FitSpec(), name) for name in READING_OPTIONS}
        unset |= {"missing": spec.missing, "categorical": categories}
        spec = replace(spec, **unset)
    if names_another_method(given):
        spec = replace(spec, method="auto", formula=None, settings={}, budget=None)
    if "robust" in given or "keep_outliers" in given:
        # Either takes the place of both, since they exclude each other.
        spec = replace(spec, robust=False, keep_outliers=False)
    settings = spec.settings | given.get("settings", {})
    return replace(spec, **given | {"settings": settings})
