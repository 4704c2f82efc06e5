"""Algorithms on plain arrays, by subject."""
