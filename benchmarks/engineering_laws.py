"""Handbook laws in their everyday units: a name, a formula, and the range of each input.

Every second one is held out: the search was developed without looking at how it does on those.
"""

from pathlib import Path


def laws(held_out: bool) -> dict[str, dict]:
    """In the form of the Feynman file."""
    found = {}
    for line in Path(__file__).with_suffix(".txt").read_text().splitlines()[held_out::2]:
        name, formula, inputs = line.split(" | ")
        ranges = {
            x: [float(low), float(high)] for x, low, high in map(str.split, inputs.split(","))
        }
        found[name] = {"formula": formula, "ranges": ranges}
    return found
