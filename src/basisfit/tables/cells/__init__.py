"""Step 3: what the cells of each column mean."""
