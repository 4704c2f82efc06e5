"""Quantities that follow from a fitted curve and its constants, such as a half-life."""
