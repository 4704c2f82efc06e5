"""One file a method, and the catalogue."""
