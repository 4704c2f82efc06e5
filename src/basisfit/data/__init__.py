"""A table to a dataset: roles of columns, encoding of inputs, splits."""
