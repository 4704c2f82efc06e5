"""What can be said of many curves: which are flat, and how they differ."""
