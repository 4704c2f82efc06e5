"""Test problems, protocols, trials, and running them."""
