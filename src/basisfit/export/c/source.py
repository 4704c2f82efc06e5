"""The C file: constant tables, and a function for each output of a program."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from basisfit.export.loops import FORMS, Body, Language, indented, table_lines
from basisfit.expr.infix import Names, Text, spell
from basisfit.expr.node import Node, Type, ordered
from basisfit.model.lowering.cost import BYTES, element_bytes
from basisfit.model.lowering.program import Program

_SIGNATURES = {
    "encode": "static void {name}_encode(const {real} *x, {real} *z)",
    "predict": "{real} {name}_predict(const {real} *x)",
    "outside": "int {name}_outside(const {real} *x)",
    "gradient": "void {name}_gradient(const {real} *x, {real} *g)",
    "interval": "void {name}_interval(const {real} *x, {real} *lower, {real} *upper)",
}
_TYPES = {"float64": "double", "float32": "float", "int64": "int", "bool": "int"}
_SMALL = {1: "unsigned char", 2: "unsigned short"}
_FORMS = FORMS | {"float32": "(float){}", "float64": "(double){}"}
_GUARD = """#include <math.h>

#if defined(__FAST_MATH__) || defined(_M_FP_FAST) || \\
    (defined(__FINITE_MATH_ONLY__) && __FINITE_MATH_ONLY__)
#error "Fast math breaks this model. Compile it with -fno-fast-math or /fp:precise."
#endif"""


def _stored_as(table: Node) -> str:
    return _SMALL.get(element_bytes(table), _TYPES[table.type])


class Source(Language):
    """Its measures are bytes, where a double has 8 and an int 4."""

    def __init__(self, program: Program, name: str) -> None:
        super().__init__()
        self._name, self._program, self._fresh = name, program, Names(*_SIGNATURES)
        self._functions: dict[str, None] = {}
        self.stack_bytes = self._encoder_bytes = 0
        if program.features:
            self._add("encode", {"z": program.features}, None)
            self._encoder_bytes = self.stack_bytes
        z = program.features
        self._add("predict", {"return {};": program.prediction}, z)
        self._add("outside", {"return {};": program.outside}, z)
        if program.gradient:
            self._add("gradient", {"g": program.gradient}, z)
        if program.interval:
            lower, upper = program.interval
            self._add("interval", {"*lower = {};": lower, "*upper = {};": upper}, z)

    @property
    def table_bytes(self) -> int:
        return sum(table.value.size * element_bytes(table) for table in self.tables)

    def signature(self, function: str) -> str:
        return _SIGNATURES[function].format(name=self._name, real=_TYPES[self._program.x.type])

    def _add(self, function: str, results: dict[str, Node], z: Node | None) -> None:
        """`z` is the features, if the function may have them from the encoder."""
        x, needed = self._program.x, ordered(results.values())
        known, opening, arrays = {x: "x"}, [] if x in needed else ["(void)x;"], []
        if z and z in needed:
            known[z], arrays = "z", [z]
            opening = [self.array("z", z.size, z.type, False), f"{self._name}_encode(x, z);"]
        body = Body(self, known)
        self._define(self.signature(function), [*opening, *body.lines(results)])
        stack = sum(array.size * BYTES[array.type] for array in arrays + body.arrays)
        self.stack_bytes = max(self.stack_bytes, stack + self._encoder_bytes)

    def _define(self, signature: str, lines: Iterable[str]) -> None:
        self._functions["\n".join([signature, "{", *indented(lines), "}"])] = None

    def local(self, name: str) -> str:
        return f"local_{name}" if name.startswith(f"{self._name}_") else name

    def table(self, constant: Node) -> str:
        if constant not in self.tables:
            name = constant.label.name if constant.label else "table"
            self.tables[constant] = f"{self._name}_{self._fresh(name)}"
        return self.tables[constant]

    def number(self, value: Any, type: Type) -> str:
        if type in ("int64", "bool"):
            return str(int(value))
        if np.isnan(value):
            return "NAN" if type == "float32" else "(double)NAN"
        if np.isinf(value):
            return "-" * int(value < 0) + ("HUGE_VALF" if type == "float32" else "HUGE_VAL")
        return f"{np.float32(value)!s}f" if type == "float32" else repr(float(value))

    def call(self, op: str, operands: Sequence[Text], type: Type) -> Text:
        suffix, real = "f" * (type == "float32"), _TYPES[type]
        if op in ("minimum", "maximum"):
            # fmin and fmax would drop a NaN, and are seldom inlined.
            op, test = f"{self._name}_{op[:3]}", "b < a" if op == "minimum" else "a < b"
            self._define(
                f"static {real} {op}{suffix}({real} a, {real} b)",
                [f"return {test} || isnan(b) ? b : a;"],
            )
        op = {"abs": "fabs", "power": "pow"}.get(op, op)
        return spell(op if op in _FORMS else op + suffix, operands, _FORMS)

    def scalar(self, type: Type, changes: bool) -> str:
        return "const " * (not changes) + _TYPES[type]

    def array(self, name: str, size: int, type: Type, zeros: bool) -> str:
        return f"{_TYPES[type]} {name}[{size}]{' = {0}' * zeros};"

    def _declaration(self, table: Node) -> str:
        spelled = [self.number(value, table.type) for value in table.value.ravel().tolist()]
        about = f"/* {table.label.about} */\n" if table.label and table.label.about else ""
        opening = f"{about}static const {_stored_as(table)} {self.tables[table]}"
        lines = table_lines(table, spelled, "{{{}}}", " /* {} */")
        if table.shape == (1,):
            return f"{opening} = {spelled[0]};{lines[0].removeprefix(spelled[0] + ',')}"
        shape = "".join(f"[{length}]" for length in table.shape)
        return "\n".join([f"{opening}{shape} = {{", *indented(lines), "};"])

    def text(self, header: str) -> str:
        opening = "/* Exported by basisfit. The header describes the model and its inputs. */"
        parts = [f'{opening}\n#include "{header}"', _GUARD, *map(self._declaration, self.tables)]
        return "\n\n".join([*parts, *self._functions]) + "\n"
