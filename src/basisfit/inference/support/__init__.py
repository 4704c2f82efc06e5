"""Learning the region that the rows cover."""
