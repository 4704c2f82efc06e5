"""How the Adam kernel's state and data lie in arrays of float32 numbers."""

# The rows of the state, each of which has a number for every parameter.
PARAMETERS = 0
BEST_PARAMETERS = 1
L2_PENALTY = 2
L1_PENALTY = 3
MEAN_GRADIENT = 4
MEAN_SQUARED_GRADIENT = 5
GRADIENT = 6
SCALED_PARAMETERS = 7  # Times 2 / log(2), so that a unit sums the power of two for its tanh.
LOWER_LIMIT = 8
UPPER_LIMIT = 9
STATE_ROWS = 10

# In the data, this many columns come before the inputs: the target, and the row's weight.
LEADING_COLUMNS = 2
