"""An ES module with no dependencies."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from basisfit.export import description
from basisfit.export.artefact import Artefact, Request
from basisfit.export.description import paragraph
from basisfit.export.loops import FORMS, Body, Language, comment_lines, indented, table_lines
from basisfit.export.portable import portable
from basisfit.expr.infix import Names, Text, spell
from basisfit.expr.node import Node, Type, constant, ordered
from basisfit.model.lowering.program import Program, lower
from basisfit.model.model import ModelRecord

_FORMS = FORMS | {
    "equal": "{} === {}",
    "isnan": "Number.isNaN({})",
    "power": "raised({}, {})",
    "round": "rounded({})",
    "minimum": "Math.min({}, {})",
    "maximum": "Math.max({}, {})",
}
# A page has intervals if their matrix has at most this many numbers. That is about 10 MB of source,
# for a model of 700 parameters.
_MOST_EMBEDDED = 500_000
_USAGE = (
    "Each function takes one row: an array with the inputs below in order. null, labels and Date "
    "objects may stand in for the numbers that follow."
)
_READER = """/** One row as numbers. */
function read(row) {
    if (typeof row === "string" || row?.length !== INPUTS.length) {
        throw new TypeError(`Give one row: an array of ${INPUTS.length} inputs, in INPUTS' order.`);
    }
    return INPUTS.map(({ name, kind, used, codes }, i) => {
        const cell = typeof row[i] === "string" ? row[i].trim() : row[i];
        if (!used || cell === null || cell === undefined || cell === "") return NaN;
        if (typeof cell === "number" && (codes || Math.abs(cell) !== Infinity)) return cell;
        if (codes) {
            const label = String(cell).normalize().replace(/^(true|false)$/i, w => w.toLowerCase());
            return codes.get(label) ?? codes.get(String(Number(label))) ?? Infinity; // Or unseen.
        }
        const dated = kind === "date" && cell instanceof Date;
        const value = dated ? cell / 1000 : typeof cell === "object" ? NaN : Number(cell);
        if (Number.isFinite(value)) return value;
        const wanted = kind === "date" ? "a Date or seconds since 1970" : "a finite number";
        throw new TypeError(`"${name}" holds ${cell}. Give ${wanted}, or null if it is missing.`);
    });
}"""
_POWER = """/** Math.pow gives NaN for a base of 1 or -1 where C and NumPy give 1. */
function raised(base, exponent) {
    const isOne = base === 1 || (base === -1 && Math.abs(exponent) === Infinity);
    return isOne ? 1 : Math.pow(base, exponent);
}"""
_ROUND = """/** Math.round takes every half up, where C and NumPy take it to the even number. */
function rounded(value) {
    return Math.abs(value % 1) === 0.5 ? 2 * Math.round(value / 2) : Math.round(value);
}"""
# The functions that a module defines if it has their operations.
_HELPERS = {"power": _POWER, "round": _ROUND}


def _inert(text: str) -> str:
    """Return users' text so that it cannot close a script element that holds the module."""
    return text.replace("<", "\\u003c")


class _Module(Language):
    """The tables and functions of a module, as they are put together."""

    def __init__(self, program: Program) -> None:
        super().__init__()
        self._program = program
        self._fresh = Names("INPUTS")

    def table(self, constant: Node) -> str:
        if constant not in self.tables:
            name = constant.label.name if constant.label else "table"
            self.tables[constant] = self._fresh(name.upper())
        return self.tables[constant]

    def number(self, value: Any, type: Type) -> str:
        return json.dumps(np.array(value, type).item()).removesuffix(".0")

    def call(self, op: str, operands: Sequence[Text], type: Type) -> Text:
        return spell(op, operands, _FORMS, "Math.")

    def scalar(self, type: Type, *, mutable: bool) -> str:
        return "let" if mutable else "const"

    def array(self, name: str, size: int, type: Type, *, zeroed: bool) -> str:
        # A typed array always starts as zeros.
        return f"const {name} = new {'Float64' if type == 'float64' else 'Int32'}Array({size});"

    def declaration(self, table: Node) -> str:
        """Return the statement that defines one of the `tables`."""
        spelled = json.dumps(table.value.ravel().tolist())[1:-1].split(", ")
        inside = list(map(_inert, table_lines(table, spelled, row="[{}]", remark=" /* {} */")))
        opening = f"const {self.tables[table]} ="
        if table.shape == (1,):
            lines = [f"{opening} {inside[0].replace(',', ';', 1)}"]
        else:
            lines = [f"{opening} [", *indented(inside), "];"]
        return "\n".join([*comment_lines(table), *lines])

    def encoder(self, z: Node) -> str:
        """Return the function from raw inputs to features, which all the others share."""
        steps = Body(self, {self._program.x: "x"}).lines({"z": z})
        lines = [self.array("z", z.size, z.type, zeroed=False), *steps, "return z;"]
        return "\n".join(["function encode(x) {", *indented(lines), "}"])

    def function(
        self,
        name: str,
        about: str,
        results: dict[str, Node],
        before: Sequence[str] = (),
        after: Sequence[str] = (),
    ) -> str:
        """Return an exported function, with any statements `before` and `after` its results."""
        z = self._program.features
        known = {self._program.x: "x"}
        lines = ["const x = read(row);"]
        if z and z in ordered(results.values()):
            known[z] = "z"
            lines.append("const z = encode(x);")
        lines += [*before, *Body(self, known).lines(results), *after]
        comment = "\n    ".join(paragraph(f"/** {about} */")[1:])
        return "\n".join([comment, f"export function {name}(row) {{", *indented(lines), "}"])


def _inputs(request: Request) -> str:
    """Return the definition of INPUTS, which describes each column."""
    lines = []
    for column in request.model.schema.columns:
        fields = [f"{key}: {json.dumps(getattr(column, key))}" for key in ("name", "kind", "used")]
        if column.used and column.kind == "category":
            # Not an object, which would have members such as "constructor" already.
            pairs = list(zip(column.labels, column.codes, strict=True))
            fields.append(f"codes: new Map({json.dumps(pairs)})")
        lines.append(_inert(f"{{ {', '.join(fields)} }},"))
    return "\n".join(["export const INPUTS = [", *indented(lines), "];"])


def _functions(module: _Module, program: Program, level: float | None) -> list[str]:
    """Return the encoder, and a function for each output of the program."""
    functions = [module.encoder(program.features)] if program.features else []
    guess = f"true where the prediction is a guess: {description.OUTSIDE}."
    functions += [
        module.function("predict", "The prediction.", {"return {};": program.prediction}),
        module.function("outside", guess, {"return Boolean({});": program.outside}),
    ]
    if program.gradient:
        gradient = module.function(
            "gradient",
            description.GRADIENT,
            {"g": program.gradient},
            before=[f"const g = new Array({program.gradient.size});"],
            after=["return g;"],
        )
        functions.append(gradient)
    if program.interval and level:
        lower_end, upper_end = program.interval
        interval = module.function(
            "interval",
            description.interval_sentence(level),
            {"lower = {};": lower_end, "upper = {};": upper_end},
            before=["let lower, upper;"],
            after=["return [lower, upper];"],
        )
        functions.append(interval)
    return functions


def write(request: Request, program: Program) -> Artefact:
    """Return the module's file."""
    program = portable(program)
    model = request.model
    module = _Module(program)
    # The functions are written first, since that collects the tables that they use.
    functions = _functions(module, program, request.level)
    lines = [
        *description.summary(model),
        *paragraph(_USAGE),
        *description.input_lines(model, "[{}]"),
    ]
    comment = "\n".join(["/*", *(_inert(f" * {line}").rstrip() for line in lines), " */"])
    parts = [
        comment,
        _inputs(request),
        *map(module.declaration, module.tables),
        _READER,
        *functions,
    ]
    used = {y.op for y in ordered(program.outputs.values())}
    parts += [helper for op, helper in _HELPERS.items() if op in used]
    return Artefact({request.path: "\n\n".join(parts).encode() + b"\n"})


def embedded(model: ModelRecord, level: float) -> str:
    """Return the module for a page. It has an interval unless that would make it too large."""
    is_small = model.uncertainty.posterior.root.size <= _MOST_EMBEDDED
    multiplier = constant(model.uncertainty.calibration.multiplier(level), "multiplier")
    program = lower(model, multiplier=multiplier if is_small else None)
    request = Request(model, Path(), level=level)
    return write(request, program).files[request.path].decode()
