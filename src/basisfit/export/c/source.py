"""The C file: constant tables, and a function for each output of a program."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from basisfit.export.loops import FORMS, Body, Language, indented, table_lines
from basisfit.graph.infix import Names, Text, spell
from basisfit.graph.node import Node, Type, ordered
from basisfit.model.lowering.program import Program

SIGNATURES = {
    "predict": "double {}_predict(const double *x)",
    "outside": "int {}_outside(const double *x)",
    "gradient": "void {}_gradient(const double *x, double *g)",
    "interval": "void {}_interval(const double *x, double *lower, double *upper)",
}
_TYPES = {"float64": "double", "float32": "float", "int64": "int", "bool": "int"}
_BYTES = {"unsigned char": 1, "unsigned short": 2, "int": 4, "float": 4, "double": 8}
_FORMS = FORMS | {"float32": "(float){}", "float64": "(double){}"}
_GUARD = """#include <math.h>

#if defined(__FAST_MATH__) || defined(_M_FP_FAST) || \\
    (defined(__FINITE_MATH_ONLY__) && __FINITE_MATH_ONLY__)
#error "Fast math breaks this model. Compile it with -fno-fast-math or /fp:precise."
#endif"""


def _stored_as(table: Node) -> str:
    if table.type in ("int64", "bool") and table.value.min() >= 0 and table.value.max() < 2**16:
        return "unsigned char" if table.value.max() < 2**8 else "unsigned short"
    return _TYPES[table.type]


class Source(Language):
    """Its measures are bytes, where a double has 8 and an int 4."""

    def __init__(self, program: Program, name: str) -> None:
        super().__init__()
        self._name, self._program, self._fresh = name, program, Names(*SIGNATURES, "encode")
        self._functions: dict[str, None] = {}
        self.stack_bytes = self._encoder_bytes = 0
        if program.features:
            signature = "static void {}_encode(const double *x, double *z)"
            self._add(signature, {"z": program.features}, None)
            self._encoder_bytes = self.stack_bytes
        z = program.features
        self._add(SIGNATURES["predict"], {"return {};": program.prediction}, z)
        self.predict_bytes = self.table_bytes
        self._add(SIGNATURES["outside"], {"return {};": program.outside}, z)
        if program.gradient:
            self._add(SIGNATURES["gradient"], {"g": program.gradient}, z)
        if program.interval:
            lower, upper = program.interval
            self._add(SIGNATURES["interval"], {"*lower = {};": lower, "*upper = {};": upper}, z)

    @property
    def table_bytes(self) -> int:
        return sum(table.value.size * _BYTES[_stored_as(table)] for table in self.tables)

    def _add(self, signature: str, results: dict[str, Node], z: Node | None) -> None:
        """`z` is the features, if the function may have them from the encoder."""
        x, needed = self._program.x, ordered(results.values())
        known, opening, arrays = {x: "x"}, [] if x in needed else ["(void)x;"], []
        if z and z in needed:
            known[z], arrays = "z", [z]
            opening = [f"double z[{z.size}];", f"{self._name}_encode(x, z);"]
        body = Body(self, known)
        self._define(signature.format(self._name), [*opening, *body.lines(results)])
        stack = sum(array.size * _BYTES[_TYPES[array.type]] for array in arrays + body.arrays)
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
        if np.isinf(value):
            return "-" * int(value < 0) + ("HUGE_VALF" if type == "float32" else "HUGE_VAL")
        return f"{np.float32(value)!s}f" if type == "float32" else repr(float(value))

    def call(self, op: str, operands: Sequence[Text], type: Type) -> Text:
        suffix, real = "f" * (type == "float32"), _TYPES[type]
        if op in ("minimum", "maximum"):
            # fmin and fmax would drop a NaN, and are seldom inlined.
            op, test = f"{self._name}_{op[:3]}", "b < a" if op == "minimum" else "a < b"
            self._define(
                f"static {real} {op}{suffix}({real} a, {real} b)", [f"return {test} ? b : a;"]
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
