"""The tanh network: the method, its shapes, its training and its teachers."""
