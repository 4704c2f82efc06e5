"""The expression graph, the parser of formulas, and their printer."""
