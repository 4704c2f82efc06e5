"""Paired statistics, the verdict, and explanations."""
