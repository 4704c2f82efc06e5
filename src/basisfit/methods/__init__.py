"""One file or folder for each method, what they share, and their catalogue."""
