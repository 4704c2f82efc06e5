"""The analysis of a screening design: the few active effects, and how sure that choice is."""
