"""Proving a fit monotone, and making it so."""
