"""The two test problems and their protocols."""
