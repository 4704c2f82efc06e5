"""Seeds that follow from what a piece of work is, never from when or where it runs."""

import hashlib

import numpy as np


def derive(*identity: object) -> int:
    """A 63-bit seed that depends on the text of each part of `identity` alone."""
    text = "\x1f".join(str(part) for part in identity)
    return int.from_bytes(hashlib.sha256(text.encode()).digest()[:8]) >> 1


def for_scikit_learn(seed: int) -> int:
    """A seed of the 32 bits that scikit-learn takes."""
    return seed % 2**32


def generator(*identity: object) -> np.random.Generator:
    return np.random.default_rng(derive(*identity))
