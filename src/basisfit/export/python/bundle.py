"""The library's own code for some functions, cut down to stand alone.

An exported module thus runs the very mathematics of the library, which has no second copy.
"""

import ast
import inspect
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from importlib import import_module

_Definition = ast.FunctionDef | ast.ClassDef | ast.Assign


class _Undress(ast.NodeTransformer):
    """Drops types and assertions, which name things that prediction does not need."""

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.Assign | None:
        return ast.Assign([node.target], node.value, lineno=node.lineno) if node.value else None

    def visit_Assert(self, node: ast.Assert) -> None:
        return None

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        node.returns = None
        return self.generic_visit(node)

    def visit_arg(self, node: ast.arg) -> ast.arg:
        return ast.arg(node.arg)

    def visit_ClassDef(self, node: ast.ClassDef) -> ast.AST:
        if [ast.unparse(base) for base in node.bases] == ["Plain"]:
            node.bases, node.keywords = [ast.Name("SimpleNamespace")], []
            node.body = [part for part in node.body if not isinstance(part, ast.AnnAssign)]
        return self.generic_visit(node)


def _statements(module: str) -> dict[str, ast.stmt]:
    """The statement that binds each of a module's names."""
    found: dict[str, ast.stmt] = {}
    for node in _Undress().visit(ast.parse(inspect.getsource(import_module(module)))).body:
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            found[node.name] = node
        elif isinstance(node, ast.Assign):
            found[ast.unparse(node.targets[0])] = node
        elif isinstance(node, ast.Import):
            found |= {alias.asname or alias.name: ast.Import([alias]) for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            found |= {alias.name: ast.ImportFrom(node.module, [alias], 0) for alias in node.names}
    return found


@dataclass
class _Reach:
    """The definitions that can be reached. A method can if any code names it as an attribute."""

    modules: dict[str, dict[str, ast.stmt]] = field(default_factory=dict)
    definitions: dict[str, tuple[str, _Definition]] = field(default_factory=dict)
    imports: set[str] = field(default_factory=lambda: {"from types import SimpleNamespace"})
    attributes: set[str] = field(default_factory=lambda: {"__call__"})

    def add(self, module: str, name: str) -> None:
        if module not in self.modules:
            self.modules[module] = _statements(module)
        node = self.modules[module].get(name)
        if isinstance(node, ast.ImportFrom) and str(node.module).startswith("basisfit."):
            self.add(str(node.module), name)
        elif isinstance(node, ast.Import | ast.ImportFrom):
            self.imports.add(ast.unparse(node))
        elif isinstance(node, _Definition):
            home, _ = self.definitions.setdefault(name, (module, node))
            assert home == module, f"{home} and {module} both define {name}"

    def parts(self, node: _Definition) -> Iterator[ast.stmt]:
        if not isinstance(node, ast.ClassDef):
            yield node
            return
        for part in node.body:
            if not isinstance(part, ast.FunctionDef) or part.name in self.attributes:
                yield part

    def close(self) -> None:
        size = None
        while size != (size := len(self.definitions) + len(self.attributes)):
            for module, definition in list(self.definitions.values()):
                for node in (n for part in self.parts(definition) for n in ast.walk(part)):
                    if isinstance(node, ast.Name):
                        self.add(module, node.id)
                    elif isinstance(node, ast.Attribute):
                        self.attributes.add(node.attr)


def bundle(roots: Iterable[tuple[str, str]]) -> tuple[list[str], list[str]]:
    """The imports and the definitions that these (module, name) pairs need, theirs first."""
    reach = _Reach()
    for module, name in roots:
        reach.add(module, name)
    reach.close()
    constants: list[str] = []
    code: list[str] = []
    for _, node in reach.definitions.values():
        if isinstance(node, ast.ClassDef):
            node.body = list(reach.parts(node)) or [ast.Pass()]
        (constants if isinstance(node, ast.Assign) else code).append(ast.unparse(node))
    imports = sorted(reach.imports, key=lambda line: (line.startswith("from"), line))
    return imports, [*code, "\n".join(constants)]
