"""Arithmetic with infinities, which spreadsheets lack.

An error stands for NaN. A number of at least `INFINITY` in size stands for an infinity, but only
in the scalars from which a finite answer may follow, so that other formulas stay plain.
"""

from collections.abc import Callable, Sequence

from basisfit.expr.infinities import BOUNDED, absorbed, has_whole_exponent, is_source
from basisfit.expr.infix import ATOM, SUM, Text
from basisfit.expr.node import Node

# Excel takes no number of 1E+308 or more in a formula.
INFINITY = 9e307
_LARGE = f"{INFINITY:.0E}"
NO_NUMBER = "NA()"

# In each form, {a} and {b} are the arguments, {A} and {B} test them for being infinite, {inf} is
# an infinite result and {nan} an undefined one. {sign} is the sign of a product or a quotient.
_FORMS = {
    "add": "IF({A},IF(AND({B},SIGN({a})<>SIGN({b})),{nan},SIGN({a})*{inf}),"
    "IF({B},SIGN({b})*{inf},{a}+{b}))",
    "subtract": "IF({A},IF(AND({B},SIGN({a})=SIGN({b})),{nan},SIGN({a})*{inf}),"
    "IF({B},-SIGN({b})*{inf},{a}-{b}))",
    "multiply": "IF(OR({A},{B}),IF(OR({a}=0,{b}=0),{nan},{sign}*{inf}),"
    "IFERROR({a}*{b},{sign}*{inf}))",
    "divide": "IF({B},IF({A},{nan},0),IF({A},{sign}*{inf},"
    "IFERROR({a}/{b},IF({a}=0,{nan},{sign}*{inf}))))",
    "log": "IF({a}=0,-{inf},IF({a}>={large},{inf},LN({a})))",
    "log10": "IF({a}=0,-{inf},IF({a}>={large},{inf},LOG10({a})))",
    "sqrt": "IF({a}>={large},{inf},SQRT({a}))",
    "exp": "IFERROR(EXP({a}),IF({a}>0,{inf},0))",
    "sinh": "IFERROR(SINH({a}),SIGN({a})*{inf})",
    "cosh": "IFERROR(COSH({a}),ABS(SIGN({a}))*{inf})",
    **{op: f"IF({{A}},{{nan}},{op.upper()}({{a}}))" for op in ("sin", "cos", "tan")},
    # Spreadsheets also refuse 0^0 and an underflow, and some take odd roots of negative numbers.
    "power": "IF(OR(IFERROR({b}=0,FALSE),IFERROR({a}=1,FALSE)),1,"
    "IF(AND({a}<0,{a}>-{large},{b}<>INT({b})),{nan},"
    "IFERROR(IF(OR({A},{B}),{nan},POWER({a},{b})),IF(ABS({a})=1,1,"
    "IF((ABS({a})>1)=({b}>0),IF(AND({a}<0,{b}-2*INT({b}/2)=1),-1,1)*{inf},0)))))",
}


class Infinities:
    """Finds the nodes of a graph that need a form of their own, and writes that form."""

    def __init__(self, order: Sequence[Node]) -> None:
        self._absorbed = absorbed(order)
        # The nodes that have a form, and those whose value may stand for an infinity.
        self.special: set[Node] = set()
        self.encoded: set[Node] = set()
        for y in order:
            receives_infinity = not self.encoded.isdisjoint(y.arguments)
            makes_infinity = is_source(y) and y in self._absorbed
            is_root = y.op == "power" and not has_whole_exponent(y)
            if y.size == 1 and y.op in _FORMS and (receives_infinity or makes_infinity or is_root):
                self.special.add(y)
                is_encoded = y in self._absorbed
            else:
                is_encoded = receives_infinity
            if is_encoded and y.type == "float64" and y.op not in BOUNDED:
                self.encoded.add(y)

    def formula(self, y: Node, cell_of: Callable[[Node], Text]) -> Text:
        """Return the formula of one of the `special` nodes."""
        first, last = y.arguments[0], y.arguments[-1]
        a, b = cell_of(first).within(ATOM), cell_of(last).within(ATOM)
        sign_of_b = _sign(last, cell_of) if y.op == "divide" else f"SIGN({b})"
        return Text(
            _FORMS[y.op].format(
                a=a,
                b=b,
                A=f"ABS({a})>={_LARGE}",
                B=f"ABS({b})>={_LARGE}",
                sign=f"SIGN({a})*{sign_of_b}",
                inf=_LARGE if y in self.encoded else NO_NUMBER,
                nan=NO_NUMBER,
                large=_LARGE,
            )
        )

    def answer(self, y: Node, cell: Text) -> str:
        """Return the formula of an answer, which shows an error in place of an infinity."""
        return f"IF(ABS({cell})>={_LARGE},{NO_NUMBER},{cell})" if y in self.encoded else cell.text


def _sign(y: Node, cell_of: Callable[[Node], Text]) -> str:
    """Return the sign of a divisor. A sheet has no negative zero, so a product's factors tell."""
    if y.op == "negative":
        return f"(-{_sign(y.arguments[0], cell_of)})"
    if y.op in ("multiply", "divide"):
        return "*".join(_sign(factor, cell_of) for factor in y.arguments)
    return f"IF({cell_of(y).within(SUM)}<0,-1,1)"
