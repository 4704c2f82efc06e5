"""Linear least squares, with and without penalties."""
