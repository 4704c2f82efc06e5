"""Refusing a mistake in a derived quantity before any time is spent on the fit."""

from basisfit.data.dataset import Dataset
from basisfit.expr.quantities import parse_quantity
from basisfit.parametric.derived.scope import Scope
from basisfit.parametric.expressions import bound


def check_quantities(data: Dataset) -> None:
    """Raise an `InputError` for a quantity in `data.spec` that no fit to these rows could give.

    Without a formula the names of the constants are not known yet, so only the syntax is checked.
    So too for many curves, whose rows are checked once they are parted.
    """
    spec = data.spec
    for name, text in spec.derive.items():
        parse_quantity(name, text)
    if spec.derive and spec.formula is not None and not spec.by:
        # Constants that are to be fixed are still among the others here.
        expression, encoder = bound(spec.formula, data, limits={})
        scope = Scope.of_formula(expression, encoder, data, link=None, fixed={})
        for name, text in spec.derive.items():
            scope.define(name, text)
