"""How the spread of a model's inputs carries over to its target."""
