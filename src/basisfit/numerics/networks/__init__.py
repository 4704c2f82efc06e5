"""Tanh networks and their training."""
