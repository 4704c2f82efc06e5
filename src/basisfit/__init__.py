"""A fair contest of small, smooth regression models on your own table."""
