"""What the names and units of columns say about which law is likely, and what to call it."""

import re
import tomllib
from collections.abc import Sequence
from functools import lru_cache
from importlib.resources import files
from typing import NamedTuple

from basisfit.data.dataset import Dataset
from basisfit.data.design import is_dilution_series
from basisfit.methods.law.named import Law, key_of

# A law gains this many nats if the inputs are what it is usually about, and as many again if the
# target is too. A row or two can outweigh that.
NATS_PER_HINT = 2.0

# The name of a law that is at least this rare is known in its own field only.
_RARITY_OF_A_FIELD_NAME = 3.5
# Nobody spaces an input by ratios to see a wave or an exponential. Such a law loses this many nats.
_NATS_AGAINST_DILUTION = 5.0

_QUANTITIES = tomllib.loads(files(__package__).joinpath("quantities.toml").read_text("utf-8"))
# This parts a name into words, also where a capital follows a small letter.
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")


def _is_word_of(word: str, listed: str) -> bool:
    if listed.endswith("*"):
        return word.lower().startswith(listed[:-1])
    # The case of a single letter matters: t is a time, and T a temperature.
    return listed == (word if len(word) == 1 else word.lower())


@lru_cache(maxsize=256)
def quantities_of(name: str, unit: str | None) -> frozenset[str]:
    """Return the quantities that a column of this name and unit may measure."""
    words = _WORD.findall(name)
    if len(words) > 1:
        # Beside other words, a single letter is a unit or an index.
        words = [word for word in words if len(word) > 1] or words[:1]
    found = {"any"}
    # A quantity stands in the file after those that it includes.
    for quantity, signs in _QUANTITIES.items():
        listed = signs["words"].split()
        has_word = any(_is_word_of(word, each) for word in words for each in listed)
        has_unit = unit in signs.get("units", "").split()
        if has_word or has_unit or not found.isdisjoint(signs.get("also", "").split()):
            found.add(quantity)
    return frozenset(found)


@lru_cache(maxsize=16)
def _quantities_of_input(data: Dataset, name: str) -> frozenset[str]:
    position = data.schema.names.index(name)
    column = data.schema.columns[position]
    found = quantities_of("date" if column.kind == "date" else name, column.unit)
    is_diluted = "time" not in found and is_dilution_series(data.x[:, position])
    return found | {"dilution"} if is_diluted else found


class Hints(NamedTuple):
    """The quantities that each of a law's inputs may measure, and those that the target may."""

    inputs: tuple[frozenset[str], ...]
    target: frozenset[str]

    @classmethod
    def of(cls, data: Dataset, columns: Sequence[str]) -> "Hints":
        """Return the hints of these columns, in the order of a law's inputs."""
        inputs = tuple(_quantities_of_input(data, name) for name in columns)
        return cls(inputs, quantities_of(data.target, data.target_unit))

    def _agreement(self, usage: str) -> tuple[int, bool]:
        """Count the sides of a usage that the columns support, and tell whether they all fit."""
        input_text, _, target = usage.partition(" > ")
        wanted = input_text.split(", ")
        if not usage or not all(map(frozenset.__contains__, self.inputs, wanted)):
            return 0, False
        has_target = target in self.target
        is_whole = has_target or not target
        # A usage that names a target is about the pair, so its inputs alone say nothing.
        sides = [set(wanted) != {"any"}, has_target]
        return (sum(sides) if is_whole else 0), is_whole

    def support(self, law: Law) -> float:
        """Return the nats by which the columns' names and units favour a law."""
        usages = [*law.fields.values(), *law.suits]
        return NATS_PER_HINT * max((self._agreement(each)[0] for each in usages), default=0)

    def support_of_spacing(self, law: Law) -> float:
        """Return the nats by which the spacing of its input counts for a law: none, or fewer."""
        is_diluted = len(self.inputs) == 1 and "dilution" in self.inputs[0]
        return -_NATS_AGAINST_DILUTION if is_diluted and not law.suits_dilution else 0.0

    def name(self, law: Law) -> str:
        """Return the name that selects a law. It is its shape, unless its own name would fit."""
        is_in_a_field = any(
            law.name in key_of(name) or "temperature" in usage for name, usage in law.fields.items()
        )
        is_strange = law.rarity >= _RARITY_OF_A_FIELD_NAME and not self.support(law)
        return key_of(law.shape) if is_in_a_field and is_strange else law.name

    def title(self, law: Law) -> str:
        """Return the law's shape, with its name in a field if the columns belong to that field."""
        agreements = {name: self._agreement(usage) for name, usage in law.fields.items()}
        supported = [name for name, (_, is_whole) in agreements.items() if is_whole]
        if not supported:
            return law.shape
        return f"{law.shape} ({max(supported, key=agreements.__getitem__)})"
