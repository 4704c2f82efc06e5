"""The Python module: a description, the front, a function for each output, and the tables."""

import base64
import zlib
from collections import Counter

from basisfit.data.schema import InputColumn
from basisfit.export.artefact import Artefact, Request
from basisfit.export.description import input_lines, quoted, summary
from basisfit.export.loops import indented, table_lines
from basisfit.export.portable import portable
from basisfit.export.python import front
from basisfit.export.python.bundle import bundle
from basisfit.expr.evaluation import width
from basisfit.expr.infix import OPERATORS, Names, Text, literal, spell
from basisfit.expr.node import Node, concatenate, ordered
from basisfit.expr.operations import ELEMENTWISE, OPERATIONS
from basisfit.messages import Note
from basisfit.model.lowering.program import Program
from basisfit.model.model import ModelRecord

_PUBLIC = ("predict", "predict_interval", "gradient", "outside")
_FORMS = OPERATORS | {"and": "{} & {}", "or": "{} | {}", "matvec": "{} @ {}"}
# A larger table is kept compressed, since nobody would read it and Python parses it slowly.
_MOST_SPELLED_NUMBERS = 10_000
# A longer expression gets a variable of its own, so that lines stay readable.
_MOST_INLINE_CHARACTERS = 60
# A larger module comes with a note on smaller formats.
_LARGE_BYTES = 20_000_000
# The level of `predict_interval`, unless the export or the caller gives another.
_DEFAULT_LEVEL = 0.9

_USAGE = """
    predict(X)                      an array with a prediction for each row
    predict_interval(X, level={})  arrays of lower and upper ends
    gradient(X)                     an array with a derivative for each row and column
    outside(X)                      True where a row is far from the training data

X is an array or a list of rows with the columns below in order, or a pandas or Polars frame with
their names. Labels, None and datetimes may stand in for the numbers that follow."""


def _number(value: float) -> str:
    return repr(value).replace("nan", "np.nan").replace("inf", "np.inf")


class _Code:
    """Functions of arrays (size, rows). `needs` lists the library's code that they call."""

    def __init__(self) -> None:
        self.needs = [(front.__name__, name) for name in _PUBLIC]
        self.tables: dict[Node, str] = {}
        self._fresh = Names()

    def _constant(self, y: Node) -> Text:
        if y.is_literal:
            return literal(_number(y.value.item()))
        if y not in self.tables:
            self.tables[y] = self._fresh(f"_{y.label.name if y.label else 'table'}".upper())
        return Text(self.tables[y])

    def _call(self, y: Node, operands: list[Text]) -> Text:
        """Return an operation as an operator, a call of NumPy, or one of the library's code."""
        value = OPERATIONS[y.op].value
        if y.op not in ELEMENTWISE:
            operands = [
                Text(f"np.atleast_2d({text})") if _is_plain_number(argument) else text
                for argument, text in zip(y.arguments, operands, strict=True)
            ]
        if OPERATIONS[y.op].sized:
            operands.append(Text(str(y.size)))
        if y.op in _FORMS:
            return spell(y.op, operands, _FORMS)
        if y.op in ELEMENTWISE:
            return spell(value.__name__, operands, {}, "np.")
        self.needs.append((value.__module__, value.__name__))
        return spell(value.__name__, operands, {})

    def function(self, signature: str, result: Node, features: Node | None = None) -> str:
        """Return the definition of a function, which has any `features` from the encoder."""
        order = ordered([result], known=[features] if features else [])
        uses = Counter(argument for y in order for argument in y.arguments)
        fresh = Names("x", "multiplier")
        texts: dict[Node, Text] = {}
        lines = []
        for y in order:
            if y.op == "constant":
                texts[y] = self._constant(y)
                continue
            if y.op == "input":
                texts[y] = Text(y.label.name if y.label else "x")
                continue
            if y is features:
                text = Text("_encode(x)")
            else:
                text = self._call(y, [texts[argument] for argument in y.arguments])
            if y is features or y.label or uses[y] > 1 or len(text.text) > _MOST_INLINE_CHARACTERS:
                name = fresh(y.label.name if y.label else "t")
                if y.label and y.label.about:
                    lines.append(f"# {y.label.about}")
                lines.append(f"{name} = {text}")
                text = Text(name)
            texts[y] = text
        return "\n".join([f"def {signature}:", *indented([*lines, f"return {texts[result]}"])])

    def declaration(self, table: Node) -> str:
        """Return the statement that defines one of the `tables`."""
        about = f"# {table.label.about}\n" if table.label and table.label.about else ""
        opening = f"{about}{self.tables[table]} ="
        values = table.value
        if values.size > _MOST_SPELLED_NUMBERS and table.type == "float64":
            text = base64.encodebytes(zlib.compress(values.astype("<f8").tobytes(), 1)).decode()
            self.needs.append((front.__name__, "_unpacked"))
            return f'{opening} _unpacked({table.size}, """\n{text}""")'
        spelled = list(map(_number, values.ravel().tolist()))
        lines = table_lines(table, spelled, row="[{}]", remark="  # {}")
        closing = "])" if values.ndim == 2 else "])[:, None]"
        return "\n".join([f"{opening} np.array([", *indented(lines), closing])


def _is_plain_number(y: Node) -> bool:
    """Tell whether a node comes from literals alone, so that its code gives no array."""
    return not y.varies and all(leaf.is_literal or leaf.arguments for leaf in ordered([y]))


def _input_text(column: InputColumn) -> str:
    """Return a column's entry in the list INPUTS."""
    text = f'"name": {quoted(column.name)}, "kind": "{column.kind}", "used": {column.used}'
    if column.used and column.kind == "category":
        pairs = zip(column.labels, column.codes, strict=True)
        codes = "".join(f"        {quoted(label)}: {float(code)},\n" for label, code in pairs)
        text += f', "codes": {{\n{codes}    }}'
    return f"    {{{text}}},\n"


def _docstring(model: ModelRecord, level: float) -> str:
    lines = [*summary(model), _USAGE.format(level), *input_lines(model, "X[:, {}]")]
    # Raw, so that quoted names read as written; they escape their quotes, so none can end it.
    # It starts on the third line, where no name can pass for a declaration of the encoding.
    return 'r"""A fitted model that needs only NumPy.\n\n' + "\n".join(lines) + '\n"""'


def _assignments(model: ModelRecord, level: float, results: dict[str, Node]) -> str:
    """Return the statements that bind the names that `front` declares."""
    calibration = model.uncertainty.calibration
    widths = {
        signature.partition("(")[0]: width(ordered([result]))
        for signature, result in results.items()
    }
    values = {
        "INPUTS": f"[\n{''.join(map(_input_text, model.schema.columns))}]",
        "NAMED": model.schema.named,
        "TARGET": quoted(model.target),
        "_LEVEL": level,
        "_CALIBRATION": [calibration.normal.tolist(), calibration.actual.tolist()],
        "_WIDTHS": widths,
    }
    return "\n".join(f"{name} = {value}" for name, value in values.items())


def write(request: Request, program: Program) -> Artefact:
    """Return the module's file."""
    program = portable(program)
    level = float(request.level or _DEFAULT_LEVEL)
    code = _Code()
    z = program.features
    results = {
        "_prediction(x)": program.prediction,
        "_outside(x)": program.outside,
        "_gradient(x)": program.outputs["gradient"],
        "_interval(x, multiplier)": concatenate(program.interval or ()),
    }
    functions = [code.function("_encode(x)", z)] if z else []
    functions += [code.function(signature, y, z) for signature, y in results.items()]
    tables = "\n\n".join(map(code.declaration, code.tables))
    imports, definitions = bundle(code.needs)
    opening = [
        _docstring(request.model, level),
        "\n".join(imports),
        f"__all__ = {list(_PUBLIC)}",
        _assignments(request.model, level, results),
    ]
    content = "\n\n\n".join(["\n\n".join(opening), *definitions, *functions, tables]).encode()
    files = {request.path: content + b"\n"}
    if len(content) <= _LARGE_BYTES:
        return Artefact(files)
    note = Note(
        "large-export",
        f"The module takes {len(content) / 1e6:.0f} MB, since intervals need a large matrix. "
        "For predictions alone, C and ONNX are far smaller.",
    )
    return Artefact(files, notes=(note,))
