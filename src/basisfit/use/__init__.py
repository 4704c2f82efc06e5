"""Putting a model to work: best settings, inverse readings, checks and next runs."""
