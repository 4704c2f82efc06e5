"""A C file as it is put together. In its text, `$` stands for the model's name."""

import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from basisfit.arrays import Floats

_WIDTH = 100


def single(values: Floats) -> Floats:
    """As float32, without the subnormal numbers that compilers warn of."""
    with np.errstate(over="ignore"):
        return np.where(np.abs(values) < np.finfo(np.float32).tiny, 0, values).astype(np.float32)


def double(value: float) -> str:
    return repr(float(value))


def indented(lines: Iterable[str]) -> list[str]:
    return [f"    {line}" if line else "" for line in lines]


def block(opening: str, lines: Iterable[str]) -> list[str]:
    return [f"{opening} {{", *indented(lines), "}"]


def loop(index: str, count: int | str, lines: Iterable[str]) -> list[str]:
    return block(f"for (int {index} = 0; {index} < {count}; {index}++)", lines)


def _wrapped(items: Iterable[str], first: str, rest: str) -> str:
    return textwrap.fill(
        ", ".join(items),
        _WIDTH - 2,
        initial_indent=first,
        subsequent_indent=rest,
        break_on_hyphens=False,
    )


@dataclass
class Unit:
    """Tables and functions are added when first used, so none is idle."""

    name: str
    float32: bool
    table_bytes: int = 0
    tables: list[str] = field(default_factory=list)
    functions: dict[str, None] = field(default_factory=dict)
    _named: dict[str, str] = field(default_factory=dict)

    @property
    def real(self) -> str:
        return "float" if self.float32 else "double"

    @property
    def f(self) -> str:
        """The suffix of math.h's functions and of constants in this precision."""
        return "f" if self.float32 else ""

    def number(self, value: float) -> str:
        return f"{np.float32(value)!s}f" if self.float32 else double(value)

    def _declare(self, kind: str, label: str, shape: str, rows: str, size: int, about: str) -> str:
        content = f"{kind}{shape}{about}{rows}"
        if content not in self._named:
            name = self._named[content] = f"{self.name}_{label}"
            self.tables.append(
                f"/* {about} */\nstatic const {kind} {name}{shape} = {{\n{rows}\n}};"
            )
            self.table_bytes += size
        return self._named[content]

    def table(self, label: str, values: np.ndarray, about: str, exact: bool = False) -> str:
        """The name of a constant array. An `exact` one is double in either precision."""
        if values.dtype.kind in "iu":
            sizes = {1: "unsigned char", 2: "unsigned short", 4: "long"}
            size = np.min_scalar_type(int(values.max())).itemsize
            kind, items = sizes[size], [str(value) for value in values.flat]
        elif self.float32 and not exact:
            kind, size, items = (
                "float",
                4,
                [self.number(value) for value in single(values).ravel().tolist()],
            )
        else:
            kind, size, items = "double", 8, [double(value) for value in values.flat]
        if values.ndim == 1:
            rows = _wrapped(items, "    ", "    ")
        else:
            step = values.shape[1]
            starts = range(0, len(items), step)
            rows = "\n".join(_wrapped(items[i : i + step], "    {", "     ") + "}," for i in starts)
        shape = "".join(f"[{length}]" for length in values.shape)
        return self._declare(kind, label, shape, rows, size * values.size, about)

    def records(
        self,
        label: str,
        doubles: Sequence[str],
        ints: Sequence[str],
        rows: Sequence[tuple[Sequence[float | str], str]],
        about: str,
    ) -> str:
        """The name of a constant array of structs. Each row comes with its remark."""
        kind = f"struct {{\n    double {', '.join(doubles)};\n    int {', '.join(ints)};\n}}"
        lines = []
        for values, remark in rows:
            items = [double(float(v)) if i < len(doubles) else str(v) for i, v in enumerate(values)]
            lines.append(f"    {{{', '.join(items)}}}, /* {remark} */")
        size = len(rows) * (8 * len(doubles) + 4 * len(ints))
        return self._declare(kind, label, f"[{len(rows)}]", "\n".join(lines), size, about)

    def function(self, about: str, signature: str, body: Iterable[str]) -> None:
        lines = [f"/* {about} */", signature, "{", *indented(body), "}"]
        self.functions["\n".join(lines).replace("$", self.name)] = None
