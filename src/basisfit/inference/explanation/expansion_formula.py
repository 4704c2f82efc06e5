"""Writing an expansion down, with as many digits as it takes to reproduce the model."""

import keyword
import re
import unicodedata
from collections.abc import Collection
from dataclasses import replace

import numpy as np

from basisfit.arrays import Floats
from basisfit.data.encoder import Feature
from basisfit.data.prepared import Prepared
from basisfit.expr.printing import as_latex, as_python
from basisfit.inference.explanation.expansion import (
    Cosine,
    Factored,
    Gaussian,
    Monomial,
    Piece,
    expand,
    factored,
)
from basisfit.inference.explanation.expansion_graph import graph_of
from basisfit.model.explanation import Formula
from basisfit.model.fit import Fit

# The largest error of the full and of the short form, in standard deviations of the target.
_FULL, SHORT = 1e-10, 1e-4
# Raw powers read more easily, until their terms are this many deviations and need long digits.
_MOST_CANCELLATION = 300
# Up to this many terms, a plain sum reads better than products, even if it is longer.
_FEW_TERMS = 14

# Pieces, and the origin that each feature counts from.
Form = tuple[list[Piece], Floats]
# Over this many cycles from its origin, a wave's phase rests on the last digits of its period.
_MOST_CYCLES = 1e4
# Rows on which each rounding is checked: more would seldom find a worse one.
_ROWS = 500


def _rounded(piece: Piece, digits: int) -> Piece:
    def cut(number: float) -> float:
        return float(f"{number:.{digits}g}")

    shape = piece.shape
    if isinstance(shape, Gaussian):
        # A center needs its digits relative to the width, however far it lies from zero.
        places = [digits - int(np.floor(np.log10(width))) - 1 for _, _, width in shape.axes]
        pairs = zip(shape.axes, places, strict=True)
        shape = Gaussian(tuple((j, round(c, k), cut(w)) for (j, c, w), k in pairs))
    elif isinstance(shape, Cosine):
        shape = Cosine(shape.feature, cut(shape.period), cut(shape.phase))
    elif isinstance(shape, Factored):
        shape = Factored(tuple((j, tuple(map(cut, row))) for j, row in shape.factors))
    return replace(piece, coefficient=cut(piece.coefficient), shape=shape)


def _values(piece: Piece, raw: Floats, origins: Floats) -> Floats:
    shape, result = piece.shape, np.full(len(raw), piece.coefficient)
    if isinstance(shape, Monomial):
        for j, power in shape.powers:
            result *= (raw[:, j] - origins[j]) ** power
    elif isinstance(shape, Gaussian):
        for j, center, width in shape.axes:
            result *= np.exp(-(((raw[:, j] - center) / width) ** 2) / 2)
    elif isinstance(shape, Factored):
        for j, row in shape.factors:
            result *= np.polyval(row[::-1], raw[:, j] - origins[j])
    else:
        along = raw[:, shape.feature] - origins[shape.feature]
        result *= np.cos(2 * np.pi * along / shape.period + shape.phase)
    return result


def feature_symbols(
    data: Prepared, taken: Collection[str] = ("exp", "cos", "pi")
) -> tuple[list[str], list[str]]:
    """A Python name for each feature, and what it stands for, or "" if that is plain."""
    names: list[str] = []
    meanings = []
    for label, feature in zip(data.names, data.encoder.features, strict=True):
        plain = unicodedata.normalize("NFKC", label)
        name = re.sub("_+", "_", "".join(c if f"a{c}".isidentifier() else "_" for c in plain))
        name = label if label == plain and label.isidentifier() else name.strip("_")
        name = name if name.isidentifier() else f"x_{name}"
        while name in (*names, *taken) or keyword.iskeyword(name):
            name += "_"
        names.append(name)
        meanings.append(_meaning(data, feature, label, renamed=name != label))
    return names, meanings


def _meaning(data: Prepared, feature: Feature, label: str, renamed: bool) -> str:
    if feature.kind != "number":
        return f"1 if {label}, else 0"
    gaps = any(f.column == feature.column and f.kind == "missing" for f in data.encoder.features)
    dated = data.source.schema.columns[feature.column].kind == "date"
    meaning = f"the column {label}" + dated * " in seconds since 1970 UTC"
    meaning += gaps * f", or {feature.value:.12g} where it is missing"
    return meaning if renamed or gaps or dated else ""


def _round_middle(feature: Feature) -> float:
    if feature.kind != "number":
        return 0.0
    return round(feature.center, -int(np.floor(np.log10(feature.scale))))


def formula_of(fit: Fit) -> tuple[Formula, Floats]:
    """The formula and its features' origins: raw powers, unless those cancel or are longer.

    A long polynomial keeps its fitted terms as products if that is shorter.
    """
    rows = fit.data.sample(_ROWS, 0)
    features, spread = rows.encoder.features, rows.sd * rows.output.scale
    raw = rows.z * [f.scale for f in features] + [f.center for f in features]
    wanted = rows.output.decode(rows.mean + rows.sd * fit.function(rows.z))

    def candidate(origins: Floats) -> tuple[tuple[bool, int], Floats, list[Piece]]:
        pieces = expand(fit, origins)
        values = [_values(piece, raw, origins) for piece in pieces]
        sizes = [np.abs(v).max() if np.ptp(v) else 0 for v in values]
        waves = [piece.shape for piece in pieces if isinstance(piece.shape, Cosine)]
        cycles = [abs(raw[0, w.feature] - origins[w.feature]) / w.period for w in waves]
        cancels = (
            not sum(sizes) < _MOST_CANCELLATION * spread or max(cycles, default=0) > _MOST_CYCLES
        )
        kept = [p for p, v in zip(pieces, values, strict=True) if np.abs(v).max() > 1e-12 * spread]
        return (cancels, len(kept)), origins, kept

    with np.errstate(all="ignore"):
        starts = np.zeros(len(features)), np.array([_round_middle(f) for f in features])
        _, origins, pieces = min(map(candidate, starts), key=lambda entry: entry[0])
    names, meanings = feature_symbols(fit.data)

    def within(tolerance: float, form: Form) -> Form:
        for digits in range(3, 17):
            places = [digits - int(np.floor(np.log10(f.scale))) for f in features]
            near = np.array([round(float(o), k) for o, k in zip(form[1], places, strict=True)])
            rounded = [_rounded(piece, digits) for piece in form[0]]
            total = sum(_values(piece, raw, near) for piece in rounded)
            if np.abs(total - wanted).max() <= tolerance * spread:
                return rounded, near
        return form

    forms = [(pieces, origins)]
    if len(pieces) > _FEW_TERMS and (products := factored(fit)):
        forms.append((products, np.array([f.center for f in features])))
    form = min(forms, key=lambda each: len(as_python(graph_of(*within(SHORT, each), names))))
    text = as_python(graph_of(*within(_FULL, form), names))
    short = within(SHORT, form)
    used = set(re.findall(r"\w+", text))
    formula = Formula(
        text,
        as_python(graph_of(*short, names)),
        as_latex(graph_of(*short, names)),
        {n: meaning for n, meaning in zip(names, meanings, strict=True) if meaning and n in used},
    )
    return formula, short[1]
