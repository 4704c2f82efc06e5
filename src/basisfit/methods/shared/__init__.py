"""What the methods are built from."""
