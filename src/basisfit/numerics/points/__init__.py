"""Clouds of points: covering them, resampling them, and finding neighbours."""
