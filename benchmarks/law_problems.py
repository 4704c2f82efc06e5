"""Rows drawn from known laws, and the test of whether a model has recovered one.

`engineering_laws.txt` has handbook laws in their everyday units. Every second one is held out: the
search was developed without looking at which of those it missed.
"""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from zlib import crc32

import numpy as np

_NAMES = "exp log log10 sqrt sin cos tan tanh sinh cosh arcsin arccos pi"
_FUNCTIONS = {name: getattr(np, name) for name in _NAMES.split()}
_FUNCTIONS |= {"ln": np.log, "asin": np.arcsin, "acos": np.arccos, "atan": np.arctan}
IDLE = {"idle1": (1, 5), "idle2": (-1, 1), "idle3": (0, 100)}


def feynman(path: Path) -> dict[str, dict]:
    return json.loads(path.read_text())


def engineering(held_out: bool) -> dict[str, dict]:
    """In the form of the Feynman file."""
    lines = Path(__file__).with_name("engineering_laws.txt").read_text().splitlines()
    found = {}
    for name, formula, inputs in (line.split(" | ") for line in lines[held_out::2]):
        ranges = {x: (float(a), float(b)) for x, a, b in map(str.split, inputs.split(","))}
        found[name] = {"formula": formula, "ranges": ranges}
    return found


@dataclass
class Problem:
    """`noise` is a share of the target's root mean square, or if `proportional`, of each value."""

    name: str
    formula: str
    ranges: dict[str, tuple[float, float]]
    rows: int
    noise: float
    seed: int
    proportional: bool = False
    x: np.ndarray = field(init=False)
    y: np.ndarray = field(init=False)
    sd: float = field(init=False)

    def __post_init__(self):
        rng = np.random.default_rng([self.seed, crc32(self.name.encode())])
        self.x = rng.uniform(
            *np.transpose(list(self.ranges.values())), (self.rows, len(self.ranges))
        )
        truth = self.truth(self.x)
        self.sd = self.noise * float(np.sqrt(np.mean(truth**2)))
        scale = self.noise * truth if self.proportional else self.sd
        self.y = truth + scale * rng.standard_normal(self.rows)

    def truth(self, x: np.ndarray) -> np.ndarray:
        columns = {name: f"x[:, {j}]" for j, name in enumerate(self.ranges)}
        code = re.sub(r"\b[A-Za-z]\w*", lambda m: columns.get(m[0], m[0]), self.formula)
        with np.errstate(all="ignore"):
            return eval(code, _FUNCTIONS | {"x": x})

    def is_recovered(self, predict: Callable[[np.ndarray], np.ndarray]) -> bool:
        """Whether it holds to 2% and half the noise at 90% of points beyond the rows' ranges."""
        low, high = np.transpose(list(self.ranges.values()))
        wider = low - np.abs(low) / 3, high + np.abs(high) / 2
        x = np.random.default_rng(self.seed).uniform(*wider, (6_000, len(low)))
        x = x[((x < low) | (x > high)).any(axis=1) & np.isfinite(self.truth(x))]
        truth = self.truth(x)
        with np.errstate(all="ignore"):
            near = np.abs(predict(x) - truth) <= 0.02 * np.abs(truth) + self.sd / 2
        return bool(near.mean() >= 0.9)
