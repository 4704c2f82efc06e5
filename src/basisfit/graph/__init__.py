"""Array expressions: their nodes, values and derivatives."""
