"""The names that features have in a printed formula, and what those names stand for."""

import keyword
import re
import unicodedata
from collections.abc import Collection
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from basisfit.arrays import Floats
from basisfit.data.encoder import Feature
from basisfit.data.prepared import Prepared
from basisfit.data.schema import Schema
from basisfit.expr import parsing
from basisfit.expr.evaluation import Evaluator


class FeatureSymbols(NamedTuple):
    """A Python name for each feature, and the meanings of those that are not simply a column."""

    names: list[str]
    meanings: dict[str, str]

    def meanings_in(self, text: str) -> dict[str, str]:
        """Return the meanings of the names that a formula uses."""
        used = set(re.findall(r"\w+", text))
        return {name: meaning for name, meaning in self.meanings.items() if name in used}


def _identifier(label: str) -> str:
    """Return a label if Python reads it as it is, or else an identifier that looks like it."""
    normal = unicodedata.normalize("NFKC", label)
    if label == normal and label.isidentifier():
        return label
    characters = [c if f"a{c}".isidentifier() else "_" for c in normal]
    name = re.sub("_+", "_", "".join(characters)).strip("_")
    return name if name.isidentifier() else f"x_{name}"


def _meaning(data: Prepared, feature: Feature, label: str, is_renamed: bool) -> str | None:
    """Return what a feature's name stands for, or None if that needs no saying."""
    if feature.kind != "number":
        return f"1 if {label}, else 0"
    has_gaps = any(
        other.column == feature.column and other.kind == "missing"
        for other in data.encoder.features
    )
    is_date = data.source.schema.columns[feature.column].kind == "date"
    meaning = f"the column {label}"
    if is_date:
        meaning += " in seconds since 1970 UTC"
    if has_gaps:
        meaning += f", or {feature.value:.12g} where it is missing"
    return meaning if is_renamed or has_gaps or is_date else None


def feature_symbols(data: Prepared, taken: Collection[str]) -> FeatureSymbols:
    """Return distinct names for the features, none of which is `taken` or a keyword."""
    symbols = FeatureSymbols([], {})
    for label, feature in zip(data.names, data.encoder.features, strict=True):
        name = _identifier(label)
        while name in symbols.names or name in taken or keyword.iskeyword(name):
            name += "_"
        symbols.names.append(name)
        if meaning := _meaning(data, feature, label, is_renamed=name != label):
            symbols.meanings[name] = meaning
    return symbols


def written_values(text: str, schema: Schema, x: Floats) -> Floats:
    """Return what a printed formula gives at raw rows that have no gaps."""
    readings = {"pi": np.full(len(x), np.pi)}
    for j, column in enumerate(schema.columns):
        features = [Feature(j, "number"), Feature(j, "missing")]
        if column.kind == "category":
            features = [Feature(j, "level", code) for code in column.codes]
        for feature in features if column.used else ():
            name = _identifier(feature.name(schema))
            while name in readings:
                name += "_"
            # With this centre and scale, a feature is its plain reading.
            readings[name] = replace(feature, center=0.0, scale=1.0).encode(x[:, j])
    formula = parsing.parse(text).right
    leaves = parsing.symbols(formula)
    # A name that Python or a function has taken is printed with an underscore.
    values = [readings[name if name in readings else name.rstrip("_")] for name, _ in leaves]
    (result,) = Evaluator([leaf.node for leaf in leaves], [formula])(values)
    return np.broadcast_to(result, len(x))
