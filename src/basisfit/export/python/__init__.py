"""One Python module that needs only NumPy."""
