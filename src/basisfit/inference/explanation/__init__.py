"""What a model says about itself: its formula, its effects, and whether it can be read."""
