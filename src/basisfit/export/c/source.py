"""The C file: from raw inputs to features, and the two public functions."""

import re
from pathlib import Path

import numpy as np

from basisfit.errors import InputError
from basisfit.export.artefact import Artefact
from basisfit.export.c.header import Footprint, header_text
from basisfit.export.c.layers import add_branch, clip_function
from basisfit.export.c.precision import acceptable_loss
from basisfit.export.c.unit import Unit, block, double, loop
from basisfit.export.description import quoted
from basisfit.export.essentials import has_cloud, summands
from basisfit.files import writing
from basisfit.model.model import Model

_READINGS = {
    "number": "isnan(raw) ? value : raw",
    "level": "raw == value",
    "missing": "isnan(raw) != 0",
}


def _add_encode(unit: Unit, model: Model) -> None:
    """Always in double: a float cannot hold a timestamp, and a bend cancels many digits."""
    features = model.encoder.features
    warped = any(feature.warp for feature in features)
    rows = []
    for f in features:
        warp = [f.warp, np.cosh(f.warp), np.sinh(f.warp)] if warped else []
        values = [f.value, f.center, f.scale, *warp, f.column, f"'{f.kind[0]}'"]
        rows.append((values, quoted(f.name(model.schema))))
    table = unit.records(
        "features",
        ["value", "center", "scale", *(["bend", "cosh_bend", "sinh_bend"] if warped else [])],
        ["column", "kind"],
        rows,
        "By its kind, a feature reads a column's number ('n'; value where it is missing), whether\n"
        "   it is at the level value ('l'), or whether it is missing ('m').",
    )
    row = f"{table}[i]"
    *others, last = dict.fromkeys(feature.kind for feature in features)
    reading = [f"{row}.kind == '{kind[0]}' ? ({_READINGS[kind]}) :" for kind in others]
    value = f", value = {row}.value" if others or last != "missing" else ""
    steps = [
        f"const double raw = x[{row}.column]{value};",
        "const double reading =",
        *(f"    {line}" for line in [*reading, f"({_READINGS[last]});"]),
        f"double scaled = (reading - {row}.center) / {row}.scale;",
    ]
    if warped:
        steps += block(
            f"if ({row}.bend != 0)",
            [
                f"const double inside = {clip_function(unit, 'double')}(scaled, -1, 1);",
                f"const double slope = {row}.sinh_bend;",
                f"const double level = {row}.cosh_bend + inside * slope;",
                f"scaled = (log(level) + (scaled - inside) * slope / level) / {row}.bend;",
            ],
        )
    steps.append(f"z[i] = {'(float)' if unit.float32 else ''}scaled;")
    unit.function(
        "From raw inputs x to features z, which span [-1, 1] on the training data.",
        f"static void $_encode(const double *x, {unit.real} *z)",
        loop("i", len(features), steps),
    )


def _encoding(unit: Unit, model: Model) -> list[str]:
    _add_encode(unit, model)
    return [f"{unit.real} z[{len(model.encoder.features)}];", "$_encode(x, z);"]


def _add_predict(unit: Unit, model: Model) -> int:
    """Returns how many numbers it keeps on the stack."""
    (constant, parts), output = summands(model), model.output
    body = _encoding(unit, model) if parts else ["(void)x;"]
    body.append(f"double sum = {double(constant)};")
    scratch = 0
    for number, (branch, coefficients) in enumerate(parts, 1):
        used = add_branch(unit, number, branch, coefficients) + len(model.encoder.features)
        scratch = max(scratch, used)
        body.append(f"sum += {'(double)' if unit.float32 else ''}$_branch{number}(z);")
    if h := output.warp:
        body += [
            f"const double bend = {double(h)};",
            f"const double cosh_bend = {double(np.cosh(h))}, sinh_bend = {double(np.sinh(h))};",
            f"const double inside = {clip_function(unit, 'double')}(sum, -1, 1);",
            "sum = (exp(bend * inside) * (1 + bend * (sum - inside)) - cosh_bend) / sinh_bend;",
        ]
    body.append(f"return {double(output.center)} + {double(output.scale)} * sum;")
    unit.function(
        "The prediction, in the target's units.", "double $_predict(const double *x)", body
    )
    return scratch


def _range_checks(unit: Unit, model: Model) -> list[str]:
    rows = [
        ([*b.allowed, b.column, int(b.may_be_missing)], quoted(model.schema.names[b.column]))
        for b in model.support.bounds
        if b.codes is None
    ]
    if not rows:
        return []
    about = "The range seen in training, with a margin."
    row = unit.records("ranges", ["low", "high"], ["column", "gaps"], rows, about) + "[i]"
    broken = f"isnan(raw) ? !{row}.gaps\n                       : "
    broken += f"raw < {row}.low || raw > {row}.high"
    steps = [f"const double raw = x[{row}.column];", *block(f"if ({broken})", ["return 1;"])]
    return loop("i", len(rows), steps)


def _category_checks(unit: Unit, model: Model) -> list[str]:
    lines = []
    for bounds in model.support.bounds:
        if bounds.codes is None:
            continue
        unit.function(
            "Whether a category is one of n codes.",
            "static int $_is_known(double raw, int n, const double *codes)",
            [*loop("i", "n", block("if (raw == codes[i])", ["return 1;"])), "return 0;"],
        )
        raw, codes = f"x[{bounds.column}]", np.array(bounds.codes, float)
        table = unit.table(f"codes{bounds.column}", codes, "Codes seen in training.", exact=True)
        present = f"!isnan({raw}) && " if bounds.may_be_missing else ""
        lines += block(f"if ({present}!$_is_known({raw}, {len(codes)}, {table}))", ["return 1;"])
    return lines


def _cloud_check(unit: Unit, model: Model) -> list[str]:
    real, support = unit.real, model.support
    directions, features = support.whitening.shape
    whitening = unit.table("whitening", support.whitening, "Makes the training rows a round cloud.")
    anchors = unit.table("anchors", support.anchors, "Centres of the balls that cover that cloud.")
    turn = ["point[i] = 0;", *loop("j", features, [f"point[i] += {whitening}[i][j] * z[j];"])]
    step = [f"const {real} d = point[j] - {anchors}[i][j];", "squared += d * d;"]
    near = block(f"if (squared <= {unit.number(support.radius**2)})", ["return 0;"])
    return [
        *_encoding(unit, model),
        f"{real} point[{directions}];",
        *loop("i", directions, turn),
        *loop(
            "i", len(support.anchors), [f"{real} squared = 0;", *loop("j", directions, step), *near]
        ),
        "return 1;",
    ]


def _add_outside(unit: Unit, model: Model) -> int:
    """Returns how many numbers it keeps on the stack."""
    body = [*_range_checks(unit, model), *_category_checks(unit, model)] or ["(void)x;"]
    body += _cloud_check(unit, model) if has_cloud(model) else ["return 0;"]
    unit.function("1 far from the training data, else 0.", "int $_outside(const double *x)", body)
    return sum(model.support.whitening.shape) if has_cloud(model) else 0


def _check_ours(header: Path) -> None:
    """The user named the source, but not the header beside it."""
    with writing(header):
        if header.is_file() and not re.search(rb"#ifndef BASISFIT_\w+_H", header.read_bytes()):
            raise InputError(
                f"The header would replace {header}, which basisfit did not write. "
                "Choose another name for the .c file, or move that header away."
            )


def c_files(model: Model, path: Path, name: str, float32: bool) -> Artefact:
    header = path.with_suffix(".h")
    if not header.name.isprintable() or re.search(r'["\\]|\?\?', header.name):
        raise InputError(
            f"C cannot #include a header named {header.name!r}. Choose a file name without "
            "double quotes, backslashes, ?? or control characters."
        )
    _check_ours(header)
    notes = (acceptable_loss(model).sentence,) if float32 else ()
    unit = Unit(name, float32)
    scratch = _add_predict(unit, model)
    predict_bytes = unit.table_bytes
    scratch = max(scratch, _add_outside(unit, model))
    footprint = Footprint(unit.table_bytes, predict_bytes, scratch * (4 if float32 else 8))
    opening = [
        "/* Exported by basisfit. The header describes the model and its inputs. */",
        f'#include "{header.name}"',
        "",
        "#include <math.h>",
        "",
        "#if defined(__FAST_MATH__) || defined(_M_FP_FAST) || \\",
        "    (defined(__FINITE_MATH_ONLY__) && __FINITE_MATH_ONLY__)",
        '#error "Fast math breaks this model. Compile it with -fno-fast-math or /fp:precise."',
        "#endif",
    ]
    source = "\n\n".join(["\n".join(opening), *unit.tables, *unit.functions]) + "\n"
    declarations = header_text(model, name, footprint, notes)
    return Artefact({path: source.encode(), header: declarations.encode()}, notes)
