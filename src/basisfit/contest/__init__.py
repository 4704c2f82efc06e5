"""Trials of methods on shared splits, their scores, and the results."""
