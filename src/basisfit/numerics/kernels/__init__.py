"""The code that Numba compiles, and the layouts of the arrays that it works on.

Only `loader`, `stopping` and the layouts can be imported without loading a compiler. Everything
that is compiled into a kernel must lie in this folder, whose sources give the cache its name.
"""
