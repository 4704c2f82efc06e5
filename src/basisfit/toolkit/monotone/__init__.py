"""Making a fit monotone throughout the box of the data's ranges, with a proof that it is."""
