"""Derived quantities with their standard errors and intervals."""
