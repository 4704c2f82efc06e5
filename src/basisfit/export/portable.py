"""A program in the operations that a target has."""

from collections.abc import Collection
from dataclasses import replace

from basisfit.expr.rewriting import rewritten
from basisfit.expr.routines import ROUTINES
from basisfit.model.lowering.program import Program


def portable(program: Program, native: Collection[str] = ()) -> Program:
    """Return the program with a routine in place of each special function that is not `native`."""
    rules = {op: rule for op, rule in ROUTINES.items() if op not in native}
    new = rewritten(program.outputs, rules)
    return replace(
        program,
        prediction=new["prediction"],
        outside=new["outside"],
        gradient=new.get("gradient"),
        interval=(new["lower"], new["upper"]) if program.interval else None,
    )
