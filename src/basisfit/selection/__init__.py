"""Choosing between methods by cross-validation, and testing their differences."""
