"""Bringing the `model` of an older file to the present format version."""

from typing import Any

import msgspec

from basisfit.plain import from_json, to_json


def _spec_from_recipe(recipe: dict[str, Any], model: dict[str, msgspec.Raw]) -> dict[str, Any]:
    """Gather the options that version 2 kept in its recipe, constraints, schema and provenance."""
    spec = {key: value for key, value in recipe.items() if key not in ("named", "reading")}
    spec |= recipe.get("reading", {})
    spec |= from_json(model["constraints"], dict[str, Any])
    spec["missing"] = from_json(model["schema"], dict[str, Any]).get("missing", [])
    spec["random_state"] = from_json(model["provenance"], dict[str, Any])["seed"]
    if recipe.get("named"):
        spec["method"] = from_json(model["method"], str)
    return spec


def migrated(body: msgspec.Raw, version: int) -> bytes | msgspec.Raw:
    """Return a model's JSON as the present version has it, or raise ValueError if it is damaged.

    Only version 2 needs a change. Every other difference is a field that has a default.
    """
    if version != 2:
        return body
    model = from_json(body, dict[str, msgspec.Raw])
    if from_json(model.get("output", b"{}"), dict[str, Any]).get("link"):
        provenance = from_json(model.get("provenance", b"{}"), dict[str, Any])
        model["provenance"] = msgspec.Raw(to_json(provenance | {"noise": {"predicts": "median"}}))
    recipe = msgspec.json.decode(model.pop("recipe", b"null"), type=dict[str, Any] | None)
    if recipe is None:
        return to_json(model)
    try:
        return to_json({**model, "spec": _spec_from_recipe(recipe, model)})
    except (KeyError, TypeError):
        raise ValueError("its options are incomplete") from None
