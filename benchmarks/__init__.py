"""Measurements beside peers. Run one from the repository's root: python -m benchmarks.accuracy"""
