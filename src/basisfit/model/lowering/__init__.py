"""A model as an expression graph, from which its derivatives and all its exports come."""
