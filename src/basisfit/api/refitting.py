"""`fit --like`: a model's recipe as the flags that the user left out."""

from dataclasses import replace
from typing import Any

from basisfit.api.new_rows import as_in_training
from basisfit.data.recipe import Recipe
from basisfit.methods.catalogue import fitted_like
from basisfit.model.model import ModelRecord
from basisfit.tables.options import ReadOptions

NO_RECIPE = (
    "The old model's file is of version 1, which lacks any --set, --budget, --group, --order-by, "
    "--weights or --robust. If it was fitted with one, give that again."
)


def reading_like(model: ModelRecord, reading: ReadOptions) -> ReadOptions:
    saved: dict[str, Any] = model.recipe.reading if model.recipe else {}
    unset = {flag: value for flag, value in saved.items() if getattr(reading, flag, 0) is None}
    return as_in_training(model, replace(reading, **unset), with_target=True)


def roles_like(model: ModelRecord, given: dict[str, Any]) -> dict[str, Any]:
    recipe, constraints = model.recipe or Recipe(), model.constraints
    saved = {name: getattr(recipe, name) for name in ("group", "order_by", "weights")}
    # Either flag takes the place of both, since they exclude each other.
    if not (given["robust"] or given["keep_outliers"]):
        saved |= {"robust": recipe.robust, "keep_outliers": recipe.keep_outliers}
    saved |= {name: getattr(constraints, name) for name in constraints.__struct_fields__}
    saved["inputs"] = [column.name for column in model.schema.columns if column.used]
    return saved | {name: value for name, value in given.items() if value not in (None, [])}


def method_like(model: ModelRecord, given: dict[str, Any]) -> dict[str, Any]:
    """Arguments of `fit_model`. Naming another method or formula drops the old one's settings."""
    if given["method"] or given["formula"]:
        return given
    saved = fitted_like(model, given["settings"])
    return saved | {"budget": given["budget"] or saved["budget"]}
