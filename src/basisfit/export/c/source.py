"""The C file: constant tables, and a function for each output of a program."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from basisfit.export.loops import FORMS, Body, Language, comment_lines, indented, table_lines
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
# Tables of small whole numbers take a narrower type, by their bytes for each element.
_SMALL = {1: "unsigned char", 2: "unsigned short"}
_FORMS = FORMS | {"float32": "(float){}", "float64": "(double){}"}
_MATH_NAMES = {"abs": "fabs", "power": "pow", "round": "rint", "gamma": "tgamma"}
# The name of each helper function of a and b, and the test by which it returns b.
_EXTREMES = {"minimum": ("min", "b < a"), "maximum": ("max", "a < b")}
_GUARD = """#include <math.h>

#if defined(__FAST_MATH__) || defined(_M_FP_FAST) || \\
    (defined(__FINITE_MATH_ONLY__) && __FINITE_MATH_ONLY__)
#error "Fast math breaks this model. Compile it with -fno-fast-math or /fp:precise."
#endif"""


def _stored_as(table: Node) -> str:
    return _SMALL.get(element_bytes(table), _TYPES[table.type])


class Source(Language):
    """The C source of a program, whose symbols start with `name`.

    `table_bytes` and `stack_bytes` assume that a double has 8 bytes and an int 4.
    """

    def __init__(self, program: Program, name: str) -> None:
        super().__init__()
        self._name = name
        self._program = program
        self._fresh = Names(*_SIGNATURES)
        # A dict keeps the definitions in order, and each helper only once.
        self._functions: dict[str, None] = {}
        self.stack_bytes = 0
        self._encoder_bytes = 0
        z = program.features
        if z:
            self._add("encode", {"z": z}, z=None)
            self._encoder_bytes = self.stack_bytes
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
        """Define a function. If it needs the features `z`, it has them from the encoder."""
        x = self._program.x
        needed = ordered(results.values())
        known = {x: "x"}
        opening = []
        arrays = []
        if z and z in needed:
            known[z] = "z"
            arrays.append(z)
            opening.append(self.array("z", z.size, z.type, zeroed=False))
            opening.append(f"{self._name}_encode(x, z);")
        elif x not in needed:
            # Compilers warn of a parameter that is not used.
            opening.append("(void)x;")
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
            infinity = "HUGE_VALF" if type == "float32" else "HUGE_VAL"
            return f"-{infinity}" if value < 0 else infinity
        return f"{np.float32(value)!s}f" if type == "float32" else repr(float(value))

    def call(self, op: str, operands: Sequence[Text], type: Type) -> Text:
        if op in _FORMS:
            return spell(op, operands, _FORMS)
        suffix = "f" if type == "float32" else ""
        function = _MATH_NAMES.get(op, op) + suffix
        if op in _EXTREMES:
            # fmin and fmax would drop a NaN, and are seldom inlined.
            short_name, takes_b = _EXTREMES[op]
            function = f"{self._name}_{short_name}{suffix}"
            real = _TYPES[type]
            self._define(
                f"static {real} {function}({real} a, {real} b)",
                [f"return {takes_b} || isnan(b) ? b : a;"],
            )
        return spell(function, operands, _FORMS)

    def scalar(self, type: Type, *, mutable: bool) -> str:
        return _TYPES[type] if mutable else f"const {_TYPES[type]}"

    def array(self, name: str, size: int, type: Type, *, zeroed: bool) -> str:
        initializer = " = {0}" if zeroed else ""
        return f"{_TYPES[type]} {name}[{size}]{initializer};"

    def _declaration(self, table: Node) -> str:
        spelled = [self.number(value, table.type) for value in table.value.ravel().tolist()]
        opening = f"static const {_stored_as(table)} {self.tables[table]}"
        inside = table_lines(table, spelled, row="{{{}}}", remark=" /* {} */")
        if table.shape == (1,):
            remark = inside[0].removeprefix(f"{spelled[0]},")
            lines = [f"{opening} = {spelled[0]};{remark}"]
        else:
            shape = "".join(f"[{length}]" for length in table.shape)
            lines = [f"{opening}{shape} = {{", *indented(inside), "};"]
        return "\n".join([*comment_lines(table), *lines])

    def text(self, header: str) -> str:
        """Return the whole file, which includes the header of this name."""
        opening = "/* Exported by basisfit. The header describes the model and its inputs. */"
        parts = [f'{opening}\n#include "{header}"', _GUARD, *map(self._declaration, self.tables)]
        return "\n\n".join([*parts, *self._functions]) + "\n"
