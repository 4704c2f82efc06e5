"""`methods/` holds the catalogue and its methods. What they share belongs in `toolkit/`."""

import pkgutil

from basisfit import methods
from basisfit.methods.catalogue import FORMULA, METHODS


def test_each_module_is_one_method_of_the_catalogue():
    listed = METHODS | {"formula": FORMULA}
    homes = {name.replace("-", "_"): m.fit.__module__.split(".")[2] for name, m in listed.items()}
    modules = {module.name for module in pkgutil.iter_modules(methods.__path__)}
    assert homes == {name: name for name in modules - {"catalogue"}}
