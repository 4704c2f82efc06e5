"""What a fit is: layers, prediction, intervals and the file format. Needs only NumPy."""
