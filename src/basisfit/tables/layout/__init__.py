"""Step 2: which cells are the table, and which are its names, units and surroundings."""
