"""A dataset to a finished model."""
