"""Load a kernel from its cache, or else compile it."""

from basisfit.numerics.kernels.machine_code import load

__all__ = ["load"]
