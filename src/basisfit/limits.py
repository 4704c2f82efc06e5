"""Stated limits, far above real use. Past one, basisfit refuses before it takes the memory."""

MAX_ROWS = 20_000_000
MAX_COLUMNS = 5_000
MAX_CELLS = 500_000_000
MAX_CELL_CHARACTERS = 100_000
MAX_UNPACKED_BYTES = 4 * 2**30

MAX_BUDGET = 5_000
MAX_REPEATS = 1_000
MAX_MODEL_BYTES = 2**30
