"""Fitting the constants of a formula."""
