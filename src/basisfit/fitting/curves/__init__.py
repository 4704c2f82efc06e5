"""Fitting many curves of one formula at once."""
