"""`methods/` holds the catalogue and its methods. What they share belongs in `shared/`."""

import importlib
import pkgutil

from basisfit import methods
from basisfit.methods.catalogue import FORMULA, METHODS


def test_each_module_is_one_method_of_the_catalogue():
    listed = {name.replace("-", "_"): m for name, m in (METHODS | {"formula": FORMULA}).items()}
    modules = [each for each in pkgutil.iter_modules(methods.__path__) if each.name != "catalogue"]
    assert {each.name for each in modules} == set(listed)
    for each in modules:
        home = importlib.import_module(f"{methods.__name__}.{each.name}{'.method' * each.ispkg}")
        assert getattr(home, each.name.upper()) is listed[each.name]
