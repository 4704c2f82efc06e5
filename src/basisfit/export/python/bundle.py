"""The library's own code for some functions, cut down to stand alone, so it has no second copy."""

import ast
import inspect
from collections.abc import Iterable
from functools import cache
from importlib import import_module


def _members(union: ast.expr) -> list[ast.expr]:
    """Return the types of a union such as `int | float`."""
    if isinstance(union, ast.BinOp):
        return [*_members(union.left), *_members(union.right)]
    return [union]


class _Portable(ast.NodeTransformer):
    """Drops types, basisfit's own errors, and what Python 3.9 does not understand."""

    def visit_Call(self, node: ast.Call) -> ast.AST:
        function = ast.unparse(node.func)
        if function == "zip":
            node.keywords = []
        elif function == "isinstance" and isinstance(node.args[1], ast.BinOp):
            node.args[1] = ast.Tuple(_members(node.args[1]), ast.Load())
        elif function == "InputError":
            # Its code and its `Note` would bring much of the library along.
            node = ast.Call(ast.Name("ValueError", ast.Load()), node.args, [])
        return self.generic_visit(node)

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        node.returns = None
        return self.generic_visit(node)

    def visit_arg(self, node: ast.arg) -> ast.arg:
        return ast.arg(node.arg)


@cache
def _statements(module: str) -> dict[str, ast.stmt]:
    """Return the statement that binds each of a module's names."""
    tree = ast.parse(inspect.getsource(import_module(module)))
    found: dict[str, ast.stmt] = {}
    for node in _Portable().visit(tree).body:
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            found[node.name] = node
        elif isinstance(node, ast.Assign):
            found[ast.unparse(node.targets[0])] = node
        elif isinstance(node, ast.Import):
            found |= {alias.asname or alias.name: ast.Import([alias]) for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            found |= {alias.name: ast.ImportFrom(node.module, [alias], 0) for alias in node.names}
    return found


def bundle(roots: Iterable[tuple[str, str]]) -> tuple[list[str], list[str]]:
    """Return the imports and the definitions that some (module, name) pairs need, theirs first."""
    wanted = list(roots)
    imports = set()
    definitions: dict[str, ast.stmt] = {}
    # The list grows while it is read, until nothing more is needed.
    for module, name in wanted:
        node = _statements(module).get(name)
        if isinstance(node, ast.ImportFrom) and str(node.module).startswith("basisfit."):
            wanted.append((str(node.module), name))
        elif isinstance(node, ast.Import | ast.ImportFrom):
            imports.add(ast.unparse(node))
        elif node and definitions.get(name) is not node:
            assert name not in definitions, f"two modules define {name}"
            definitions[name] = node
            wanted += [(module, used.id) for used in ast.walk(node) if isinstance(used, ast.Name)]
    ordered_imports = sorted(imports, key=lambda line: (line.startswith("from"), line))
    return ordered_imports, list(map(ast.unparse, definitions.values()))
