"""An ES module with no dependencies."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from basisfit.export import description
from basisfit.export.artefact import Artefact, Request
from basisfit.export.description import paragraph
from basisfit.export.loops import FORMS, Body, Language, indented, table_lines
from basisfit.expr.infix import Names, Text, spell
from basisfit.expr.node import Node, Type, constant, ordered
from basisfit.model.lowering.program import Program, lower
from basisfit.model.model import ModelRecord

_FORMS = FORMS | {
    "equal": "{} === {}",
    "isnan": "Number.isNaN({})",
    "power": "raised({}, {})",
    "minimum": "Math.min({}, {})",
    "maximum": "Math.max({}, {})",
}
# About 10 MB of source, for a model of 700 parameters.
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


def _inert(text: str) -> str:
    """Users' text, unable to close a script element that the module is pasted into."""
    return text.replace("<", "\\u003c")


class _Module(Language):
    def __init__(self, program: Program) -> None:
        super().__init__()
        self._program, self._fresh = program, Names("INPUTS")

    def table(self, constant: Node) -> str:
        if constant not in self.tables:
            self.tables[constant] = self._fresh((constant.label or ["table"])[0].upper())
        return self.tables[constant]

    def number(self, value: Any, type: Type) -> str:
        return json.dumps(np.array(value, type).item()).removesuffix(".0")

    def call(self, op: str, operands: Sequence[Text], type: Type) -> Text:
        return spell(op, operands, _FORMS, "Math.")

    def scalar(self, type: Type, changes: bool) -> str:
        return "let" if changes else "const"

    def array(self, name: str, size: int, type: Type, zeros: bool) -> str:
        return f"const {name} = new {'Float64' if type == 'float64' else 'Int32'}Array({size});"

    def declaration(self, table: Node) -> str:
        spelled = json.dumps(table.value.ravel().tolist())[1:-1].split(", ")
        about = f"/* {table.label.about} */\n" if table.label and table.label.about else ""
        lines = [_inert(line) for line in table_lines(table, spelled, "[{}]", " /* {} */")]
        if table.shape == (1,):
            return f"{about}const {self.tables[table]} = {lines[0].replace(',', ';', 1)}"
        return "\n".join([f"{about}const {self.tables[table]} = [", *indented(lines), "];"])

    def encoder(self, z: Node) -> str:
        steps = Body(self, {self._program.x: "x"}).lines({"z": z})
        lines = [self.array("z", z.size, z.type, False), *steps, "return z;"]
        return "\n".join(["function encode(x) {", *indented(lines), "}"])

    def function(self, name: str, about: str, results: dict[str, Node], *frame: str) -> str:
        """`frame` is a first and a last statement."""
        z, known, lines = self._program.features, {self._program.x: "x"}, ["const x = read(row);"]
        if z and z in ordered(results.values()):
            known[z] = "z"
            lines.append("const z = encode(x);")
        lines += [*frame[:1], *Body(self, known).lines(results), *frame[1:]]
        comment = "\n    ".join(paragraph(f"/** {about} */")[1:])
        return "\n".join([comment, f"export function {name}(row) {{", *indented(lines), "}"])


def _inputs(request: Request) -> str:
    lines = []
    for column in request.model.schema.columns:
        fields = [f"{key}: {json.dumps(getattr(column, key))}" for key in ("name", "kind", "used")]
        if column.used and column.kind == "category":
            # Not an object, which would have members such as "constructor" already.
            pairs = list(zip(column.labels, column.codes, strict=True))
            fields.append(f"codes: new Map({json.dumps(pairs)})")
        lines.append(_inert(f"{{ {', '.join(fields)} }},"))
    return "\n".join(["export const INPUTS = [", *indented(lines), "];"])


def write(request: Request, program: Program) -> Artefact:
    module, model = _Module(program), request.model
    functions = [module.encoder(program.features)] if program.features else []
    guess = f"true where the prediction is a guess: {description.OUTSIDE}."
    functions += [
        module.function("predict", "The prediction.", {"return {};": program.prediction}),
        module.function("outside", guess, {"return Boolean({});": program.outside}),
    ]
    if gradient := program.gradient:
        frame = f"const g = new Array({gradient.size});", "return g;"
        functions.append(module.function("gradient", description.GRADIENT, {"g": gradient}, *frame))
    if program.interval and request.level:
        ends = dict(zip(("lower = {};", "upper = {};"), program.interval, strict=True))
        about = description.interval_sentence(request.level)
        frame = "let lower, upper;", "return [lower, upper];"
        functions.append(module.function("interval", about, ends, *frame))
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
    if any(y.op == "power" for y in ordered(program.outputs.values())):
        parts.append(_POWER)
    return Artefact({request.path: "\n\n".join(parts).encode() + b"\n"})


def embedded(model: ModelRecord, level: float) -> str:
    """The module for a page. It has an interval unless that would make the page too large."""
    small = model.uncertainty.posterior.root.size <= _MOST_EMBEDDED
    multiplier = constant(model.uncertainty.calibration.multiplier(level), "multiplier")
    request, program = (
        Request(model, Path(), level=level),
        lower(model, multiplier=multiplier if small else None),
    )
    return write(request, program).files[request.path].decode()
