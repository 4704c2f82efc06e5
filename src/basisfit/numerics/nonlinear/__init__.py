"""Nonlinear least squares, its starting points and its profiles."""
